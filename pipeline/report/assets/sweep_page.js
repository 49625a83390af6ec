// Which parameters mattered in an experiment, and their best values.

import { breakable, card, caveat, choice, h, link, message, muted, remark, toolbar } from "report/elements.js";
import { ask, overview } from "report/source.js";
import { INTERVAL, VALUE, column, listing, numberColumn, proseColumn } from "report/tables.js";
import { better, caveatsOf, distinct, listed, valueText } from "report/text.js";
import { address, changePage, setting } from "report/view.js";

// A dot at the mean and a bar over its interval, on one scale for all rows. An arrow ends a bar that goes further.
function intervalColumn(effects) {
  const means = effects.map(({ mean_value }) => mean_value);
  const [least, most] = [Math.min(...means), Math.max(...means)];
  const margin = (most - least) / 4 || 1;
  const percent = (value) => Math.max(0, Math.min(100, (100 * (value - least + margin)) / (most - least + 2 * margin)));
  function show(_, { mean_value: mean, ci95_low: low, ci95_high: high }) {
    const [bar, dot] = [h("i"), h("b")];
    Object.assign(bar.style, { left: `${percent(low ?? mean)}%`, right: `${100 - percent(high ?? mean)}%` });
    bar.classList.toggle("goes-lower", (low ?? mean) < least - margin);
    bar.classList.toggle("goes-higher", (high ?? mean) > most + margin);
    dot.style.left = `${percent(mean)}%`;
    return h("div", { className: "interval" }, bar, dot);
  }
  return column("spread", "Mean and interval", { show, isAlways: true, className: "prose" });
}

async function sweepOf(effects) {
  const [{ experiment, board, direction }] = effects;
  const { entries } = await ask("boards", board);
  const caveats = distinct(entries.filter(({ run_id }) => overview.runs.get(run_id).experiment === experiment).flatMap(caveatsOf));
  const valueOf = (value) => value ?? "(not set)";
  const parameters = [...Map.groupBy(effects, ({ name }) => name).values()].map((rows) => ({
    ...rows[0],
    value: listed(rows.filter(({ is_best }) => is_best).map(({ value }) => valueOf(value))),
  }));
  const importance = (share) => (share === null ? muted("one run for each value") : [share.toFixed(2), " ", h("meter", { value: share })]);
  const name = proseColumn("name", "Parameter", { show: breakable, className: "prose name" });
  return [
    h("p", {}, h("b", {}, experiment), experiment ? ", by " : "By ", link(address("leaderboards", board), board), " ", muted(better(direction))),
    caveats.length > 0 && caveat(`Caveats of these runs' scores: ${listed(caveats, "; ")}.`),
    listing("What mattered", parameters, [
      name,
      numberColumn("importance", "Importance", { show: importance, isAlways: true }),
      column("value", "Best value", { className: "wrapped" }),
      proseColumn("moved_with", "Cannot be told apart from", { show: (names) => muted(listed(names ?? [])) }),
    ], { notes: remark("Importance is the share of the results' spread that a parameter explains beyond chance.") }),
    listing("Values", effects.map((row) => ({ ...row, spread: row.mean_value })), [
      name,
      column("value", "Value", { show: valueOf, className: "wrapped" }),
      numberColumn("n_runs", "Runs"),
      { ...VALUE, key: "mean_value", title: "Mean", show: (mean, row) => h(row.is_best ? "mark" : "span", {}, valueText(mean)) },
      ...INTERVAL,
      intervalColumn(effects),
    ]),
  ];
}

export async function sweepPage() {
  const { effects, problem } = await ask("sweeps");
  if (!effects?.length) return message("No sweep", problem ?? "No parameter varies among the ranked runs of an experiment.");
  const sweeps = Map.groupBy(effects, ({ experiment, board }) => `${experiment}, by ${board}`);
  const names = distinct(sweeps.keys());
  const size = (rows) => rows.reduce((sum, row) => sum + (row.name === rows[0].name ? row.n_runs : 0), 0);
  const largest = names.reduce((best, other) => (size(sweeps.get(other)) > size(sweeps.get(best)) ? other : best));
  const name = setting("sweep") || largest;
  return [
    card(toolbar(h("h1", {}, "Sweep"), choice("Sweep", "", names, name, (sweep) => changePage({ sweep })))),
    sweeps.has(name) ? await sweepOf(sweeps.get(name)) : message("No such sweep", `There is no sweep named “${name}”.`),
  ];
}
