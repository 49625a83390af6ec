// The table of a paper: runs or groups as rows, and datasets and modes as columns.

import { badge, card, caveat, choice, h, link, muted, remark, runLink, toggle, toolbar } from "report/elements.js";
import { ONLY_LIVE, ask, isLive, overview } from "report/source.js";
import { listing, numberColumn, proseColumn } from "report/tables.js";
import { better, distinct, signed, valueText } from "report/text.js";
import { compareAddress } from "report/ticks.js";
import { changePage, setting } from "report/view.js";

// A value that is alone in its column beat nothing.
function cellOf(cell, isAlone) {
  if (!cell) return "";
  const { value, deviation, change, is_best, is_significant, p_value } = cell;
  const mark = { true: "*", false: "≈" }[is_significant];
  return [
    h(is_best && !isAlone ? "mark" : "span", {}, valueText(value), deviation !== null && ` ± ${valueText(deviation)}`),
    change !== null && muted(` (${signed(change)})`),
    mark && h("span", { title: p_value === null ? "" : `p = ${valueText(p_value)}` }, ` ${mark}`),
  ];
}

function tableOf({ metric, direction, columns, rows, notes }) {
  const name = (text, { run_ids, is_baseline }) => [
    run_ids.length > 1 ? link(compareAddress(run_ids), `${text} (${run_ids.length} runs)`) : runLink(run_ids[0]),
    is_baseline && [" ", badge("baseline")],
  ];
  const cells = columns.map(([dataset, mode], index) => {
    const isAlone = rows.filter((row) => row.cells[index]).length < 2;
    const title = [dataset, mode && `[${mode}]`].filter(Boolean).join("\n");
    return numberColumn(String(index), title, { show: (cell) => cellOf(cell, isAlone), order: (cell) => cell?.value });
  });
  const reference = rows[0].is_baseline ? "the baseline" : "the column's best";
  const key = rows.some((row) => row.cells.some((cell) => typeof cell?.is_significant === "boolean"))
    ? `* differs from ${reference} at the 5% level, and ≈ is within noise of it. A value without a sign was not tested.`
    : "No difference here was tested: that takes several seeds, or decodings of the same utterances.";
  return listing(
    "Results",
    rows.map((row) => ({ ...row, ...row.cells })),
    [proseColumn("name", "Run", { show: name, className: "prose name" }), ...cells],
    { above: h("p", {}, h("b", {}, metric), " ", muted(better(direction))), notes: [key, ...notes].map((text) => remark(text)) },
  );
}

export async function tablePage() {
  const table = await ask("tables", JSON.stringify(["metric", "groups", "tag", "baseline"].map(setting)));
  const select = (name, label, none, values) => choice(label, none, values, setting(name), (value) => changePage({ [name]: value }));
  const tags = distinct([...overview.runs.values()].flatMap((run) => run.tags)).sort();
  const controls = toolbar(
    h("h1", {}, "Table for a paper"),
    select("metric", "Metric", "The commonest metric", distinct(overview.boards.map(({ metric }) => metric)).sort()),
    (tags.length > 0 || setting("tag")) && select("tag", "Tag", "Any tag", tags),
    (isLive || setting("baseline")) && select("baseline", "Baseline", "Baseline as configured", [...overview.runs.keys()]),
    toggle("Groups of seeds", setting("groups"), (groups) => changePage({ groups })),
  );
  const problem = table ? table.problem : `This file does not hold that table; ${ONLY_LIVE}.`;
  return [card(controls, remark("`epochal table --format latex` prints such a table.")), problem ? caveat(problem) : tableOf(table)];
}
