// Lets the keyboard read a chart's points, and zoom around them.

const FAST = 20;
export const KEYS = "← → move along a line, ↑ ↓ change line, + and − zoom, 0 resets.";

// `zoomTo` takes a range on the x axis, or null for the whole.
export function readByKeyboard(plot, readout, zoomTo) {
  let [line, x] = [0, null];

  plot.addEventListener("focus", () => plot.matches(":focus-visible") && (readout.textContent = KEYS));
  plot.addEventListener("keydown", (event) => {
    const readable = (plot.data ?? []).filter(({ meta }) => meta.text?.length);
    const traces = readable.toSorted((a, b) => (a.meta.role === "abandoned") - (b.meta.role === "abandoned"));
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const scale = { "+": 0.25, "=": 0.25, "-": 4, 0: 0 }[event.key];
    if (scale !== undefined) {
      const [low, high] = plot.layout.xaxis.range;
      const centre = x ?? (low + high) / 2;
      return zoomTo(scale ? [low, high].map((edge) => centre + (edge - centre) * scale) : null);
    }
    const along = { ArrowLeft: -1, ArrowRight: 1, PageUp: -FAST, PageDown: FAST, Home: -Infinity, End: Infinity }[event.key];
    const across = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!(along || across) || !traces.length) return;
    event.preventDefault();
    line = (line + (across ?? 0) + traces.length) % traces.length;
    const trace = traces[line];
    const distances = trace.x.map((place) => Math.abs(place - x));
    const nearest = along > 0 ? distances.lastIndexOf(Math.min(...distances)) : distances.indexOf(Math.min(...distances));
    const from = x === null ? -1 : nearest;
    const index = Math.max(0, Math.min(trace.x.length - 1, from + (along ?? 0)));
    x = trace.x[index];
    readout.textContent = `${trace.meta.name}: ${trace.meta.text[index]}`;
    Plotly.Fx.hover(plot, [{ curveNumber: plot.data.indexOf(trace), pointNumber: index }], `x${trace.yaxis ?? "y"}`);
  });
}
