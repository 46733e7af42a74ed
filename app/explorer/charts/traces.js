// Colors and constructors for Plotly traces and shapes.

export const [TEAL, ORANGE, PURPLE, GREEN, ROSE] = ["#1f6f8b", "#d9730d", "#7a5cb8", "#3d8b4f", "#c2456b"];
export const PALETTE = [TEAL, ORANGE, PURPLE, GREEN, ROSE, "#8a6d3b", "#3f5fd0", "#4a5560"];
export const [GREY, MUTED_COLOR, TEXT_COLOR] = ["#8794a1", "#566573", "#1d2a35"];
export const COLOR_SCALE = [
  [0, "#f6fafb"],
  [0.5, "#6db3c7"],
  [1, "#0f3f52"],
];
export const PERCENT_AXIS = { tickformat: ".2~%", hoverformat: ".3~%" };
export const PROBABILITY_AXIS = { ...PERCENT_AXIS, range: [-0.04, 1.04] };

/** Return a line trace. `style` overrides Plotly's line attributes. */
export const makeLine = (name, x, y, color, style) => ({
  name,
  x,
  y,
  mode: "lines",
  line: { color, width: 2, ...style },
});

/** Return a scatter trace. `style` overrides Plotly's marker attributes. */
export const makeMarkers = (name, x, y, color, style) => ({
  name,
  x,
  y,
  mode: "markers",
  marker: { color, size: 6, ...style },
});

/** Return a filled area between `low` and `high`. `opacity` is two hexadecimal digits. */
export const makeBand = (name, x, low, high, color, opacity = "2e") => ({
  ...makeLine(name, [...x, ...x.toReversed()], [...high, ...low.toReversed()], color, { width: 0 }),
  fill: "toself",
  fillcolor: color + opacity,
  hoverinfo: "skip",
});

/** Return a band whose bounds are right-continuous step functions of `x`. */
export function makeStepBand(name, x, low, high, color) {
  const repeatSteps = (values) => values.flatMap((value) => [value, value]).slice(0, -1);
  return makeBand(
    name,
    x.flatMap((position) => [position, position]).slice(1),
    repeatSteps(low),
    repeatSteps(high),
    color,
  );
}

/** Return Plotly's error bars for `estimates` [{estimate, low, high}]. A null bound has no bar. */
export const makeErrorBars = (estimates, color) => ({
  array: estimates.map(({ estimate, high }) => (high ?? estimate) - estimate),
  arrayminus: estimates.map(({ estimate, low }) => estimate - (low ?? estimate)),
  color,
  thickness: 1.5,
  width: 3,
});

/** Return a heatmap trace of `z` over `x` and `y`. */
export const makeHeatmap = (x, y, z, overrides) => ({
  type: "heatmap",
  x,
  y,
  z,
  colorscale: COLOR_SCALE,
  ...overrides,
  colorbar: { thickness: 10, outlinewidth: 0, ...overrides?.colorbar },
});

/** Return a copy of `trace` without a legend entry. */
export const hideFromLegend = (trace) => ({ ...trace, showlegend: false });

/** Return a dotted, full-height layout shape at `x`. */
export const makeVerticalLine = (x, color = GREY) => ({
  type: "line",
  x0: x,
  x1: x,
  yref: "paper",
  y0: 0,
  y1: 1,
  line: { color, dash: "dot", width: 1.5 },
});
