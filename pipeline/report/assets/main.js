// Shows the page that the address asks for, and shows it again when the warehouse changes.

import { boardPage } from "report/board_page.js";
import { discardCharts } from "report/chart.js";
import { comparePage } from "report/compare_page.js";
import { fill, h, message } from "report/elements.js";
import { findingsPage, rejectedPage } from "report/findings_page.js";
import { firstLoad } from "report/head_start.js";
import { runPage } from "report/run_page.js";
import { runsPage } from "report/runs_page.js";
import { Outdated, ask, isLive, isOutdated, loadOverview, overview } from "report/source.js";
import { sweepPage } from "report/sweep_page.js";
import { tablePage } from "report/table_page.js";
import { valueText } from "report/text.js";
import { compareAddress } from "report/ticks.js";
import { readAddress } from "report/view.js";

const POLL_MS = 2000;
// A run's status depends on the clock, and so changes with no refresh.
const MAX_AGE_MS = 300_000;
const PAGES = new Map([
  ["leaderboards", { title: "Leaderboards", build: boardPage, count: () => overview.boards.length }],
  ["runs", { title: "Runs", build: runsPage, count: () => overview.runs.size }],
  ["run", { title: "Run", build: runPage, tab: "runs" }],
  ["compare", { title: "Compare", build: comparePage }],
  ["table", { title: "Table", build: tablePage }],
  ["sweep", { title: "Sweeps", build: sweepPage }],
  ["findings", { title: "Findings", build: findingsPage, count: () => counts.findings }],
  ["rejected", { title: "Rejected", build: rejectedPage, count: () => counts.rejected }],
]);
const status = document.getElementById("made");
const tabs = new Map([...PAGES].filter(([, { tab }]) => !tab).map(([key]) => [key, h("a", { href: `#${key}` })]));
let latest, shownKey, loading;
let loadedAt = 0;
let counts = {};

// A tab leads back to the view that it was left in.
function updateTabs() {
  for (const [key, tab] of tabs) {
    const { title, count } = PAGES.get(key);
    fill(tab, title, count?.() >= 0 && h("span", {}, valueText(count())));
    tab.ariaCurrent = key === (PAGES.get(shownKey)?.tab ?? shownKey);
    if (key === shownKey) tab.href = location.hash || `#${key}`;
    else if (key === "compare") tab.href = compareAddress();
  }
}

async function build() {
  await loading;
  const asked = readAddress();
  const key = asked && (asked.page || (overview.boards.length ? "leaderboards" : "runs"));
  const page = PAGES.get(key);
  if (!page) return { title: "No such page", content: message("No such page", "This link is damaged or was cut short. Choose a page above.") };
  shownKey = key;
  const content = await page.build(asked.name);
  return { key, content, title: readAddress()?.name || page.title };
}

// The function that is returned gives the focus, and a search box its caret, to the same control in a new page.
function rememberFocus() {
  const { tagName, ariaLabel, textContent, selectionStart, selectionEnd } = document.activeElement;
  const isSame = (element) => (ariaLabel ? element.ariaLabel === ariaLabel : element.textContent === textContent);
  const peers = () => [...document.querySelectorAll(`main ${tagName}`)].filter(isSame);
  const index = peers().indexOf(document.activeElement);
  return () => {
    peers()[index]?.focus({ preventScroll: true });
    if (index >= 0 && typeof selectionStart === "number") peers()[index]?.setSelectionRange(selectionStart, selectionEnd);
  };
}

async function show({ isInPlace = false } = {}) {
  const request = (latest = Symbol());
  const old = document.querySelector("main");
  const top = isInPlace ? null : (history.state?.top ?? 0);
  old.ariaBusy = true;
  const { key, title, content } = await build().catch((error) => {
    loadedAt = 0;
    return error instanceof Outdated ? {} : { title: "Not available", content: message("Not available", error.message) };
  });
  if (request !== latest || !content) return;
  const main = h("main", {}, content);
  const drawCharts = () => Promise.all([...main.querySelectorAll("section, aside")].map((part) => part.onShown?.()));
  // The charts must have their room before a place on the page can be found again.
  if (isInPlace || top) await drawCharts();
  if (request !== latest) return;
  const [restoreFocus, position] = [rememberFocus(), top ?? scrollY];
  discardCharts(old);
  old.replaceWith(main);
  document.title = `${title} · Epochal`;
  shownKey = key;
  updateTabs();
  drawCharts();
  scrollTo(0, position);
  restoreFocus();
}

async function reload(load = loadOverview()) {
  loading = load.then(() => (loadedAt = Date.now()));
  await show({ isInPlace: Boolean(latest) });
  // Counting the findings works them all out, so the page does not wait for it.
  if (loadedAt) counts = await ask("counts").catch(() => counts);
  updateTabs();
}

// A page that is rebuilt would lose an open menu or a drag.
const isInUse = () => document.querySelector("main :active") || (CSS.supports("selector(:open)") && document.querySelector("select:open"));

async function watch() {
  try {
    const isStale = (await isOutdated()) || Date.now() - loadedAt > MAX_AGE_MS;
    if (isStale && !isInUse()) await reload();
    status.textContent = loadedAt ? `Live, as of ${overview.made_at} UTC` : "";
  } catch {
    loadedAt &&= 1;
    status.textContent = "Not live: the server does not answer";
  }
  setTimeout(watch, POLL_MS);
}

history.scrollRestoration = "manual";
fill(document.querySelector("header nav"), [...tabs.values()]);
document.getElementById("skip").onclick = () =>
  (document.querySelector("main tbody :is(a, input)") ?? document.querySelector("main th button"))?.focus();
addEventListener("click", ({ target }) => target.closest("a[href]") && history.replaceState({ top: scrollY }, ""));
addEventListener("hashchange", () => show());
addEventListener("rebuild", () => show({ isInPlace: true }));
addEventListener("viewchange", updateTabs);
matchMedia("(prefers-color-scheme: dark)").onchange = () => show({ isInPlace: true });
await reload(firstLoad);
if (isLive) watch();
else {
  const held = [...overview.runs.values()].filter((run) => !run.isLeftOut).length;
  status.textContent = `Report of ${overview.made_at} UTC${held < overview.runs.size ? `, with curves of ${valueText(held)} runs` : ""}`;
}
