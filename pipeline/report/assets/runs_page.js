// The list of all runs.

import { overlay } from "report/curves.js";
import { glossary, muted, runBadges, statesOf, tagBadges } from "report/elements.js";
import { filtered } from "report/filters.js";
import { overview } from "report/source.js";
import { VALUE, column, listing, numberColumn, proseColumn } from "report/tables.js";
import { durationText } from "report/text.js";
import { Ticks } from "report/ticks.js";

const liveThenNewest = (a, b) =>
  (b.status === "running") - (a.status === "running") || (b.started_at ?? "").localeCompare(a.started_at ?? "");

// Other tasks and frameworks have losses on other scales.
const likeFirst = (runs) => runs.filter((run) => ["experiment", "task", "framework"].every((key) => run[key] === runs[0][key]));

export async function runsPage() {
  const { rows, controls } = await filtered([...overview.runs.values()].sort(liveThenNewest));
  const ticks = new Ticks(likeFirst(rows.filter((run) => !run.is_hidden)).map(({ run_id }) => run_id));
  const columns = [
    ticks.column,
    column("status", "Status", { show: (_, run) => runBadges(run) }),
    column("primary_metric", "Metric", { className: "wrapped" }),
    { ...VALUE, key: "best_value", title: "Best" },
    numberColumn("last_step", "Steps"),
    numberColumn("n_epochs", "Epochs"),
    numberColumn("duration_s", "Duration", { show: durationText }),
    column("framework", "Framework"),
    column("last_activity_at", "Last active (UTC)"),
    column("tags", "Tags", { show: tagBadges }),
    proseColumn("note", "Note", { show: (note) => note && muted(note) }),
  ];
  return [
    overlay(ticks, { split: "train", metric: "loss" }),
    listing("Runs", rows, columns, { tools: ticks.tools, above: controls, notes: glossary("run", rows.flatMap(statesOf)) }),
  ];
}
