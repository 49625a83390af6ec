// The ticked runs side by side: their results, the paired tests between them, and the parameters that differ.

import { overlay } from "report/curves.js";
import { badge, button, card, caveat, choice, h, link, muted, remark, runLink, toolbar } from "report/elements.js";
import { ONLY_LIVE, askEach, leftOutText, overview, parameters } from "report/source.js";
import { CAVEAT, INTERVAL, VALUE, column, listing, numberColumn, proseColumn } from "report/tables.js";
import { caveatsOf, distinct, listed, shortNames, signed, valueText } from "report/text.js";
import { Ticks } from "report/ticks.js";
import { address, changePage, setting } from "report/view.js";

// A row holds each run's cell under the run's place.
const runColumns = (runIds, more) => shortNames(runIds).map((name, index) => column(String(index), name, { isAlways: true, ...more }));

// A caveat that holds for some of the entries names those.
function caveatsText(entries, nameOf) {
  const byOwners = Map.groupBy(distinct(entries.flatMap(caveatsOf)), (text) => {
    const own = entries.filter((entry) => caveatsOf(entry).includes(text));
    return own.length < entries.length ? `${listed(own.map(nameOf))}: ` : "";
  });
  return [...byOwners].map(([owners, texts]) => `${owners}${texts.join("; ")}.`).join("\n");
}

async function results(runIds) {
  const short = shortNames(runIds);
  const scores = (await askEach("scores", runIds)).flatMap((own) => own ?? []);
  const rows = [...Map.groupBy(scores, ({ board }) => board)].map(([board, entries]) => {
    const best = Math.min(...entries.map(({ rank }) => rank ?? Infinity));
    const cells = entries.map((entry) => [runIds.indexOf(entry.run_id), { ...entry, isBest: entries.length > 1 && entry.rank === best }]);
    const caveat = caveatsText(entries, ({ run_id }) => short[runIds.indexOf(run_id)]);
    return { board, count: entries.length, caveat, ...Object.fromEntries(cells) };
  });
  const show = (entry) => entry && h(entry.isBest ? "mark" : "span", {}, valueText(entry.value) || "unranked");
  const columns = [
    proseColumn("board", "Board", { show: (board) => link(address("leaderboards", board), board), className: "prose name" }),
    ...runColumns(runIds, { show, className: "number", order: (entry) => entry?.value }),
    CAVEAT,
  ];
  return listing("Results", rows.sort((a, b) => b.count - a.count), columns, { pageRows: 15 });
}

async function pairedDifferences(runIds) {
  const decodings = await askEach("decodings", runIds);
  const decoded = runIds.filter((_, index) => decodings[index]?.some((row) => row.references_digest));
  if (decoded.length < 2) return null;
  const baseline = decoded.find((runId) => overview.runs.get(runId).is_baseline);
  const reference = decoded.includes(setting("against")) ? setting("against") : (baseline ?? decoded[0]);
  const others = decoded.filter((runId) => runId !== reference);
  const answers = await askEach("pairs", others.map((runId) => JSON.stringify([runId, reference])));
  const absent = others.filter((_, index) => !answers[index]);
  const verdict = (isSignificant, { difference, caveat }) =>
    isSignificant ? badge(difference < 0 ? "better" : "worse") : muted(caveat ? "cannot tell" : "within noise");
  const decoding = (_, row) =>
    `${row.metric}${row.dataset && ` on ${row.dataset}`} [${row.variant}]${row.variant === row.other_variant ? "" : ` against [${row.other_variant}]`}`;
  const columns = [
    proseColumn("run_id", "Run", { show: runLink, className: "prose name" }),
    proseColumn("variant", "Decoding", { show: decoding, isAlways: true }),
    { ...VALUE, key: "difference", title: "Difference", show: signed },
    ...INTERVAL,
    numberColumn("p_value", "p"),
    column("is_significant", "Verdict", { show: verdict }),
    numberColumn("n_utterances", "Utterances"),
    CAVEAT,
  ];
  return listing("Paired differences", answers.flatMap((tests) => tests ?? []), columns, {
    tools: () => h("label", {}, "Against ", choice("Against", "", decoded, reference, (against) => changePage({ against }))),
    above: absent.length > 0 && caveat(`This file has no test of ${listed(absent)} against that run; ${ONLY_LIVE}.`),
    notes: remark([
      "Each run's error rate less that of ",
      runLink(reference),
      ", on the utterances that both share. No p-value is corrected for the number of tests.",
    ]),
    empty: absent.length ? "" : "These decodings share no utterances.",
  });
}

// As in `epochal compare`, a run of which no parameter is known differs from none. Those that every run sets come first.
async function differingParameters(runIds) {
  const byName = [...(await parameters())];
  const known = runIds.filter((runId) => byName.some(([, values]) => values.has(runId)));
  const isEverywhere = ([, values]) => known.every((runId) => values.has(runId));
  const rows = byName
    .filter(([, values]) => distinct(known.map((runId) => values.get(runId))).length > 1)
    .sort((a, b) => isEverywhere(b) - isEverywhere(a))
    .map(([name, values]) => ({ name, ...known.map((runId) => values.get(runId) ?? null) }));
  const columns = [
    proseColumn("name", "Parameter", { className: "prose name" }),
    ...runColumns(known, { className: "wrapped", show: (value) => value ?? muted("not set") }),
  ];
  const unknown = runIds.filter((runId) => !known.includes(runId));
  const notes = unknown.length > 0 && remark(`No parameter is known of ${known.length ? listed(unknown) : "these runs"}.`);
  return listing("Parameters that differ", rows, columns, { notes, empty: known.length < 2 ? "Nothing to compare." : "None." });
}

export async function comparePage() {
  const ticks = new Ticks([]);
  const { runIds } = ticks;
  const set = (runId, isTicked) => (ticks.set([runId], isTicked), changePage({}));
  const chip = (runId) => {
    const removal = button("×", () => set(runId, false), { ariaLabel: `Remove ${runId}`, className: "remove" });
    const item = h("li", { className: "tick" }, runLink(runId), removal);
    item.paint = () => (item.style.borderColor = ticks.styleOf(runId).colour);
    item.paint();
    return item;
  };
  const others = [...overview.runs.keys()].filter((runId) => !runIds.includes(runId));
  const leftOut = leftOutText(runIds);
  const heading = card(
    toolbar(h("h1", {}, "Compare"), choice("Add a run", "Add a run…", others, "", (runId) => set(runId, true))),
    h("ul", { className: "chips" }, runIds.map(chip)),
    ticks.unknown.length > 0 && caveat(`The link names runs that are not here: ${listed(ticks.unknown)}.`),
    leftOut && caveat(leftOut),
    runIds.length < 2 && remark("Add two runs or more here, or tick them on a leaderboard or in the list of runs."),
  );
  if (runIds.length < 2) return heading;
  const held = runIds.filter((runId) => !overview.runs.get(runId).isLeftOut);
  const tables = await Promise.all([held.length > 0 && results(held), pairedDifferences(held), differingParameters(runIds)]);
  return [heading, tables, overlay(ticks, null)];
}
