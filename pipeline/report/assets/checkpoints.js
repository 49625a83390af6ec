// Shows a checkpoint: its name, a button that copies its whole path, and what to ship if it has no weights.

import { badge, button, h, muted, pathCode } from "report/elements.js";
import { overview } from "report/source.js";
import { positionText, valueText } from "report/text.js";

const COPIED_MS = 1500;

export function copyButton(path) {
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(path);
    } catch {
      return prompt("This browser lets no page copy. The path is:", path);
    }
    target.classList.add("done");
    setTimeout(() => target.classList.remove("done"), COPIED_MS);
  }
  return button("", copy, { className: "copy", ariaLabel: `Copy ${path}`, title: `Copy ${path}` });
}

export function checkpointName(path, runId) {
  const directory = `${overview.runs.get(runId).run_dir}/`;
  return path && [pathCode(path.startsWith(directory) ? path.slice(directory.length) : path), copyButton(path)];
}

export function scoreText({ metric, dataset, value, step, epoch }) {
  const score = `${metric} ${valueText(value)}${dataset ? ` on ${dataset}` : ""}`;
  return [score, positionText(step, epoch)].filter(Boolean).join(", ");
}

function whyNoWeights({ value, variant, has_checkpoints }) {
  if (value === null) return "";
  if (!has_checkpoints) return "None is known.";
  return variant ? "This score names no saved weights." : "No weights of this evaluation are on disk.";
}

// The cell of a board's entry.
export function weightsOf(entry) {
  const { run_id, checkpoint_path: path, checkpoint_status: status, selected } = entry;
  const isOther = selected?.checkpoint_path && selected.checkpoint_path !== path;
  const isShipped = isOther && (entry.is_primary || !path || status === "missing");
  const named = (path, status) => [checkpointName(path, run_id), status !== "on_disk" && badge(status, "checkpoint")];
  return [
    path ? named(path, status) : muted(whyNoWeights(entry)),
    isShipped &&
      h("div", {}, badge("ship"), " ", named(selected.checkpoint_path, selected.checkpoint_status), " ", muted(scoreText(selected))),
  ];
}
