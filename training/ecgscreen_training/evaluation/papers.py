"""What the papers report, for comparison with a site's figures."""

from typing import Any

PAPERS: dict[str, dict[str, Any]] = {
    "ht": {
        "source": "Lin et al. 2024",
        "rule": "youden",
        "sets": [
            {"name": "internal test", "auc": 0.754, "sensitivity": 0.628, "specificity": 0.751},
            {
                "name": "community hospital",
                "auc": 0.725,
                "sensitivity": 0.607,
                "specificity": 0.723,
            },
            {"name": "island hospital", "auc": 0.761, "sensitivity": 0.645, "specificity": 0.688},
        ],
        "auc_by_group": {"overt": "0.867 to 0.876", "subclinical": "0.631 to 0.701"},
        "hazard_ratios": {"death": "1.97 to 2.50", "heart_failure": "2.21 to 2.94"},
    },
    "pd": {
        "source": "Karabayir et al. 2023",
        "rule": "f1",
        "sets": [
            {"name": "internal validation", "auc": 0.73, "sensitivity": 0.43, "specificity": 0.96},
            {"name": "external hospital", "auc": 0.67, "sensitivity": 0.41, "specificity": 0.75},
        ],
        "auc_by_group": {
            "6 months to 1 year": "0.74 (0.62 to 0.87)",
            "6 months to 3 years": "0.69 (0.57 to 0.82)",
            "6 months to 5 years": "0.67 (0.54 to 0.79)",
            "male": "0.69 (0.53 to 0.85)",
            "female": "0.63 (0.43 to 0.84)",
            "white": "0.67 (0.52 to 0.81)",
        },
        "hazard_ratios": {},
    },
    "mortality": {
        "source": "Hirota et al. 2021",
        "rule": None,
        "sets": [
            {
                "name": f"{name} death, ten folds",
                "auc": auc,
                "sensitivity": None,
                "specificity": None,
            }
            for name, auc in (("all-cause", 0.927), ("cardiovascular", 0.897))
        ],
        "auc_by_group": {},
        "hazard_ratios": {},
    },
}
