// Turns lines into Plotly's traces. Those whose points can be read have a description of each in `text`.

import { band, isNumber } from "report/series.js";
import { positionText, valueText } from "report/text.js";

const MAX_MARKED_POINTS = 40;
const MAX_BOLD_POINTS = 200;
const DARK = matchMedia("(prefers-color-scheme: dark)");

// Plotly reads a little HTML in what it shows.
const plotlyText = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const exact = (value) => (isNumber(value) ? valueText(Number(value.toPrecision(7))) : value);

function placeOf(point, axis) {
  const logged = positionText(point.step, point.logged_epoch);
  const isNamed = logged && (axis === "step" || axis === "epoch");
  return [logged, !isNamed && `${axis === "seq" ? "record" : axis} ${valueText(point[axis])}`].filter(Boolean).join(", ");
}

function trace(role, line, points, axis, { field = "value", describe, ...more }) {
  const text = describe && points.map((point) => `${describe(point)} at ${placeOf(point, axis)}`);
  const hovertemplate = "%{hovertext}<extra></extra>";
  const hover = text && { hovertemplate, hovertext: text.map((words) => `${plotlyText(line.short)}<br>${plotlyText(words)}`) };
  return {
    meta: { role, name: line.name, text },
    x: points.map((point) => point[axis]),
    y: points.map((point) => (isNumber(point[field]) ? point[field] : null)),
    mode: "lines",
    ...(hover || { hoverinfo: "skip" }),
    ...more,
  };
}

function boldTrace(role, line, points, axis, more) {
  const has = (index) => isNumber(points[index]?.value);
  const size = points.map((_, index) => (points.length <= MAX_MARKED_POINTS || !(has(index - 1) || has(index + 1)) ? 5 : 0));
  return trace(role, line, points, axis, {
    mode: size.some(Boolean) ? "lines+markers" : "lines",
    line: { color: line.colour, dash: line.dash, width: role === "raw" && points.length > MAX_BOLD_POINTS ? 1 : 2 },
    marker: { size, color: line.colour, opacity: 1, line: { width: 0 } },
    ...more,
  });
}

// A line that is part of a band is faint, like the raw line under a smoothed one.
export function lineTraces(line, axis, { isSmoothed, isInBand }) {
  const { points, colour: color } = line;
  const faint = { line: { color, width: 1 }, opacity: DARK.matches ? 0.55 : 0.35 };
  const marks = (role, marked, marker, more) =>
    marked.length > 0 &&
    trace(role, line, marked, axis, { mode: "markers", cliponaxis: false, marker: { color, ...marker }, ...more });
  const atHeight = (marked, height) => ({ yaxis: "y2", y: marked.map(() => height) });
  const broken = points.filter(({ value }) => !isNumber(value));
  const plain = ({ value }) => exact(value);
  const both = ({ value, smooth }) => `${exact(value)} (smoothed ${valueText(smooth)})`;
  return [
    ...line.abandoned.map((stretch) =>
      trace("abandoned", line, stretch, axis, {
        mode: stretch.length > MAX_MARKED_POINTS ? "lines" : "lines+markers",
        line: { color, width: 1.5, dash: "dot" },
        marker: { color, size: 5, symbol: "circle-open" },
        opacity: faint.opacity + 0.15,
        describe: ({ value }) => `Abandoned: ${exact(value)}`,
      }),
    ),
    isSmoothed || isInBand ? trace("raw", line, points, axis, faint) : boldTrace("raw", line, points, axis, { describe: plain }),
    isSmoothed && !isInBand && boldTrace("smooth", line, points, axis, { field: "smooth", describe: both }),
    marks("broken", broken, { symbol: "x", size: 8 }, { ...atHeight(broken, 0.97), describe: plain }),
    marks("restart", line.restarts, { symbol: "triangle-up", size: 10 }, {
      ...atHeight(line.restarts, 0.02),
      describe: ({ attempt }) => `Restart (attempt ${attempt})`,
    }),
    line.curve.direction &&
      marks("selected", points.filter(({ isSelected }) => isSelected), { symbol: "star", size: 15 }, {
        describe: ({ value }) => `Selected checkpoint: ${exact(value)}`,
      }),
  ].filter(Boolean);
}

export function bandTraces(group, members, axis) {
  const points = band(members.map((line) => line.points), axis);
  // Each unbroken part is one closed shape: along its top, and back along its bottom.
  const parts = [[]];
  for (const point of points) isNumber(point.value) ? parts.at(-1).push(point) : parts.push([]);
  const edge = (part, sign) => part.map((point) => ({ ...point, value: point.value + sign * point.deviation }));
  const shade = { fill: "toself", fillcolor: `${group.colour}30`, line: { width: 0 } };
  return [
    ...parts
      .filter((part) => part.length)
      .map((part) => trace("band", group, [...edge(part, 1), ...edge(part, -1).reverse()], axis, shade)),
    boldTrace("mean", group, points, axis, { describe: ({ value, deviation }) => `${valueText(value)} ± ${valueText(deviation)}` }),
  ];
}
