// A board's groups of seeds, with their members and what those share.

import { code, fill, h, remark, runLink } from "report/elements.js";
import { parameters } from "report/source.js";
import { CAVEAT, INTERVAL, RANK, VALUE, listing, numberColumn, proseColumn } from "report/tables.js";
import { counted, distinct } from "report/text.js";
import { change, settingList } from "report/view.js";

async function description(runIds) {
  const [shared, differing] = [[], []];
  for (const [name, values] of await parameters()) {
    const own = distinct(runIds.map((runId) => values.get(runId)));
    if (own.length > 1) differing.push(name);
    else if (own[0] !== undefined) shared.push(h("li", {}, code(`${name} = ${own[0]}`)));
  }
  return [
    h("ul", {}, runIds.map((runId) => h("li", {}, runLink(runId)))),
    differing.length > 0 && remark(`They differ in ${differing.join(", ")}.`),
    remark(shared.length ? `They share ${counted(shared.length, "parameter")}:` : "No shared parameter is known."),
    h("ul", { className: "shared" }, shared),
  ];
}

function members({ run_group: name, run_ids: runIds }) {
  const opened = () => settingList("group") ?? [];
  const body = h("div");
  async function ontoggle({ target }) {
    if (!target.isConnected) return;
    change({ group: [...opened().filter((other) => other !== name), ...(target.open ? [name] : [])] });
    if (target.open) fill(body, await description(runIds).catch((error) => error.message));
  }
  const summary = h("summary", {}, name);
  return h("details", { open: opened().includes(name), ontoggle }, summary, body);
}

export function groupsListing(groups, ticks) {
  const show = (name, group) => h("div", { className: "ticked" }, ticks.box(`group ${name}`, group.run_ids), members(group));
  return listing("Groups of seeds", groups, [
    RANK,
    proseColumn("run_group", "Group", { show, className: "prose name" }),
    { ...VALUE, key: "mean_value", title: "Mean" },
    numberColumn("stddev_value", "Std. dev."),
    ...INTERVAL,
    numberColumn("n_runs", "Runs"),
    CAVEAT,
  ]);
}
