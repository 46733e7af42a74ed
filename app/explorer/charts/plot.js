// Chart layout. Plotly parses tags and entities in labels, so every label that can contain user text is escaped here.

import { MUTED_COLOR, TEXT_COLOR } from "./traces.js";

const AXIS = {
  gridcolor: "#edf0f3",
  linecolor: "#c5ced6",
  showline: true,
  ticks: "",
  ticklabelstandoff: 4,
  tickfont: { color: MUTED_COLOR },
  zeroline: false,
  exponentformat: "power",
  minexponent: 6,
  separatethousands: true,
};
// Plotly's mode bar would offer to upload the chart to Plotly's cloud service.
const CONFIG = { responsive: true, displayModeBar: false, showSendToCloud: false, showTips: false };
// In pixels. A narrower chart has smaller text.
const NARROW_WIDTH = 420;
const [IMAGE_WIDTH, IMAGE_HEIGHT, PNG_SCALE] = [900, 500, 2];

// Control characters are replaced, because a saved SVG file cannot contain them.
const escapeLabel = (text = "") =>
  text.replace(/\p{Cc}/gu, " ").replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

const escapeTrace = (trace) => ({
  ...trace,
  name: escapeLabel(trace.name),
  text: trace.text?.map((text) => escapeLabel(text)),
  hovertext: trace.hovertext?.map((text) => escapeLabel(text)),
});

const makeAxis = ({ title, ticktext, ...rest }) => ({
  ...AXIS,
  // On a touch screen, zooming would capture the page's scroll gesture.
  fixedrange: matchMedia("(pointer: coarse)").matches,
  title: { text: escapeLabel(title), standoff: 10, font: { size: 12 } },
  ticktext: ticktext?.map((text) => escapeLabel(text)),
  ...(rest.type === "log" && { nticks: 7, minorloglabels: "none", minexponent: 3 }),
  ...rest,
});

/** Return Plotly's figure for `traces` on the axes `x` and `y`. Other properties override Plotly's layout. */
function makeFigure({ traces, x, y, annotations = [], height: _, ...rest }, width) {
  const isNarrow = width < NARROW_WIDTH;
  const extraAxes = Object.entries(rest).filter(([name]) => /^[xy]axis\d+$/.test(name));
  const layout = {
    font: { family: getComputedStyle(document.body).fontFamily, size: isNarrow ? 11 : 13, color: TEXT_COLOR },
    margin: { l: isNarrow ? 46 : 56, r: 20, t: 12, b: 48 },
    legend: {
      orientation: "h",
      x: 0,
      y: 1.02,
      yanchor: "bottom",
      traceorder: "normal",
    },
    hoverlabel: { namelength: -1 },
    xaxis: makeAxis(x),
    yaxis: makeAxis({ automargin: "left", ...y }),
    annotations: annotations.map((annotation) => ({ ...annotation, text: escapeLabel(annotation.text) })),
    ...rest,
    ...Object.fromEntries(extraAxes.map(([name, axis]) => [name, makeAxis(axis)])),
  };
  return { data: traces.map(escapeTrace), layout };
}

/** Render `chart` in `node`. The chart's `height`, in pixels, overrides the style sheet. */
export function renderChart(node, chart) {
  node.style.height = chart.height ? `${chart.height}px` : "";
  return Plotly.newPlot(node, { ...makeFigure(chart, node.clientWidth), config: CONFIG });
}

/** Download `chart` as "svg" or "png". The image has the same size on every screen. */
export function saveChart(chart, title, format) {
  const filename = title.toLowerCase().replace(/[^\p{L}\d]+/gu, "-");
  const size = { width: IMAGE_WIDTH, height: chart.height ?? IMAGE_HEIGHT, scale: format === "png" ? PNG_SCALE : 1 };
  return Plotly.downloadImage(makeFigure(chart, IMAGE_WIDTH), { format, filename, ...size });
}

/** Release Plotly's resources for `node`, if it has a chart. */
export const purgeChart = (node) => node.data && Plotly.purge(node);
