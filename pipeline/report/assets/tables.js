// A sortable, searchable table that draws one page of rows at a time.

const PAGE_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });

const column = (key, title, more) => ({ key, title, show: valueText, className: "", ...more });
const numberColumn = (key, title, more) => column(key, title, { className: "number", ...more });
const proseColumn = (key, title, more) => column(key, title, { className: "prose", ...more });

// Empty cells come last in either direction, as do NaN and infinity, which arrive as text.
function sortedRows(rows, { key, className }, sign) {
  const isNumeric = className.includes("number");
  const hasValue = (row) => (isNumeric ? typeof row[key] === "number" : row[key] !== null);
  const compare = isNumeric ? (a, b) => a - b : collator.compare;
  const sorted = rows.filter(hasValue).sort((a, b) => sign * compare(a[key], b[key]));
  return sorted.concat(rows.filter((row) => !hasValue(row)));
}

function listing(title, rows, allColumns, ...notes) {
  const columns = allColumns.filter(({ key }) => rows.some((row) => row[key] !== null && row[key] !== ""));
  const view = { rows, matches: () => true, limit: PAGE_ROWS };
  const body = h("tbody");
  const count = muted("");
  const more = h("button", { className: "more", onclick: () => draw({ limit: view.limit * 4 }) }, "Show more");

  function draw(changes) {
    Object.assign(view, changes);
    const found = view.rows.filter((row) => view.matches(columns.map(({ key }) => row[key] ?? "").join(" ")));
    const shown = found.slice(0, view.limit);
    const cells = (row) => columns.map(({ key, show, className }) => h("td", { className }, show(row[key], row)));
    body.replaceChildren(...shown.map((row) => h("tr", {}, cells(row))));
    count.textContent = shown.length < rows.length ? `${shown.length} of ${counted(rows.length, "row")}` : "";
    more.hidden = shown.length === found.length;
  }

  function sortBy(index) {
    const isAscending = headings[index].ariaSort !== "ascending";
    for (const heading of headings) heading.ariaSort = null;
    headings[index].ariaSort = isAscending ? "ascending" : "descending";
    draw({ rows: sortedRows(rows, columns[index], isAscending ? 1 : -1) });
  }

  const headings = columns.map(({ title, className }, index) =>
    h("th", { className }, h("button", { onclick: () => sortBy(index) }, title)),
  );
  draw({});
  const search = searchBox("Search", (matches) => draw({ matches, limit: PAGE_ROWS }));
  const table = h("table", { ariaLabel: title }, h("thead", {}, h("tr", {}, headings)), body);
  return card(
    toolbar(h("h2", {}, title), count, rows.length > 1 && search),
    notes,
    rows.length ? h("div", { className: "scroller" }, table) : h("p", {}, muted("None.")),
    more,
  );
}
