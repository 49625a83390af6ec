// A sortable, searchable table that draws one page of rows at a time.

import { breakable, button, card, fill, h, matches, muted, remark, searchBox, toolbar } from "report/elements.js";
import { counted, valueText } from "report/text.js";
import { change, setting } from "report/view.js";

const PAGE_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });

// A column may have an `order`, which gives the number that a value sorts by, and `isAlways`, to show when empty.
export const column = (key, title, more) => ({ key, title, show: valueText, className: "", ...more });
export const numberColumn = (key, title, more) =>
  column(key, title, { className: "number", order: (value) => value, ...more });
export const proseColumn = (key, title, more) => column(key, title, { className: "prose", ...more });

export const RANK = numberColumn("rank", "Rank");
export const VALUE = numberColumn("value", "Value", { className: "number strong" });
export const POSITION = [numberColumn("step", "Step"), numberColumn("epoch", "Epoch")];
export const INTERVAL = [numberColumn("ci95_low", "95% from"), numberColumn("ci95_high", "95% to")];
export const CAVEAT = proseColumn("caveat", "Caveat", { className: "prose muted" });

// Empty cells come last in either direction, as do NaN and infinity, which arrive as text.
function sortedRows(rows, { key, order }, sign) {
  const hasValue = (row) => (order ? typeof order(row[key]) === "number" : row[key] !== null);
  const compare = order ? (a, b) => order(a) - order(b) : collator.compare;
  const sorted = rows.filter(hasValue).sort((a, b) => sign * compare(a[key], b[key]));
  return sorted.concat(rows.filter((row) => !hasValue(row)));
}

// `tools` makes more controls, given a function that returns the rows that the search finds. `below` gives the text
// for a line under a row, where a column would leave it too little room.
export function listing(title, rows, allColumns, { notes, tools, above, below, empty = "None.", pageRows = PAGE_ROWS } = {}) {
  const columns = allColumns.filter(({ key, isAlways }) => isAlways || rows.some((row) => String(row[key] ?? "")));
  const [SEARCH, SORT, LIMIT] = ["search", "sort", "rows"].map((name) => `${title.toLowerCase()}.${name}`);
  const limit = () => Number(setting(LIMIT)) || pageRows;
  const body = h("tbody");
  const count = Object.assign(muted(), { role: "status" });
  const more = button("Show more", () => draw({ [LIMIT]: limit() * 4 }));

  const cells = (row) =>
    columns.map(({ key, title, show, className }) => {
      const cell = h("td", { className }, show(row[key], row));
      cell.dataset.title = title;
      return cell;
    });

  const lineBelow = (text) =>
    text && h("tr", { className: "below" }, h("td", { className: "number" }), h("td", { className: "prose muted bare", colSpan: columns.length - 1 }, text));

  // A row is found by what it shows, such as 41,679, and by what it holds, such as 41679.
  const texts = new Map();
  function textOf(row) {
    if (!texts.has(row)) {
      const held = columns.map(({ key }) => (typeof row[key] === "object" ? "" : row[key]));
      texts.set(row, [...cells(row).map((cell) => cell.textContent), ...held, below?.(row)].join(" "));
    }
    return texts.get(row);
  }

  function found() {
    const kept = setting(SEARCH) ? rows.filter((row) => matches(textOf(row), setting(SEARCH))) : rows;
    const sorted = columns.find(({ key }) => directionOf(key));
    return sorted ? sortedRows(kept, sorted, directionOf(sorted.key) === "ascending" ? 1 : -1) : kept;
  }

  const directionOf = (key) => (setting(SORT) === key ? "ascending" : setting(SORT) === `-${key}` ? "descending" : null);

  function draw(changes) {
    if (changes) change(changes);
    const kept = found();
    const shown = kept.slice(0, limit());
    fill(body, shown.map((row) => [h("tr", {}, cells(row)), lineBelow(below?.(row))]));
    columns.forEach(({ key }, index) => (headings[index].ariaSort = directionOf(key)));
    more.hidden = shown.length === kept.length;
    const total = counted(rows.length, "row");
    const parts = [setting(SEARCH) ? `${valueText(kept.length)} of ${total} found` : rows.length > 1 && total];
    count.textContent = [...parts, !more.hidden && `${valueText(shown.length)} shown`].filter(Boolean).join(", ");
  }

  const headings = columns.map(({ key, title, className }) => {
    const onclick = () => draw({ [SORT]: setting(SORT) === key ? `-${key}` : key });
    return h("th", { className, scope: "col" }, h("button", { onclick }, breakable(title)));
  });
  draw();
  const onSearch = (text) => draw({ [SEARCH]: text, [LIMIT]: "" });
  const search = (rows.length > 1 || setting(SEARCH)) && searchBox(`Search ${title}`, setting(SEARCH), onSearch, "Search");
  const table = h("table", { ariaLabel: title }, h("thead", {}, h("tr", {}, headings)), body);
  const onscroll = ({ target }) => target.classList.toggle("scrolled", target.scrollLeft > 0);
  return card(
    toolbar(h("h2", {}, title, " ", count), tools?.(found), search),
    above,
    rows.length ? h("div", { className: "scroller", onscroll }, table) : remark(empty),
    more,
    notes,
  );
}
