// Writes numbers and names for people to read.

const SMALL_NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const LARGE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 4 });
const MAX_NAME = 44;
const MAX_LISTED = 6;

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const distinct = (items) => [...new Set(items)];
export const better = (direction) => `${direction === "min" ? "lower" : "higher"} is better`;
export const caveatsOf = (row) => row.caveat?.split("; ") ?? [];
export const signed = (value) => `${value > 0 ? "+" : ""}${valueText(value)}`;

export const curveName = ({ split, dataset, metric, variant }) =>
  `${split} ${metric}${dataset ? ` on ${dataset}` : ""}${variant ? ` [${variant}]` : ""}`;

export function valueText(value) {
  if (typeof value !== "number") return String(value ?? "");
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return Number(value.toPrecision(4)).toExponential();
  return (size < 1 ? SMALL_NUMBER : LARGE_NUMBER).format(value);
}

export function durationText(seconds) {
  if (seconds === null) return "";
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function positionText(step, epoch) {
  const parts = Object.entries({ step, epoch }).filter(([, value]) => typeof value === "number");
  return parts.map(([name, value]) => `${name} ${valueText(value)}`).join(", ");
}

export function listed(names, separator = ", ") {
  const more = names.length - MAX_LISTED;
  return names.slice(0, MAX_LISTED).join(separator) + (more > 0 ? ` and ${more} more` : "");
}

// A long name loses the words that all long names share, and then its middle, unless two would look alike.
export function shortNames(names) {
  const wordsOf = (name) => name.split(/(?<=[/_\-#, ])/);
  const long = distinct(names).filter((name) => name.length > MAX_NAME).map(wordsOf);
  const isShared = (word) => long.length > 1 && long.every((words) => words.includes(word));
  const telling = (name) => wordsOf(name).map((word) => (isShared(word) ? "…" : word)).join("").replace(/…+/g, "…");
  const cut = (name) => (name.length > MAX_NAME ? `${name.slice(0, 14)}…${name.slice(15 - MAX_NAME)}` : name);
  for (const shorten of [(name) => cut(telling(name)), cut, telling]) {
    const short = names.map((name) => (name.length > MAX_NAME ? shorten(name) : name));
    if (distinct(short).length === distinct(names).length) return short;
  }
  return names;
}
