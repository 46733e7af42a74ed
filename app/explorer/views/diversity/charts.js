// The Diversity view's charts. They follow iNEXT: rarefaction is solid, extrapolation dashed, and the sample a point.

import { getColumn, getUnique, makeIndices } from "../../arrays.js";
import { computeColumnCount, getChartWidth, makePanelChart } from "../../charts/panels.js";
import {
  GREY,
  hideFromLegend,
  makeBand,
  makeErrorBars,
  makeLine,
  makeMarkers,
  makeVerticalLine,
  PALETTE,
  PERCENT_AXIS,
} from "../../charts/traces.js";
import { abbreviateNames, formatEstimate, formatIntervalName } from "../../formatting.js";
import { makeSwitch } from "../../page/switch.js";
import { makeCurvesFile, makeStandardizedFile } from "./tables.js";
import {
  capitalize,
  describeStandard,
  formatHillNumber,
  getEstimate,
  getOrderTitle,
  getOrderUnit,
  rankGroups,
} from "./terms.js";

export const MAX_COLORED_GROUPS = PALETTE.length;
const MAX_NARROW_LABEL_LENGTH = 14;
const CURVE_KINDS = [
  ["size", "By size"],
  ["coverage", "By coverage"],
  ["completeness", "Completeness"],
];
// All lengths are in pixels.
const MIN_PANEL_WIDTH = 270;
const [LEGEND_ROW_HEIGHT, LEGEND_ITEM_WIDTH, ESTIMATE_ROW_HEIGHT] = [22, 170, 22];

/** Return the groups, each with a short `label`, and a `color` unless it is drawn in the background. */
function styleGroups({ groups, comparisons, highlight = [] }) {
  const names = getColumn(groups, "name");
  const selectedNames = highlight.filter((name) => names.includes(name));
  const rankedNames = getColumn(rankGroups(groups), "name");
  // Of many groups, color those that the summary names.
  const defaultNames =
    names.length > MAX_COLORED_GROUPS ? getUnique([comparisons[0].against, rankedNames[0], rankedNames.at(-1)]) : names;
  const coloredNames = selectedNames.length ? selectedNames : defaultNames;
  const labels = abbreviateNames(names);
  return groups.map((group, index) => ({
    ...group,
    label: labels[index],
    color: PALETTE[coloredNames.indexOf(group.name)],
  }));
}

/** Return the traces of one group's curve through the points `x` and `y`, with a band if `y` has bounds. */
function makeCurveTraces({ name, label, color, curve, sample_size: sampleSize }, x, y) {
  const sampleIndex = curve.sizes.indexOf(sampleSize);
  const makeSegment = (start, end, dash) =>
    makeLine(label, x.slice(start, end), y.estimate.slice(start, end), color ?? `${GREY}80`, {
      width: color ? 2.5 : 1,
      dash,
    });
  const traces = [
    { ...makeSegment(0, sampleIndex + 1, "solid"), showlegend: Boolean(color) },
    makeSegment(sampleIndex, undefined, "5px,4px"),
    color && makeMarkers(label, [x[sampleIndex]], [y.estimate[sampleIndex]], color, { size: 9 }),
    color && y.low && makeBand(label, x, y.low, y.high, color),
  ];
  return traces.filter(Boolean).map((trace) => ({ showlegend: false, legendgroup: name, ...trace }));
}

function makeCurvePanels(groups, orders, kind) {
  const sizeAxis = { title: capitalize(groups[0].unit), rangemode: "tozero", nticks: 6 };
  const coverageAxis = { title: "Sample coverage", ...PERCENT_AXIS, nticks: 6 };
  if (kind === "completeness") {
    const traces = groups.flatMap((group) =>
      makeCurveTraces(group, group.curve.sizes, { estimate: group.curve.coverages }),
    );
    return [{ title: "Sample completeness", traces, x: sizeAxis, y: coverageAxis }];
  }
  const getX = ({ curve }) => (kind === "size" ? curve.sizes : curve.coverages);
  return orders.map((order, index) => ({
    title: getOrderTitle(order),
    traces: groups
      .flatMap((group) => makeCurveTraces(group, getX(group), group.curve.diversity[index]))
      .map((trace) => (index ? hideFromLegend(trace) : trace))
      // A band would tint the lines that are drawn before it.
      .toSorted((a, b) => Boolean(b.fill) - Boolean(a.fill)),
    x: kind === "size" ? sizeAxis : coverageAxis,
    y: { title: capitalize(getOrderUnit(order)), rangemode: "tozero", hoverformat: ",.1f" },
  }));
}

/** Return the card of rarefaction and extrapolation curves, with a panel for each order. */
export function makeCurvesCard(result) {
  const { value: kind, choices } = makeSwitch("curves", CURVE_KINDS);
  // Draw the colored groups last, over the others.
  const groups = styleGroups(result).toSorted((a, b) => Boolean(a.color) - Boolean(b.color));
  const coloredCount = groups.filter(({ color }) => color).length;
  const panels = makeCurvePanels(groups, result.orders, kind);
  const columnCount = computeColumnCount(panels.length, MIN_PANEL_WIDTH);
  const chart = makePanelChart(panels, {
    columnCount,
    panelHeight: panels.length > columnCount ? 210 : 320,
    rowGap: 60,
    columnGap: 84,
    margin: { l: 56, r: 16, t: 8, b: 48 },
    legendHeight: LEGEND_ROW_HEIGHT * Math.ceil((coloredCount * LEGEND_ITEM_WIDTH) / getChartWidth()),
  });
  const standard = kind === "coverage" ? result.coverage : result.sample_size;
  const markStandard = ({ xref, yref }) => ({ ...makeVerticalLine(standard), xref: xref.replace(" domain", ""), yref });
  const notes = [
    "Solid lines are rarefaction, dashed lines are extrapolation, and points are the observed samples.",
    kind !== "completeness" && `Bands are ${formatIntervalName(result.level)}s at each sample size.`,
    standard && `The dotted line marks ${describeStandard(result)}.`,
    coloredCount < groups.length &&
      `${coloredCount} of ${groups.length} groups are in color: choose others under “Groups in color”.`,
  ];
  return {
    title: "Rarefaction and extrapolation",
    text: notes.filter(Boolean).join(" "),
    switches: [choices],
    chart: {
      ...chart,
      shapes: standard ? chart.annotations.map(markStandard) : [],
      showlegend: groups.length > 1,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    },
    data: () => makeCurvesFile(result),
  };
}

function makeEstimateTrace({ name, color = GREY, diversity }, orderIndex, position) {
  const bounds = getEstimate(diversity, orderIndex);
  return {
    ...makeMarkers(name, [bounds.estimate], [position], color, { size: 9 }),
    error_x: makeErrorBars([bounds], color),
    hovertext: [`${name}: ${formatEstimate(bounds, "", formatHillNumber)}`],
    hoverinfo: "text",
  };
}

/** Return an annotation above each group's interval, in the panel of the annotation `title`. */
const makeInnerLabels = (groups, title) =>
  groups.map(({ label }, position) => ({
    ...title,
    text: label,
    font: { size: 12 },
    yref: title.yref.replace(" domain", ""),
    y: position,
    yshift: 3,
  }));

/** Return the card that plots each group's standardized Hill numbers, in descending order of the first. */
export function makeEstimatesCard(result) {
  const groups = rankGroups(styleGroups(result));
  const columnCount = computeColumnCount(result.orders.length, MIN_PANEL_WIDTH);
  // Long names would leave a narrow chart no room, so they go above their intervals.
  const hasInnerLabels =
    getChartWidth() < 2 * MIN_PANEL_WIDTH && groups.some(({ label }) => label.length > MAX_NARROW_LABEL_LENGTH);
  const panels = result.orders.map((order, index) => ({
    title: getOrderTitle(order),
    traces: groups.map((group, position) => makeEstimateTrace(group, index, position)),
    x: { title: capitalize(getOrderUnit(order)), nticks: 6, tickangle: 0 },
    y: {
      tickvals: makeIndices(groups.length),
      ticktext: getColumn(groups, "label"),
      showticklabels: !hasInnerLabels && index % columnCount === 0,
      range: [groups.length - 0.4, hasInnerLabels ? -0.9 : -0.6],
      automargin: "left",
    },
  }));
  const chart = makePanelChart(panels, {
    columnCount,
    panelHeight: ESTIMATE_ROW_HEIGHT * (groups.length + 1) * (hasInnerLabels ? 1.6 : 1),
    rowGap: 60,
    columnGap: 28,
    margin: { l: 16, r: 16, t: 4, b: 48 },
  });
  if (hasInnerLabels) chart.annotations.push(...chart.annotations.flatMap((title) => makeInnerLabels(groups, title)));
  return {
    title: "Groups compared",
    text:
      `Estimates and ${formatIntervalName(result.level)}s at ${describeStandard(result)}.` +
      (result.coverage
        ? " They can be wider than the bands above, because the sample size that reaches this coverage is uncertain too."
        : ""),
    chart: { ...chart, showlegend: false },
    data: () => makeStandardizedFile(result),
  };
}
