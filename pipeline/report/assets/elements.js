// Builds elements. Text only ever enters the page as text nodes, so no name can become markup.

const contents = JSON.parse(document.getElementById("contents").textContent);

function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const muted = (text) => h("span", { className: "muted" }, text);
const card = (...children) => h("section", { className: "card" }, children);
const toolbar = (...children) => h("div", { className: "toolbar" }, children);
const caveat = (text) => h("p", { className: "caveat" }, text);
const code = (text) => text && h("code", {}, text);
const badge = (word) => word && h("span", { className: `badge ${word}` }, word.replace("_", " "));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const address = (page, name) => `#${page}/${encodeURIComponent(name)}`;
const runLink = (runId) => h("a", { href: address("run", runId) }, runId);

const SMALL_NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const LARGE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 4 });

function valueText(value) {
  if (typeof value !== "number") return value === null || value === undefined ? "" : String(value);
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return Number(value.toPrecision(4)).toExponential();
  return (size < 1 ? SMALL_NUMBER : LARGE_NUMBER).format(value);
}

function durationText(seconds) {
  if (seconds === null) return "";
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function searchBox(placeholder, onSearch) {
  const oninput = ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/);
    onSearch((text) => words.every((word) => text.toLowerCase().includes(word)));
  };
  return h("input", { type: "search", placeholder, ariaLabel: placeholder, oninput });
}

// The contents hold each table as its column names and rows of values, which is far smaller than objects.
function unpack({ columns, rows }) {
  return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
}

const runs = new Map(unpack(contents.runs).map((run) => [run.run_id, run]));

// A run's curves, epochs and parameters stay compressed until somebody looks at it.
function detailsOf(runId) {
  const run = runs.get(runId);
  if (!run.unpacked) {
    const bytes = Uint8Array.from(atob(run.details), (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    run.unpacked = new Response(stream).json().then((tables) =>
      Object.fromEntries(Object.entries(tables).map(([name, table]) => [name, unpack(table)])),
    );
  }
  return run.unpacked;
}
