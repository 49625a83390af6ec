// Narrows a table's runs by tag, status and parameter.

import { button, choice, muted, toolbar } from "report/elements.js";
import { overview, parameters } from "report/source.js";
import { counted, distinct } from "report/text.js";
import { changePage, setting } from "report/view.js";

const NONE = { tag: "", status: "", param: "", value: "" };

// Gives the rows that pass, and the controls.
export async function filtered(rows) {
  const runs = rows.map(({ run_id }) => overview.runs.get(run_id));
  const [tag, status, param, value] = Object.keys(NONE).map(setting);
  const values = param && ((await parameters()).get(param) ?? new Map());
  const passes = (run) =>
    (!tag || run.tags.includes(tag)) &&
    (!status || run.status === status) &&
    (!param || (value ? values.get(run.run_id) === value : values.has(run.run_id)));
  const kept = rows.filter((_, index) => passes(runs[index]));

  const select = (name, label, none, offered, more) =>
    choice(label, none, offered, setting(name), (chosen) => changePage({ [name]: chosen, ...more }));
  const tags = distinct(runs.flatMap((run) => run.tags)).sort();
  const names = select("param", "Parameter", "Any parameter", [], { value: "" });
  // The table does not wait for the parameters of every run. If they fail, so does what asks next.
  parameters().then((byName) => {
    const varies = (own) => distinct(runs.map(({ run_id }) => own.get(run_id))).length > 1;
    for (const [name, own] of byName) if (name !== param && varies(own)) names.add(new Option(name, name));
  }, () => {});
  const present = new Set(rows.map(({ run_id }) => run_id));
  const offered = param && distinct([...values].filter(([runId]) => present.has(runId)).map(([, text]) => text));
  const controls = toolbar(
    muted(kept.length < rows.length ? `Filtered to ${kept.length} of ${counted(rows.length, "run")}` : "Filter"),
    (tags.length > 0 || tag) && select("tag", "Tag", "Any tag", tags),
    select("status", "Status", "Any status", distinct(runs.map((run) => run.status)).sort()),
    names,
    param && select("value", "Parameter's value", "Any value", offered),
    (tag || status || param) && button("Clear filters", () => changePage(NONE)),
  );
  controls.classList.add("filters");
  return { rows: kept, controls: (rows.length > 1 || kept.length < rows.length) && controls };
}
