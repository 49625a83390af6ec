// Draws curves with Plotly, which is parsed after this script.

const AXES = { step: "Step", epoch: "Epoch (the first ends at 1)", hours: "Hours since the start" };
const MAX_MARKED_POINTS = 40;
const MAX_BOLD_POINTS = 200;
const INITIAL_RUNS = 6;
const plotlyLoaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const scales = { axis: "step", isLog: false };

const colourAt = (index) => contents.palette[index % contents.palette.length];
const curveName = ({ split, dataset, metric }) => `${split} ${metric}${dataset && ` on ${dataset}`}`;
// Plotly reads a little HTML in names.
const plotlyText = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

function scaleControls(redraw) {
  const buttons = Object.entries({ step: "Step", epoch: "Epoch", hours: "Time" }).map(([axis, title]) =>
    h("button", { value: axis, ariaPressed: axis === scales.axis, onclick: () => change({ axis }) }, title),
  );
  function change(changes) {
    Object.assign(scales, changes);
    for (const button of buttons) button.ariaPressed = button.value === scales.axis;
    redraw();
  }
  const onchange = ({ target }) => change({ isLog: target.checked });
  const log = h("input", { type: "checkbox", checked: scales.isLog, onchange });
  return [h("span", { className: "switch" }, buttons), h("label", {}, log, " Log scale")];
}

function tracesOf({ name, colour, curve }, axis) {
  const x = curve[axis ?? "seq"];
  const y = curve.value.map((value) => (typeof value === "number" ? value : null));
  const shared = { name: plotlyText(name), legendgroup: name };
  const hover = (text) => `%{fullData.name}<br>${text}<extra></extra>`;
  const marks = { ...shared, mode: "markers", showlegend: false, cliponaxis: false };
  const broken = [...y.keys()].filter((index) => y[index] === null);
  const isDense = y.length > MAX_BOLD_POINTS;
  const isAlone = (index) => (y[index - 1] ?? y[index + 1] ?? null) === null;
  const size = y.map((_, index) => (y.length <= MAX_MARKED_POINTS || isAlone(index) ? 5 : 0));
  return [
    {
      ...shared, x, y,
      mode: "lines+markers",
      line: { color: colour, width: isDense ? 1 : 2 },
      opacity: isDense ? 0.65 : 1,
      marker: { size, opacity: 1, line: { width: 0 } },
      hovertemplate: hover("<b>%{y:.6~g}</b> at %{x:,.8~r}"),
    },
    broken.length && {
      ...marks,
      x: broken.map((index) => x[index]),
      y: broken.map(() => 0.97),
      yaxis: "y2",
      text: broken.map((index) => curve.value[index]),
      marker: { color: colour, symbol: "x", size: 8 },
      hovertemplate: hover("<b>%{text}</b> at %{x:,.8~r}"),
    },
    curve.direction && curve.selected !== null && {
      ...marks,
      x: [x[curve.selected]],
      y: [y[curve.selected]],
      marker: { color: colour, symbol: "star", size: 15, line: { color: "#fff", width: 1 } },
      hovertemplate: hover("Selected checkpoint: <b>%{y:.6~g}</b> at %{x:,.8~r}"),
    },
  ].filter(Boolean);
}

// Draws the lines on the chosen axis, or on another if none has it. Returns a note on what is left out.
async function drawChart(element, lines, legend) {
  const axis = [scales.axis, ...Object.keys(AXES)].find((name) => lines.some(({ curve }) => curve[name]));
  const drawn = lines.filter(({ curve }) => !axis || curve[axis]);
  const grid = { gridcolor: "#edf1f6", zeroline: false, automargin: true };
  const layout = {
    margin: { l: 48, r: 12, t: 12, b: 40 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5b6b82" },
    xaxis: { ...grid, type: "linear", title: { text: AXES[axis] ?? "Record", standoff: 8 }, linecolor: "#cbd5e1" },
    yaxis: { ...grid, nticks: 8, type: scales.isLog ? "log" : "linear", exponentformat: "e", minorloglabels: "complete" },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    hoverlabel: { bgcolor: "#fff", font: { color: "#0f172a" } },
    hovermode: "closest",
    showlegend: true,
    legend,
  };
  await plotlyLoaded;
  if (!element.isConnected) return "";
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
  await Plotly.react(element, drawn.flatMap((line) => tracesOf(line, axis)), layout, config);
  const absent = lines.filter((line) => !drawn.includes(line)).map(({ name }) => name);
  if (lines.length && axis !== scales.axis) return `${AXES[scales.axis]}: not in these logs.`;
  return absent.length ? `Not logged on this axis: ${absent.join(", ")}.` : "";
}

const CHART_KEY = ["★ selected checkpoint", "✕ NaN or infinity", "Long curves are thinned; spikes are kept."];
const chartKey = () => h("p", {}, muted(CHART_KEY.join("\u2003\u2003")));

// One chart of the runs that are ticked in a table. `runColumn` is that table's column of tick boxes.
function overlay(runIds, preferredCurve) {
  const ticked = new Map(runIds.slice(0, INITIAL_RUNS).map((runId, index) => [runId, colourAt(index)]));
  const chart = h("div", { className: "chart" });
  const note = muted("");
  const choice = h("select", { ariaLabel: "Curve", onchange: redraw });
  let latest;

  async function redraw() {
    const request = (latest = Promise.all([...ticked.keys()].map(detailsOf)));
    const details = await request;
    if (request !== latest) return;
    const all = [...ticked].flatMap(([name, colour], index) =>
      details[index].curves.map((curve) => ({ name, colour, curve })),
    );
    const names = [...new Set(all.map(({ curve }) => curveName(curve)))];
    const chosen = [choice.value, preferredCurve, names[0]].find((name) => names.includes(name));
    choice.replaceChildren(...names.map((name) => h("option", { value: name, selected: name === chosen }, name)));
    const lines = all.filter(({ curve }) => curveName(curve) === chosen);
    const legend = chart.clientWidth < 700 ? { orientation: "h", y: -0.25 } : { tracegroupgap: 0 };
    note.textContent = (await drawChart(chart, lines, legend)) || (lines.length ? "" : "Tick runs that have curves.");
  }

  function tickBox(runId) {
    const paint = () => box.style.setProperty("--colour", ticked.get(runId) ?? "");
    const onchange = () => {
      const unused = contents.palette.find((colour) => ![...ticked.values()].includes(colour));
      if (!ticked.delete(runId)) ticked.set(runId, unused ?? colourAt(ticked.size));
      paint();
      redraw();
    };
    const box = h("input", { type: "checkbox", checked: ticked.has(runId), ariaLabel: `Plot ${runId}`, onchange });
    paint();
    return h("div", { className: "ticked" }, box, runLink(runId));
  }

  redraw();
  return {
    element: card(toolbar(h("h2", {}, "Curves"), note, choice, scaleControls(redraw)), chart, chartKey()),
    runColumn: proseColumn("run_id", "Run", { show: tickBox }),
  };
}

// One chart for each of a run's metrics, with its splits and datasets as lines.
function runCharts(curves) {
  const panels = [...new Set(curves.map(({ metric }) => metric))].map((metric) => ({
    metric,
    chart: h("div", { className: "chart" }),
    note: muted(""),
  }));
  const lineName = ({ split, dataset }) => `${split} ${dataset}`.trim();
  const names = [...new Set(curves.map(lineName))];

  // Training is drawn first, so that its noise does not cover validation.
  const trainingFirst = [...curves].sort((a, b) => (b.split === "train") - (a.split === "train"));

  async function redraw() {
    for (const { metric, chart, note } of panels) {
      await new Promise((resolve) => setTimeout(resolve));
      const lines = trainingFirst
        .filter((curve) => curve.metric === metric)
        .map((curve) => ({ name: lineName(curve), colour: colourAt(names.indexOf(lineName(curve))), curve }));
      note.textContent = await drawChart(chart, lines, { orientation: "h", yanchor: "bottom", y: 1 });
    }
  }

  redraw();
  const figures = panels.map(({ metric, chart, note }) => h("div", {}, h("h3", {}, metric, " ", note), chart));
  return card(
    toolbar(h("h2", {}, "Curves"), scaleControls(redraw)),
    h("div", { className: "charts" }, figures),
    chartKey(),
  );
}
