// All about one run.

import { checkpointName, copyButton, scoreText } from "report/checkpoints.js";
import { runCharts } from "report/curves.js";
import { badge, card, caveat, facts, glossary, h, link, message, pathCode, remark, runBadges, statesOf, tagBadges } from "report/elements.js";
import { FINDING } from "report/findings_page.js";
import { ask, isLive, leftOutText, overview } from "report/source.js";
import { CAVEAT, INTERVAL, POSITION, RANK, VALUE, column, listing, numberColumn, proseColumn } from "report/tables.js";
import { counted, durationText, positionText, valueText } from "report/text.js";
import { compareAddress } from "report/ticks.js";
import { address } from "report/view.js";

function selection(checkpoints) {
  const selected = checkpoints.find(({ is_selected }) => is_selected);
  if (!selected) return caveat("No checkpoint is selected: no validation score can win.");
  const { checkpoint_path: path, checkpoint_status: status } = selected;
  const best = checkpoints.find(({ is_primary, rank }) => is_primary && rank === 1);
  return h(
    "div",
    { className: `selected ${status}` },
    h("p", {}, h("b", {}, `★ Selected: ${scoreText(selected)}`)),
    path && h("p", {}, pathCode(path), copyButton(path), status === "on_disk" && badge(status)),
    best && selected.rank > 1 && remark(`The best evaluation (${scoreText(best)}) has no weights on disk.`),
    glossary("checkpoint", [status]),
  );
}

function summary(run, verdict) {
  const seeds = [...overview.runs.values()].filter((other) => other.run_group === run.run_group).map(({ run_id }) => run_id);
  return card(
    h("h1", {}, run.run_id, " ", runBadges(run), tagBadges(run.tags)),
    glossary("run", statesOf(run)),
    run.note && h("p", {}, run.note),
    facts({
      Framework: run.framework,
      Experiment: run.experiment,
      Task: run.task,
      Group: seeds.length > 1 && link(compareAddress(seeds), `${run.run_group} (${counted(seeds.length, "run")})`),
      Steps: valueText(run.last_step),
      Epochs: valueText(run.n_epochs),
      Attempts: valueText(run.n_attempts),
      Duration: durationText(run.duration_s),
      "Started (UTC)": run.started_at,
      Directory: [pathCode(run.run_dir), copyButton(run.run_dir)],
    }),
    verdict,
  );
}

function abandonedText(count, restart) {
  if (!count) return "nothing";
  const unit = ["step", "epoch"].find((name) => restart[`first_${name}`] !== null);
  const [first, last] = ["first", "last"].map((end) => valueText(restart[`${end}_${unit}`]));
  const extent = first === last ? `${unit} ${first}` : `${unit}s ${first} to ${last}`;
  return unit ? `${extent} (${counted(count, "point")})` : counted(count, "point");
}

const RESTART = [
  numberColumn("attempt", "Attempt"),
  column("step", "Starts from", { show: (step, row) => positionText(step, row.logged_epoch), isAlways: true }),
  proseColumn("n_abandoned", "Abandoned", { show: abandonedText, isAlways: true }),
  proseColumn("source_path", "Seen in", { show: (path, row) => pathCode(`${path}:${row.source_line}`) }),
];
const outOf = (rank, { board }) => rank && `${valueText(rank)} of ${valueText(overview.boards.find((other) => other.board === board).n_runs)}`;
const SCORE = [
  proseColumn("board", "Board", { show: (board) => link(address("leaderboards", board), board), className: "prose name" }),
  VALUE,
  ...INTERVAL,
  { ...RANK, show: outOf },
  ...POSITION,
  CAVEAT,
];
const UTTERANCE = [
  proseColumn("decoding", "Decoding"),
  column("utterance_id", "Utterance", { className: "wrapped" }),
  numberColumn("n_errors", "Errors"),
  numberColumn("n_tokens", "Tokens"),
  proseColumn("reference", "Reference"),
  proseColumn("hypothesis", "Hypothesis"),
];

function checkpointsListing(runId, checkpoints) {
  const show = (path, row) => [checkpointName(path, runId), row.is_selected && badge("ship")];
  const columns = [
    RANK,
    column("metric", "Metric", { className: "wrapped" }),
    column("dataset", "Dataset", { className: "wrapped" }),
    VALUE,
    ...POSITION,
    column("checkpoint_status", "Status", { show: (status) => badge(status, "checkpoint") }),
    proseColumn("checkpoint_path", "Checkpoint", { show }),
  ];
  const notes = glossary("checkpoint", checkpoints.map((row) => row.checkpoint_status));
  return listing("Best checkpoints", checkpoints, columns, { notes, pageRows: 10 });
}

const epochColumns = (metric) => [
  numberColumn("epoch", "Epoch"),
  numberColumn("n_steps", "Steps"),
  numberColumn("train_loss", "Training loss"),
  numberColumn("valid_loss", "Validation loss"),
  ...(metric === "loss" ? [] : [numberColumn("primary_value", metric)]),
  numberColumn("lr", "Learning rate"),
  numberColumn("duration_s", "Duration", { show: durationText }),
  column("is_complete", "Complete", { show: (isComplete) => ({ true: "yes", false: "no" })[isComplete] }),
];

export async function runPage(runId) {
  const run = overview.runs.get(runId);
  if (!run) return message("No such run", `There is no run named “${runId}”. The link may have been cut short.`);
  if (run.isLeftOut) return summary(run, caveat(leftOutText([runId])));
  const [details, scores = [], drawn, decodings = [], transcripts = []] = await Promise.all(
    ["details", "scores", "curves", "decodings", "transcripts"].map((question) => ask(question, runId)),
  );
  const { best_checkpoints: checkpoints = [], epochs = [], params = [], findings = [] } = details ?? {};
  const own = findings.filter(({ severity }) => severity !== "not_checked");
  const unchecked = findings.filter((row) => !own.includes(row)).map(({ finding }) => finding).join(", ");
  const decodingOf = (score) => decodings.find((row) => ["split", "dataset", "variant", "metric"].every((key) => row[key] === score[key]));
  const isWithheld = !isLive && !transcripts.length && decodings.some((row) => row.references_digest);
  const notes = isWithheld && remark("This file holds no transcripts; `epochal report --transcripts` adds them.");
  return [
    summary(run, selection(checkpoints)),
    listing("Findings", own, FINDING, { notes: unchecked && remark(`Not checked, for lack of data: ${unchecked}.`) }),
    scores.length > 0 && listing("Scores", scores.map((score) => ({ ...decodingOf(score), ...score })), SCORE, { notes, pageRows: 10 }),
    drawn?.curves.length > 0 && runCharts(drawn),
    drawn?.restarts.length > 0 && listing("Restarts", drawn.restarts, RESTART),
    transcripts.length > 0 && listing("Worst utterances", transcripts, UTTERANCE, { pageRows: 10 }),
    checkpoints.length > 0 && checkpointsListing(runId, checkpoints),
    epochs.length > 0 && listing("Epochs", epochs, epochColumns(run.primary_metric)),
    listing("Parameters", params, [proseColumn("name", "Name", { className: "prose name" }), proseColumn("value", "Value", { className: "prose bare" })]),
  ];
}
