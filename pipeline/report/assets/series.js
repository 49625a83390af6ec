// Arithmetic on curves. A curve is a list of points, each with its `seq`, its `value` and its place on each axis.

const SMOOTHING_UNITS = 1000;
const MAX_BAND_POINTS = 500;
const FIELDS = ["seq", "value", "mean", "step", "epoch", "logged_epoch", "hours"];

export const isNumber = (value) => typeof value === "number";

// An answer holds one list for each field.
export const pointsOf = (lists) =>
  lists.value.map((_, index) => ({
    ...Object.fromEntries(FIELDS.map((field) => [field, lists[field]?.[index] ?? null])),
    isSelected: index === lists.selected,
  }));

// The points between two places on an axis, and the one on either side, so that the line reaches the edges.
export function within(points, axis, [low, high]) {
  const first = points.findIndex((point) => point[axis] >= low);
  const last = points.findLastIndex((point) => point[axis] <= high);
  return first < 0 || last < 0 ? [] : points.slice(Math.max(first - 1, 0), last + 2);
}

export const withFiner = (points, finer) => [
  ...points.filter(({ seq }) => seq < finer[0].seq),
  ...finer,
  ...points.filter(({ seq }) => seq > finer.at(-1).seq),
];

// Adds `smooth`, an exponential moving average without a bias to its start. A thinned curve keeps only extremes,
// so the means of its stretches are averaged instead. The weight is for one point, or for a thousandth of a longer
// curve, so that zooming does not change the line.
export function smoothed(points, weight, nPoints) {
  const unit = Math.max(1, nPoints / SMOOTHING_UNITS);
  let [sum, total, seq] = [0, 0, 0];
  return points.map((point) => {
    if (!isNumber(point.value)) return { ...point, smooth: null };
    const kept = weight ** ((point.seq - seq) / unit);
    sum = sum * kept + (1 - kept) * (isNumber(point.mean) ? point.mean : point.value);
    total = total * kept + (1 - kept);
    seq = point.seq;
    return { ...point, smooth: sum / total };
  });
}

// The field `to` where the field `from` equals x, on the straight line between two points. Null beyond the ends.
export function interpolate(points, from, to, x) {
  let [low, high] = [0, points.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (points[middle][from] < x) low = middle + 1;
    else high = middle;
  }
  const [before, after] = [points[low - 1], points[low]];
  if (after?.[from] === x) return after[to];
  if (![before?.[from], before?.[to], after?.[from], after?.[to]].every(isNumber)) return null;
  return before[to] + ((after[to] - before[to]) * (x - before[from])) / (after[from] - before[from]);
}

// The mean and the sample standard deviation of smoothed curves, only where all of them have a value, since a mean
// would jump where one stops.
export function band(curves, axis) {
  const sorted = curves.map((points) => points.toSorted((a, b) => a[axis] - b[axis]));
  const places = [...new Set(sorted.flat().map((point) => point[axis]))].sort((a, b) => a - b);
  const every = Math.ceil(places.length / MAX_BAND_POINTS);
  return places
    .filter((_, index) => index % every === 0 || index === places.length - 1)
    .map((x) => {
      const values = sorted.map((points) => interpolate(points, axis, "smooth", x));
      if (!values.every(isNumber)) return { [axis]: x, value: null };
      const mean = values.reduce((sum, value) => sum + value) / values.length;
      const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
      return { [axis]: x, value: mean, deviation: Math.sqrt(squares / (values.length - 1)) };
    });
}
