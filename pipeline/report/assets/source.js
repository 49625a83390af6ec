// Gets the answers to the page's questions: from the server, or from those that a mailed file holds.

import { listed } from "report/text.js";

const stored = JSON.parse(document.getElementById("answers").textContent);
export const isLive = stored === null;
export const ONLY_LIVE = "`epochal report --serve` has it";
const KEYS_PER_REQUEST = 100;
let version, cache;

// What every page needs: the runs by id, and the boards.
export const overview = { runs: new Map(), boards: [] };

export class Outdated extends Error {}

async function request(path) {
  const response = await fetch(path).catch(() => {
    throw new Error("The server does not answer. Start `epochal report --serve` again.");
  });
  if (!response.ok) throw new (response.status === 409 ? Outdated : Error)(await response.text());
  return response;
}

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

// One promise for each key, of its answer or of undefined.
function lookUp(question, keys) {
  if (!isLive) return keys.map(async (key) => own(stored[question], key) && unpack(stored[question][key]));
  const promises = [];
  for (let start = 0; start < keys.length; start += KEYS_PER_REQUEST) {
    const batch = keys.slice(start, start + KEYS_PER_REQUEST);
    const query = new URLSearchParams([["version", version], ...batch.map((key) => ["key", key])]);
    const answers = request(`answers/${question}?${query}`).then((response) => response.json());
    promises.push(...batch.map(async (key) => own(await answers, key)));
  }
  return promises;
}

// For answers that will not be wanted again, such as those to a zoom.
export const askOnce = (question, keys) => Promise.all(lookUp(question, keys));

export function askEach(question, keys) {
  const known = (cache[question] ??= new Map());
  const missing = [...new Set(keys)].filter((key) => !known.has(key));
  lookUp(question, missing).forEach((promise, index) => {
    known.set(missing[index], promise);
    promise.catch(() => known.delete(missing[index]));
  });
  return Promise.all(keys.map((key) => known.get(key)));
}

export const ask = async (question, key = "") => (await askEach(question, [key]))[0];

const currentVersion = async () => (isLive ? (await request("version")).text() : "");
export const isOutdated = async () => version !== (await currentVersion());

export async function loadOverview() {
  [version, cache] = [await currentVersion(), {}];
  const { runs, ...rest } = await ask("overview");
  const held = isLive ? null : new Set(await ask("mailed_runs"));
  const entryOf = (run) => [run.run_id, { tags: [], isLeftOut: held?.has(run.run_id) === false, ...run }];
  Object.assign(overview, rest, { runs: new Map(runs.map(entryOf)) });
}

// Says which of the runs this file only lists and ranks.
export function leftOutText(runIds) {
  const names = runIds.filter((runId) => overview.runs.get(runId).isLeftOut);
  return names.length > 0 && `To stay small, this file leaves out the curves and details of ${listed(names)}; \`epochal report --serve\` has them.`;
}

// Each parameter's name, with its value for each run that has it.
export async function parameters() {
  const runIds = [...overview.runs.keys()];
  const byName = new Map();
  for (const { name, value, runs } of await ask("params")) {
    if (!byName.has(name)) byName.set(name, new Map());
    for (const place of runs) byName.get(name).set(runIds[place], value);
  }
  return byName;
}
