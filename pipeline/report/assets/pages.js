// The report's pages, and the address bar's choice between them.

function checkpointName(path, runId) {
  const directory = `${runs.get(runId).run_dir}/`;
  return path?.startsWith(directory) ? path.slice(directory.length) : path;
}

const POSITION = [numberColumn("step", "Step"), numberColumn("epoch", "Epoch")];
const RANK = numberColumn("rank", "Rank");
const VALUE = numberColumn("value", "Value", { className: "number strong" });
const CAVEAT = proseColumn("caveat", "Caveat", { show: (text) => text && muted(text) });
const FINDING = [
  column("severity", "Severity", { show: badge }),
  column("finding", "Finding"),
  proseColumn("message", "What it means"),
];

function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value);
  const items = known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { className: "facts" }, items);
}

function boardSection(board) {
  const entries = unpack(board.entries);
  const [first] = entries;
  const curves = overlay(entries.map(({ run_id }) => run_id), curveName(first));
  // What holds for the whole board is said once, above it.
  const caveatsOf = (row) => row.caveat?.split("; ") ?? [];
  const shared = caveatsOf(first).filter((text) => entries.every((entry) => caveatsOf(entry).includes(text)));
  const ownCaveat = (row) => caveatsOf(row).filter((text) => !shared.includes(text)).join("; ");
  const withOwnCaveat = (row) => ({ ...row, caveat: ownCaveat(row) });
  const columns = [
    RANK,
    curves.runColumn,
    { ...VALUE, title: first.split === "valid" && !first.variant ? "Best" : "Value" },
    numberColumn("last_value", "Last"),
    numberColumn("gap_to_best", "Gap"),
    ...POSITION,
    column("checkpoint_path", "Checkpoint", { show: (path, row) => code(checkpointName(path, row.run_id)) }),
    CAVEAT,
  ];
  const groups = unpack(board.groups).map(withOwnCaveat);
  const groupColumns = [
    RANK,
    column("run_group", "Group"),
    numberColumn("n_runs", "Runs"),
    { ...VALUE, key: "mean_value", title: "Mean" },
    numberColumn("stddev_value", "Std. dev."),
    numberColumn("ci95_low", "95% from"),
    numberColumn("ci95_high", "95% to"),
    CAVEAT,
  ];
  return [
    h("h1", {}, board.name, " ", muted(`${first.direction === "min" ? "lower" : "higher"} is better`)),
    shared.length > 0 && caveat(`Caveat: ${shared.join("; ")}.`),
    curves.element,
    listing("Ranking", entries.map(withOwnCaveat), columns),
    groups.some(({ n_runs }) => n_runs > 1) && listing("Groups of seeds", groups, groupColumns),
  ];
}

function leaderboardsPage(name) {
  const chosen = contents.boards.find((board) => board.name === name) ?? contents.boards[0];
  if (!chosen) return card(h("p", {}, "No run has a validation or test score to rank."));
  const links = contents.boards.map((board) => {
    const properties = { href: address("leaderboards", board.name), ariaCurrent: board === chosen };
    return h("a", properties, board.name, " ", muted(counted(board.entries.rows.length, "run")));
  });
  const list = h("nav", { ariaLabel: "Boards" }, links);
  const search = searchBox("Find a board", (matches) =>
    list.replaceChildren(...links.filter((link) => matches(link.textContent))),
  );
  return h(
    "div",
    { className: "with-sidebar" },
    h("aside", {}, search, list),
    h("div", { className: "stack" }, boardSection(chosen)),
  );
}

function runsPage() {
  const curves = overlay([...runs.keys()], "train loss");
  const columns = [
    curves.runColumn,
    column("framework", "Framework"),
    column("status", "Status", { show: (status, run) => [badge(status), run.is_missing && badge("missing")] }),
    column("primary_metric", "Metric"),
    { ...VALUE, key: "best_value", title: "Best" },
    numberColumn("last_step", "Steps"),
    numberColumn("n_epochs", "Epochs"),
    numberColumn("duration_s", "Duration", { show: durationText }),
    column("last_activity_at", "Last active (UTC)"),
  ];
  return [curves.element, listing("Runs", [...runs.values()], columns)];
}

function selectionNote({ metric, dataset, value, step, epoch, checkpoint_path, checkpoint_status }) {
  const position = [step !== null && `step ${valueText(step)}`, epoch !== null && `epoch ${epoch}`];
  const score = [`${metric} ${valueText(value)}${dataset && ` on ${dataset}`}`, ...position.filter(Boolean)];
  const heading = h("b", {}, `★ Selected: ${score.join(", ")} `);
  return h("p", { className: "selected" }, heading, badge(checkpoint_status), h("br"), code(checkpoint_path));
}

async function runPage(runId) {
  const run = runs.get(runId);
  if (!run) return card(h("p", {}, `This report has no run named ${runId}.`));
  const details = await detailsOf(runId);
  const selected = details.best_checkpoints.find(({ is_selected }) => is_selected);
  const own = details.findings.filter(({ severity }) => severity !== "not_checked");
  const unchecked = details.findings.filter((row) => !own.includes(row)).map(({ finding }) => finding).join(", ");
  const omitted = details.curves[0]?.n_curves - details.curves.length;
  const showCheckpoint = (path, row) => [code(checkpointName(path, runId)), row.is_selected && badge("ship")];
  return [
    card(
      h("h1", {}, runId, " ", badge(run.status), run.is_missing && badge("missing")),
      facts({
        Framework: run.framework,
        Experiment: run.experiment,
        Task: run.task,
        Steps: valueText(run.last_step),
        Epochs: valueText(run.n_epochs),
        Attempts: valueText(run.n_attempts),
        Duration: durationText(run.duration_s),
        "Started (UTC)": run.started_at,
        Directory: code(run.run_dir),
      }),
      selected ? selectionNote(selected) : caveat("No checkpoint is selected: no validation score can win."),
    ),
    listing("Findings", own, FINDING, unchecked && h("p", {}, muted(`Not checked, for lack of data: ${unchecked}.`))),
    details.curves.length > 0 && runCharts(details.curves),
    omitted > 0 && caveat(`This run has ${counted(omitted, "more curve")}, in the warehouse's metrics table.`),
    listing("Best checkpoints", details.best_checkpoints, [
      RANK,
      column("metric", "Metric"),
      column("dataset", "Dataset"),
      VALUE,
      ...POSITION,
      column("checkpoint_status", "Status", { show: badge }),
      column("checkpoint_path", "Checkpoint", { show: showCheckpoint }),
    ]),
    listing("Epochs", details.epochs, [
      numberColumn("epoch", "Epoch"),
      numberColumn("n_steps", "Steps"),
      numberColumn("train_loss", "Training loss"),
      numberColumn("valid_loss", "Validation loss"),
      ...(run.primary_metric === "loss" ? [] : [numberColumn("primary_value", run.primary_metric)]),
      numberColumn("lr", "Learning rate"),
      numberColumn("duration_s", "Duration", { show: durationText }),
      column("is_complete", "Complete", { show: (isComplete) => ({ true: "yes", false: "no" })[isComplete] }),
    ]),
    listing("Parameters", details.params, [column("name", "Name"), proseColumn("value", "Value")]),
  ];
}

function findingsPage() {
  return listing("Findings", unpack(contents.findings), [column("run_id", "Run", { show: runLink }), ...FINDING]);
}

function rejectedPage() {
  const records = unpack(contents.rejections);
  const file = proseColumn("source_path", "File", { show: code });
  const status = column("status", "Status", { show: badge });
  const reason = proseColumn("reason", "Reason");
  const omitted = contents.n_rejected - records.length;
  return [
    listing(
      "Rejected records",
      records,
      [file, numberColumn("source_line", "Line"), reason, proseColumn("excerpt", "Record", { show: code })],
      omitted > 0 && caveat(`The warehouse's rejected_records table has ${counted(omitted, "more row")}.`),
    ),
    listing("Files not read", unpack(contents.unread_files), [file, status, reason]),
  ];
}

const PAGES = {
  leaderboards: { title: "Leaderboards", count: contents.boards.length, build: leaderboardsPage },
  runs: { title: "Runs", count: runs.size, build: runsPage },
  findings: { title: "Findings", count: contents.findings.rows.length, build: findingsPage },
  rejected: { title: "Rejected", count: contents.n_rejected + contents.unread_files.rows.length, build: rejectedPage },
};

async function showPage() {
  const { hash } = location;
  const [asked, name = ""] = hash.slice(1).split("/");
  const fallback = contents.boards.length ? "leaderboards" : "runs";
  const key = asked === "run" ? "runs" : Object.hasOwn(PAGES, asked) ? asked : fallback;
  const page = await (asked === "run" ? runPage : PAGES[key].build)(decodeURIComponent(name));
  if (hash !== location.hash) return;
  const tabs = Object.entries(PAGES).map(([tab, { title, count }]) =>
    h("a", { href: `#${tab}`, ariaCurrent: tab === key }, title, h("span", {}, valueText(count))),
  );
  document.querySelector("header nav").replaceChildren(...tabs);
  for (const chart of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
  document.querySelector("main").replaceWith(h("main", {}, page));
  scrollTo(0, 0);
}

addEventListener("hashchange", showPage);
showPage();
