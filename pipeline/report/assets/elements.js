// Builds elements. Text only ever enters the page as text nodes, so no name can become markup.

import { address } from "report/view.js";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));
export const muted = (...text) => h("span", { className: "muted" }, text);
export const card = (...children) => h("section", { className: "card" }, children);
export const toolbar = (...children) => h("div", { className: "toolbar" }, children);
export const code = (text) => text && h("code", {}, text);
// Messages quote commands in backticks, as they do in a terminal.
const withCommands = (text) =>
  typeof text === "string" ? text.split(/`(epochal [^`]*)`/).map((part, index) => (index % 2 ? code(part) : part)) : text;
export const caveat = (text) => h("p", { className: "caveat" }, withCommands(text));
export const remark = (text) => h("p", { className: "muted" }, withCommands(text));
// A long name then wraps between its words, and not before its last letter.
export const breakable = (name) => name.split(/(?<=[/_.])(?=[^\d/_.])/).map((word, index) => [index > 0 && h("wbr"), word]);
export const pathCode = (path) => code(breakable(path));
export const link = (href, text) => h("a", { href }, breakable(text));
export const runLink = (runId) => link(address("run", runId), runId);
export const button = (text, onclick, more) => h("button", { className: "button", onclick, ...more }, text);
export const message = (title, text) => card(h("h1", {}, title), h("p", { role: "alert" }, withCommands(text)));

const MEANINGS = {
  run: {
    unknown: "its logs show neither an end nor recent activity",
    missing: "its files have left the disk, and its points are kept",
    hidden: "it is configured to stand on no board",
  },
  checkpoint: {
    logged: "the log names these weights, but none of the run's weights are on this disk",
    missing: "other weights of the run are on disk, and these are not",
    unknown: "no saved weights are known to belong to this evaluation",
  },
};

export const badge = (word, kind) =>
  word && h("span", { className: `badge ${word}`, title: MEANINGS[kind]?.[word] ?? "" }, word.replace("_", " "));

// Says what those of the words mean that do not explain themselves.
export function glossary(kind, words) {
  const used = Object.entries(MEANINGS[kind]).filter(([word]) => words.includes(word));
  return used.length > 0 && remark(used.map(([word, meaning]) => [badge(word), ` ${meaning}. `]));
}

export const statesOf = (run) =>
  [run.status, run.is_missing && "missing", run.is_baseline && "baseline", run.is_hidden && "hidden"].filter(Boolean);
export const runBadges = (run) => statesOf(run).map((state) => badge(state, "run"));
export const tagBadges = (tags) => tags.map((tag) => h("span", { className: "badge" }, tag));

export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value);
  const items = known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { className: "facts" }, items);
}

export const searchBox = (label, value, onSearch, placeholder = label) =>
  h("input", { type: "search", value, placeholder, ariaLabel: label, oninput: ({ target }) => onSearch(target.value) });

export const matches = (text, search) =>
  search.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));

// `none` is the text for choosing nothing. A chosen value that is not on offer is still shown.
export function choice(label, none, values, chosen, onChoose) {
  const offered = chosen && !values.includes(chosen) ? [chosen, ...values] : values;
  const option = (value, text) => h("option", { value, selected: value === chosen }, text);
  const options = [none && option("", none), offered.map((value) => option(value, value))];
  return h("select", { ariaLabel: label, title: chosen, onchange: ({ target }) => onChoose(target.value) }, options);
}

export function toggle(label, checked, onToggle) {
  const onchange = ({ target }) => onToggle(target.checked ? "1" : "");
  return h("label", {}, h("input", { type: "checkbox", ariaLabel: label, checked: Boolean(checked), onchange }), ` ${label}`);
}
