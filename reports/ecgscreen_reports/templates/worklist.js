"use strict";
const AT_ONCE = 100;
const byId = (id) => document.getElementById(id);
const headings = [...byId("rows").tHead.rows[0].cells];
const names = headings.map((heading) => heading.dataset.name);
const DECIMALS = { days_waiting: 1, score: 3, threshold: 3 };
const written = (value, column) =>
  typeof value === "number" ? value.toFixed(DECIMALS[names[column]]) : (value ?? "");
const alerts = JSON.parse(byId("alerts").textContent);
const searchable = new Map(alerts.map((row) => [row, row.map(written).join(" ").toLowerCase()]));
const collator = new Intl.Collator("en", { numeric: true });
let matching = alerts;
let limit = AT_ONCE;

function choose() {
  const [column, sign] = byId("order").value.split(" ").map(Number);
  const compare = names[column] in DECIMALS ? (a, b) => a - b : collator.compare;
  const words = byId("search").value.toLowerCase().split(/\s+/);
  matching = alerts.filter((row) => words.every((word) => searchable.get(row).includes(word)));
  matching.sort((a, b) => sign * compare(a[column], b[column]));
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  show((limit = AT_ONCE));
}

function show(count) {
  const body = document.createElement("tbody");
  for (const row of matching.slice(0, count)) {
    const line = body.appendChild(document.createElement("tr"));
    line.className = row[names.indexOf("state")];
    row.forEach((value, column) => {
      const cell = line.insertCell();
      cell.className = names[column];
      cell.dataset.heading = headings[column].dataset.heading;
      cell.append(names[column] === "alert_id" ? idOf(value) : written(value, column));
    });
  }
  byId("rows").tBodies[0].replaceWith(body);
  const [shown, found, all] = [body.rows, matching, alerts].map((each) => each.length.toLocaleString("en"));
  const search = byId("search").value.trim();
  byId("shown").textContent = search
    ? `Showing ${shown} of ${found} that match “${search}”, among ${all}.`
    : `Showing ${shown} of ${all}.`;
  byId("more").hidden = count >= matching.length;
}

function idOf(id) {
  const evidence = byId(`alert-${id}`);
  if (!evidence) return id.slice(0, 12);
  const link = document.createElement("a");
  link.href = `#${evidence.id}`;
  link.textContent = id.slice(0, 12);
  link.title = "Show the evidence";
  link.onclick = () => void (evidence.open = true);
  return link;
}

// A spreadsheet would run text that starts like a formula, also after a separator of its locale.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const inert = value.replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${inert.replaceAll('"', '""')}"`;
}

function exportCsv() {
  const lines = [names, ...matching].map((row) => row.map(csvCell).join(",") + "\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  link.download = "worklist.csv";
  link.click();
}

function unfoldTarget() {
  const target = byId(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

headings.forEach((heading, column) => {
  heading.onclick = () => {
    byId("order").value = `${column} ${heading.getAttribute("aria-sort") === "ascending" ? -1 : 1}`;
    choose();
  };
});
byId("search").oninput = byId("order").onchange = choose;
byId("more").onclick = () => show((limit += 5 * AT_ONCE));
byId("export").onclick = exportCsv;
addEventListener("beforeprint", () => show(Infinity));
addEventListener("afterprint", () => show(limit));
addEventListener("hashchange", unfoldTarget);
choose();
unfoldTarget();
