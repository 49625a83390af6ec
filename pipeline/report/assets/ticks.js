// The runs that are ticked, and their colours.

import { button, h, link, runLink } from "report/elements.js";
import { overview } from "report/source.js";
import { proseColumn } from "report/tables.js";
import { address, change, setting, settingList } from "report/view.js";

// Each is far from all the others, and shows on a light and on a dark page.
export const PALETTE = [
  "#2563eb", "#ea580c", "#059669", "#a21cdf", "#db2777", "#06b6d4", "#a16207", "#7b8494", "#84cc16", "#eab308",
  "#f0a0c8", "#c62828", "#a78bfa", "#4d7c0f", "#f56bf0", "#2ee6a8", "#fb7f75", "#0f7f80", "#96508f", "#c2ad80",
];
const DASHES = ["solid", "dash", "dot"];
const INITIAL_RUNS = 6;
const MAX_TICKED = 60;

export const styleAt = (index) => ({
  colour: PALETTE[index % PALETTE.length],
  dash: DASHES[Math.floor(index / PALETTE.length) % DASHES.length],
});

addEventListener("viewchange", () => document.querySelectorAll(".tick").forEach((tick) => tick.paint()));

export class Ticks extends EventTarget {
  // Those of the last table that had any, for the Compare tab.
  static latest = [];

  // A run's slot gives its colour. An unticked run leaves its slot empty, so that the others keep theirs.
  constructor(runIds) {
    super();
    this.slots = settingList("run") ?? runIds.slice(0, INITIAL_RUNS);
    this.unknown = this.slots.filter((runId) => runId && !overview.runs.has(runId));
    Ticks.latest = this.slots;
  }

  get runIds() {
    return [...new Set(this.slots)].filter((runId) => overview.runs.has(runId));
  }

  // Seeds that are drawn as one mean have one colour.
  styleOf(runId) {
    const groupOf = (id) => (setting("bands") && overview.runs.get(id)?.run_group) || id;
    return styleAt(this.slots.findIndex((other) => groupOf(other) === groupOf(runId)));
  }

  set(runIds, isTicked) {
    const slots = this.slots.map((runId) => (!isTicked && runIds.includes(runId) ? "" : runId));
    for (const runId of isTicked ? runIds : []) {
      if (!slots.includes(runId)) slots[slots.includes("") ? slots.indexOf("") : slots.length] = runId;
    }
    while (slots.at(-1) === "") slots.pop();
    this.unknown = this.unknown.filter((runId) => slots.includes(runId));
    Ticks.latest = this.slots = slots;
    change({ run: slots.length ? slots : [""] });
    this.dispatchEvent(new Event("change"));
  }

  box(label, runIds) {
    const onchange = () => this.set(runIds, box.checked);
    const paint = () => {
      box.checked = runIds.every((runId) => this.slots.includes(runId));
      box.style.accentColor = box.checked ? this.styleOf(runIds[0]).colour : "";
    };
    const box = h("input", { type: "checkbox", className: "tick", ariaLabel: `Plot ${label}`, onchange, paint });
    paint();
    return box;
  }

  get column() {
    const show = (runId) => h("div", { className: "ticked" }, this.box(runId, [runId]), runLink(runId));
    return proseColumn("run_id", "Run", { show, className: "prose name" });
  }

  // The buttons above a table, whose rows `found` gives.
  tools = (found) => {
    const compare = link("", "Compare ticked");
    const point = () => (compare.href = compareAddress());
    this.addEventListener("change", point);
    point();
    const tickAll = () => this.set(found().slice(0, MAX_TICKED).map(({ run_id }) => run_id), true);
    const text = found().length > MAX_TICKED ? `Tick first ${MAX_TICKED}` : "Tick all";
    return [compare, button(text, tickAll), button("Untick all", () => this.set(this.slots, false))];
  };
}

export const compareAddress = (slots = Ticks.latest) => address("compare", "", slots.map((runId) => ["run", runId]));
