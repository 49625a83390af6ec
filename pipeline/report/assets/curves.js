// The cards of charts: the ticked runs over one another, and all the curves of one run.

import { chart, chartSettings, discardCharts } from "report/chart.js";
import { button, card, caveat, choice, fill, h, matches, muted, remark, searchBox, toggle, toolbar } from "report/elements.js";
import { Outdated, askEach, isLive, leftOutText, overview } from "report/source.js";
import { counted, curveName, distinct, listed, shortNames } from "report/text.js";
import { styleAt } from "report/ticks.js";
import { change, forget, setting, settingList } from "report/view.js";

const PAGE_CHARTS = 9;
// The style shows each only while a chart has a trace in that role.
const KEY = {
  selected: "★ selected checkpoint",
  broken: "✕ NaN or infinity",
  restart: "▲ restart, with what it abandoned dotted",
  band: "A band is one standard deviation either side.",
  raw: `Drag to zoom. Long curves are thinned${isLive ? " until you do" : ""}; spikes are kept.`,
};
const key = () => h("ul", { className: "key muted" }, Object.entries(KEY).map(([role, text]) => h("li", { className: `of-${role}` }, text)));

function controls(redraw, hasGroups) {
  const apply = (changes) => (change(changes), redraw());
  const rescale = (changes) => (forget("zoom"), apply(changes));
  const axes = Object.entries({ "": "Auto", step: "Step", epoch: "Epoch", hours: "Time" }).map(([axis, title]) => {
    const onclick = () => {
      for (const other of axes) other.ariaPressed = other.value === axis;
      rescale({ axis });
    };
    return h("button", { value: axis, ariaPressed: axis === chartSettings().axis, onclick }, title);
  });
  const weight = h("output", {}, chartSettings().smoothing);
  const slider = h("input", { type: "range", max: 0.99, step: 0.01, value: weight.value, ariaLabel: "Smoothing" });
  slider.oninput = () => (weight.value = slider.value);
  slider.onchange = () => apply({ smoothing: Number(slider.value) });
  return [
    h("span", { className: "switch" }, axes),
    h("label", { className: "slider" }, "Smoothing", slider, weight),
    toggle("Log scale", setting("log"), (log) => (forget("zoom."), apply({ log }))),
    hasGroups && toggle("Mean of seeds", setting("bands"), (bands) => apply({ bands })),
    button("Reset zoom", () => rescale({})),
  ];
}

// Keeps a chart for each title, so that a redraw neither flickers nor takes the focus away.
function chartGrid(make) {
  const element = h("div", { className: "charts" });
  let charts = new Map();
  function show(titles) {
    for (const [title, old] of charts) if (!titles.includes(title)) discardCharts(old.element);
    const isSame = JSON.stringify(titles) === JSON.stringify([...charts.keys()]);
    charts = new Map(titles.map((title) => [title, charts.get(title) ?? make(title)]));
    if (!isSame) {
      fill(element, [...charts.values()].map((chart) => chart.element));
      // Plotly follows the window's size, but not that of its own box.
      dispatchEvent(new Event("resize"));
    }
    return charts;
  }
  return { element, show };
}

// `preferred` has the split, dataset, metric and variant of the curve to begin with. Another is always announced.
export function overlay(ticks, preferred) {
  const [picker, notes] = [h("span", { className: "picker" }), h("div", { className: "notes" })];
  const choose = (names) => (change({ curve: names.length ? names : [""] }), redraw());
  const removal = (name) =>
    button("×", () => choose(chosen.filter((other) => other !== name)), { ariaLabel: `Remove ${name}`, className: "remove" });
  const grid = chartGrid((name) => chart(name, redraw, removal(name)));
  let latest;
  let chosen = [];

  async function redraw() {
    const { runIds } = ticks;
    const request = (latest = askEach("curves", runIds));
    notes.ariaBusy = true;
    const runs = await request.catch((error) => void (error instanceof Outdated || fill(notes, caveat(error.message))));
    if (request !== latest) return;
    notes.ariaBusy = false;
    if (!runs) return;
    const all = runIds.flatMap((name, index) => {
      const { curves = [], restarts } = runs[index] ?? {};
      return curves.map((curve) => ({ name, curve, restarts, group: overview.runs.get(name).run_group, ...ticks.styleOf(name) }));
    });
    const byName = Map.groupBy(all, ({ curve }) => curveName(curve));
    const wanted = preferred && curveName(preferred);
    const nearest = all.find(({ curve }) => curve.metric === preferred?.metric && curve.split !== "train") ?? all[0];
    const initial = byName.has(wanted) ? wanted : nearest && curveName(nearest.curve);
    chosen = distinct(settingList("curve") ?? [initial]).filter(Boolean);
    const isStandIn = wanted && initial && initial !== wanted && !settingList("curve");
    const leftOut = leftOutText(runIds);

    const hadFocus = picker.contains(document.activeElement);
    const others = [...byName.keys()].filter((name) => !chosen.includes(name)).sort();
    fill(picker, choice("Add a curve", "Add a curve…", others, "", (name) => choose([...chosen, name])));
    if (hadFocus) picker.firstChild.focus();
    fill(
      notes,
      ticks.unknown.length > 0 && caveat(`The link names runs that are not here: ${listed(ticks.unknown)}.`),
      leftOut && caveat(leftOut),
      isStandIn && caveat(`No ticked run has a curve of ${wanted}, so this is ${initial}.`),
      !all.length && !leftOut && remark(runIds.length ? "The ticked runs have no curves." : "Tick runs to draw their curves."),
    );
    tools.classList.toggle("idle", !all.length);
    const short = shortNames(runIds);
    for (const [name, { draw }] of grid.show(all.length ? chosen : [])) {
      const lines = byName.get(name) ?? [];
      const lacking = short.filter((_, index) => !overview.runs.get(runIds[index]).isLeftOut && !lines.some((line) => line.name === runIds[index]));
      draw(lines, lacking.length > 0 && `No ${name} in ${listed(lacking)}.`);
    }
  }

  ticks.addEventListener("change", redraw);
  const groups = [...overview.runs.values()].map((run) => run.run_group);
  const tools = toolbar(h("h2", {}, "Curves"), picker, controls(redraw, distinct(groups).length < groups.length));
  return Object.assign(card(tools, notes, grid.element, key()), { onShown: redraw });
}

// One chart for each of a run's metrics, with its splits and datasets as lines.
export function runCharts({ curves, restarts }) {
  const lineName = ({ split, dataset, variant }) => [split, dataset, variant && `[${variant}]`].filter(Boolean).join(" ");
  // Validation and training have the same colours on every run's page.
  const names = distinct(["valid", "train", ...curves.map(lineName)]);
  // A lone point makes a poor chart, so those come last.
  const byMetric = Map.groupBy(curves.toSorted((a, b) => (b.n_points > 1) - (a.n_points > 1)), ({ metric }) => metric);
  const limit = () => Number(setting("charts")) || PAGE_CHARTS;
  const apply = (changes) => (change(changes), redraw());
  const more = button("Show more charts", () => apply({ charts: limit() + 2 * PAGE_CHARTS }));
  const count = muted();
  const grid = chartGrid((metric) => chart(metric, redraw));

  function redraw() {
    const found = [...byMetric.keys()].filter((metric) => matches(metric, setting("metric")));
    const shown = found.slice(0, limit());
    more.hidden = shown.length === found.length;
    count.textContent = shown.length < byMetric.size ? `${shown.length} of ${counted(byMetric.size, "metric")}` : "";
    const charts = grid.show(shown);
    // One request for all of them. Each chart reports its own failure.
    askEach("points", shown.flatMap((metric) => byMetric.get(metric)).map(({ curve_id }) => String(curve_id))).catch(() => {});
    for (const [metric, { draw }] of charts) {
      // Training is drawn first, so that its noise does not cover validation.
      const own = byMetric.get(metric).toSorted((a, b) => (b.split === "train") - (a.split === "train"));
      draw(own.map((curve) => ({ name: lineName(curve), curve, restarts, ...styleAt(names.indexOf(lineName(curve))) })));
    }
  }

  const search = searchBox("Find a metric", setting("metric"), (metric) => apply({ metric }));
  const tools = toolbar(h("h2", {}, "Curves ", count), search, controls(redraw, false));
  return Object.assign(card(tools, grid.element, more, key()), { onShown: redraw });
}
