// A leaderboard, beside the list of all boards.

import { weightsOf } from "report/checkpoints.js";
import { overlay } from "report/curves.js";
import { caveat, fill, glossary, h, matches, message, muted, remark, searchBox } from "report/elements.js";
import { filtered } from "report/filters.js";
import { groupsListing } from "report/groups.js";
import { ask, overview } from "report/source.js";
import { POSITION, RANK, VALUE, listing, numberColumn, proseColumn } from "report/tables.js";
import { better, caveatsOf, counted } from "report/text.js";
import { Ticks } from "report/ticks.js";
import { address, change, rename, setting } from "report/view.js";

async function boardSection(name) {
  const { entries, groups } = await ask("boards", name);
  const [first] = entries;
  // What holds for the whole board is said once, above it.
  const shared = caveatsOf(first).filter((text) => entries.every((entry) => caveatsOf(entry).includes(text)));
  const withOwnCaveat = (row) => ({ ...row, caveat: caveatsOf(row).filter((text) => !shared.includes(text)).join("; ") });
  const { rows, controls } = await filtered(entries.map(withOwnCaveat));
  const kept = new Set(rows.map(({ run_id }) => run_id));
  const ticks = new Ticks([...kept]);
  const isAlways = entries.some(({ has_checkpoints }) => has_checkpoints);
  const columns = [
    RANK,
    ticks.column,
    { ...VALUE, title: first.split === "valid" && !first.variant ? "Best" : "Value" },
    numberColumn("last_value", "Last"),
    numberColumn("gap_to_best", "Gap"),
    ...POSITION,
    proseColumn("checkpoint_path", "Checkpoint", { show: (_, entry) => weightsOf(entry), isAlways, className: "prose path" }),
  ];
  const statuses = rows.flatMap((row) => [row.checkpoint_status, row.selected?.checkpoint_path && row.selected.checkpoint_status]);
  const notes = isAlways ? glossary("checkpoint", statuses) : remark("No checkpoint of these runs is known.");
  const below = (row) => row.caveat && `Caveat: ${row.caveat}.`;
  const keptGroups = groups.filter(({ run_ids }) => run_ids.some((runId) => kept.has(runId)));
  return [
    h("h1", {}, name, " ", muted(better(first.direction))),
    shared.length > 0 && caveat(`Caveat: ${shared.join("; ")}.`),
    overlay(ticks, first),
    listing("Ranking", rows, columns, { tools: ticks.tools, above: controls, below, notes, empty: "No run passes the filters." }),
    groups.some(({ n_runs }) => n_runs > 1) && groupsListing(keptGroups.map(withOwnCaveat), ticks),
  ];
}

// The list is one stop for Tab, and the arrows move within it.
function sidebar(chosen) {
  const onkeydown = (event) => {
    const next = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (next) event.preventDefault(), event.target[next]?.focus();
  };
  const list = h("nav", { ariaLabel: "Boards", onkeydown });
  function draw() {
    const search = setting("boards");
    const found = overview.boards.filter(({ board }) => matches(board, search));
    const stop = found.find(({ board }) => board === chosen) ?? found[0];
    const links = found.map((entry) => {
      const href = address("leaderboards", entry.board, search ? { boards: search } : {});
      const properties = { href, ariaCurrent: entry.board === chosen, tabIndex: entry === stop ? 0 : -1 };
      return h("a", properties, entry.board, " ", muted(counted(entry.n_runs, "run")));
    });
    fill(list, links.length ? links : muted("No board matches."));
  }
  draw();
  const onShown = () => (list.scrollTop = (list.querySelector("[aria-current=true]")?.offsetTop ?? 0) - list.clientHeight * 0.4);
  const search = searchBox("Find a board", setting("boards"), (boards) => (change({ boards }), draw()));
  return h("aside", { onShown }, search, list);
}

export async function boardPage(asked) {
  if (!overview.boards.length) return message("No leaderboard", "No run has a validation or test score to rank.");
  const name = asked || overview.boards[0].board;
  // Another board may come first after a refresh, or for whoever gets the link.
  if (!asked) rename("leaderboards", name);
  const section = overview.boards.some(({ board }) => board === name)
    ? await boardSection(name)
    : message("No such board", `There is no board named “${name}”. If the link was not cut short, choose one from the list.`);
  return h("div", { className: "with-sidebar" }, sidebar(name), h("div", { className: "stack" }, section));
}
