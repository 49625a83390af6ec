// One chart, drawn with Plotly as the view's settings say.

import { caveat, fill, h } from "report/elements.js";
import { isAxis, loadLines } from "report/lines.js";
import { readByKeyboard } from "report/reader.js";
import { Outdated, isLive } from "report/source.js";
import { distinct, shortNames } from "report/text.js";
import { bandTraces, lineTraces } from "report/traces.js";
import { change, setting } from "report/view.js";

const CONFIG = { responsive: true, displaylogo: false, doubleClick: "autosize", showTips: false, modeBarButtons: [["toImage"]] };
let plotlyLoaded;

// Plotly is large, so the served page gets it only once its tables show.
function loadPlotly() {
  if (window.Plotly || !isLive) return;
  return (plotlyLoaded ??= new Promise((onload, reject) => {
    const onerror = () => ((plotlyLoaded = null), reject(new Error("The server did not send the plotting library.")));
    document.head.append(h("script", { src: "plotly.js", onload, onerror }));
  }));
}

const rangeOf = (texts) => (texts.length === 2 && Number(texts[0]) < Number(texts[1]) ? texts.map(Number) : null);
const rangeText = (range) => range.map((edge) => Number(edge.toPrecision(10))).join("~");

export function chartSettings() {
  const [axis, ...edges] = setting("zoom").split("~");
  return {
    axis: isAxis(setting("axis")) ? setting("axis") : "",
    zoom: rangeOf(edges) && { axis, range: rangeOf(edges) },
    smoothing: Math.min(Math.max(Number(setting("smoothing")) || 0, 0), 0.99),
  };
}

function layoutOf(plot, { axisTitle, range }, yRange) {
  const style = getComputedStyle(plot);
  const [ink, muted, line, paper] = ["ink", "muted", "line", "paper"].map((name) => style.getPropertyValue(`--${name}`));
  const axis = (range) => ({ gridcolor: line, zeroline: false, automargin: true, ...(range ? { range: [...range] } : { autorange: true }) });
  return {
    margin: { l: 44, r: 10, t: 10, b: 36 },
    font: { family: style.fontFamily, size: 12, color: muted },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    xaxis: { ...axis(range), type: "linear", title: { text: axisTitle, standoff: 6 }, linecolor: line },
    yaxis: { ...axis(yRange), nticks: 8, ticklabelstandoff: 4, type: setting("log") ? "log" : "linear", exponentformat: "e", minorloglabels: "complete" },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    hoverlabel: { bgcolor: paper, font: { color: ink } },
    hovermode: "closest",
    showlegend: false,
  };
}

// Lines with one `group` become a mean and a band, if the view asks for that.
function drawingOf(lines, axis, smoothing) {
  const groups = [...Map.groupBy(setting("bands") ? lines : [], ({ group }) => group)]
    .filter(([name, members]) => name && members.length > 1)
    .map(([name, members]) => ({ ...members[0], name: `${name} (${smoothing ? "smoothed " : ""}mean of ${members.length})`, members }));
  const groupOf = (line) => groups.find(({ members }) => members.includes(line));
  const named = [...groups, ...lines];
  shortNames(named.map(({ name }) => name)).forEach((short, index) => (named[index].short = short));
  const own = (line) => lineTraces(line, axis, { isSmoothed: smoothing > 0, isInBand: groupOf(line) });
  const traces = [...lines.flatMap(own), ...groups.flatMap((group) => bandTraces(group, group.members, axis))];
  return { traces, legend: named.filter((line) => !groupOf(line)) };
}

function legendEntry({ name, short, colour, dash }) {
  const sample = h("i", { className: dash });
  sample.style.borderColor = colour;
  return h("li", { title: name }, sample, short);
}

// `onZoom` is called when the zoom, which all charts share, has changed.
export function chart(title, onZoom, ...controls) {
  const plot = h("div", { className: "chart", tabIndex: 0, role: "application", ariaLabel: `Chart of ${title}` });
  const legend = h("ul", { className: "legend" });
  const readout = h("p", { className: "readout", ariaLive: "polite" });
  const notes = h("div", { className: "notes" });
  const Y_ZOOM = `zoom.${title}`;
  let latest, shownAxis;

  function zoomTo(x, y) {
    change({ zoom: x && `${shownAxis}~${rangeText(x)}`, [Y_ZOOM]: y && rangeText(y) });
    onZoom();
  }

  function onRelayout(changes) {
    if (!Object.keys(changes).some((key) => /^[xy]axis\.(auto)?range/.test(key))) return;
    zoomTo(...[plot.layout.xaxis, plot.layout.yaxis].map(({ autorange, range }) => !autorange && range));
  }

  async function drawLines(asked, remarks, request) {
    const settings = chartSettings();
    const [loaded] = await Promise.all([loadLines(asked, settings), loadPlotly()]);
    // A turn of its own for each chart lets the page answer in between.
    await new Promise((resolve) => setTimeout(resolve));
    if (request !== latest || !plot.isConnected) return;
    const drawing = drawingOf(loaded.lines, loaded.axis, settings.smoothing);
    const isFirst = !shownAxis;
    shownAxis = loaded.axis;
    await Plotly.react(plot, drawing.traces, layoutOf(plot, loaded, rangeOf(setting(Y_ZOOM).split("~"))), CONFIG);
    if (isFirst) plot.on("plotly_relayout", onRelayout);
    const isHidden = setting("log") && loaded.lines.some(({ points }) => points.some(({ value }) => value <= 0));
    plot.dataset.roles = distinct(drawing.traces.map(({ meta }) => meta.role)).join(" ");
    fill(legend, drawing.legend.map(legendEntry));
    fill(notes, [...remarks, ...loaded.notes, isHidden && "A log scale cannot show zero or less."].filter(Boolean).map(caveat));
  }

  async function draw(asked, ...remarks) {
    const request = (latest = Symbol());
    plot.ariaBusy = true;
    try {
      await drawLines(asked, remarks, request);
    } catch (error) {
      if (!(error instanceof Outdated)) fill(notes, caveat(error.message));
    }
    if (request === latest) plot.ariaBusy = false;
  }

  readByKeyboard(plot, readout, zoomTo);
  return { draw, element: h("figure", {}, h("figcaption", {}, h("h3", {}, title), controls), plot, legend, readout, notes) };
}

export function discardCharts(element) {
  for (const plot of element.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
}
