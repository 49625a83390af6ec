// Fetches the points of a chart's lines, puts them on one axis, and gets finer ones for a zoom.

import { interpolate, isNumber, pointsOf, smoothed, within, withFiner } from "report/series.js";
import { ONLY_LIVE, askEach, askOnce, isLive } from "report/source.js";
import { distinct, listed } from "report/text.js";

const AXES = { step: "Step", epoch: "Epochs trained", hours: "Hours since the start", seq: "Record" };
const MAX_REFINEMENTS = 3;

// One coarse step of a very long curve may hold more points than one answer does, hence the rounds.
async function refine(lines, axis, range, shift) {
  for (let round = 0; round < MAX_REFINEMENTS; round++) {
    const wanted = lines.flatMap((line) => {
      const part = within(line.points, axis, range);
      const length = part.at(-1)?.seq - part[0]?.seq + 1;
      if (!(length > part.length && length < (line.length ?? line.curve.n_points) * (round ? 0.5 : 1))) return [];
      line.length = length;
      return { line, key: `${line.curve.curve_id}:${part[0].seq}:${part.at(-1).seq}` };
    });
    const answers = await askOnce("points", wanted.map(({ key }) => key));
    wanted.forEach(({ line }, index) => (line.points = withFiner(line.points, placed(answers[index], axis, shift))));
  }
}

const placed = (answer, axis, shift) =>
  pointsOf(answer).filter((point) => isNumber(point[axis])).map((point) => ({ ...point, [axis]: point[axis] + shift }));

// Restarts and abandoned points have only a whole epoch, so the step places them among the points that count.
function onEpochAxis(mark, { points, curve }, shift, share) {
  const byStep = isNumber(mark.step) ? interpolate(points, "step", "epoch", mark.step) : null;
  const byEpoch = isNumber(mark.logged_epoch) ? mark.logged_epoch - curve.first_epoch + share + shift : null;
  return { ...mark, epoch: byStep ?? byEpoch };
}

// Each line asked for has a `name`, a `curve` and its run's `restarts`. Unless some have the wanted axis,
// it is the one on which most of their points lie.
export async function loadLines(asked, { axis: wanted, zoom, smoothing }) {
  const answers = await askEach("points", asked.map(({ curve }) => String(curve.curve_id)));
  const all = asked.map((line, index) => ({ ...line, answer: answers[index] }));
  const held = all.filter(({ answer }) => answer);
  const placedShare = ({ answer }, name) => (answer[name] ?? []).filter(isNumber).length / answer.value.length;
  // Rounded, so that a stray point does not change the axis.
  const count = (name) => held.reduce((sum, line) => sum + Math.ceil(4 * placedShare(line, name)), 0);
  const commonest = ["step", "epoch", "hours"].reduce((best, name) => (count(name) > count(best) ? name : best));
  const axis = [wanted, commonest].find(count) ?? "seq";
  const lines = held.filter(({ answer }) => answer[axis]);

  // Epochs have their logs' own numbers, unless the runs number them differently.
  const firstEpochs = distinct(lines.map(({ curve }) => curve.first_epoch));
  const isAsLogged = axis === "epoch" && firstEpochs.length === 1;
  const shift = isAsLogged ? (firstEpochs[0] ?? 1) - 1 : 0;
  const range = zoom?.axis === axis ? zoom.range : null;
  for (const line of lines) line.points = placed(line.answer, axis, shift);
  if (range && isLive) await refine(lines, axis, range, shift);

  for (const line of lines) {
    const onAxis = (marks, share) =>
      marks.map((mark) => onEpochAxis(mark, line, shift, share)).filter((mark) => isNumber(mark[axis]));
    const visible = (points) => (range ? within(points, axis, range) : points);
    line.restarts = onAxis(line.restarts, 0);
    line.abandoned = (line.answer.abandoned ?? []).map((stretch) => visible(onAxis(pointsOf(stretch), 1)));
    line.points = visible(smoothed(line.points, smoothing, line.curve.n_points));
  }
  const names = (some, but) => listed(some.filter((line) => !but.includes(line)).map(({ name }) => name));
  const whole = lines.filter((line) => placedShare(line, axis) === 1);
  const notes = [
    held.length < all.length && `Left out of this file: ${names(all, held)}. ${ONLY_LIVE}.`,
    wanted && held.length > 0 && axis !== wanted && `${AXES[wanted]}: not in these logs.`,
    lines.length < held.length && `Not logged on this axis: ${names(held, lines)}.`,
    whole.length < lines.length && `Only partly logged on this axis: ${names(lines, whole)}.`,
  ];
  return { lines, axis, range, notes, axisTitle: isAsLogged ? "Epoch, marked at its end" : AXES[axis] };
}

export const isAxis = (name) => Object.hasOwn(AXES, name);
