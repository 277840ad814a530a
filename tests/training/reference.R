# The same statistics by R's pROC, survival and glm. Reads a table of scores, prints JSON.
suppressMessages({library(pROC); library(survival)})
d <- read.csv(commandArgs(TRUE))
curve <- function(rows, score = rows$score) roc(rows$label, score, direction = "<", quiet = TRUE)
interval <- function(rows) as.numeric(ci.auc(curve(rows), method = "delong"))
paired <- roc.test(curve(d), curve(d, d$other_score), method = "delong", paired = TRUE)
d$flagged <- d$score >= 0.3
d$years <- d$death_days / 365.25
cox <- summary(coxph(Surv(years, death) ~ flagged + age + sex, d))
km <- survfit(Surv(years, death) ~ 1, d[d$flagged, ], conf.type = "log-log")
at <- coords(curve(d), 0.3 - 1e-9, ret = c("sensitivity", "specificity", "ppv", "npv"))
cat(jsonlite::toJSON(digits = NA, list(
  all = interval(d),
  overt = interval(d[d$thyroid %in% c("overt", "not_ht"), ]),
  female = interval(d[d$sex == "female", ]),
  paired = c(paired$conf.int, paired$p.value),
  at_threshold = as.numeric(at),
  youden = max(rowSums(coords(curve(d), "all", ret = c("sensitivity", "specificity")))),
  calibration = as.numeric(coef(glm(label ~ qlogis(score), binomial, d))),
  cox = c(cox$conf.int[1, c(1, 3, 4)], cox$coefficients[1, 5]),
  km = 1 - c(tail(km$surv, 1), tail(km$upper, 1), tail(km$lower, 1))
)))
