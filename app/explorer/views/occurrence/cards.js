// The cards of the Occurrence view. Each takes {response, data, axes (one for each covariate), featureIndex}.

import { getColumn, getExtent, getTopIndices, getUnique, selectByIndex } from "../../arrays.js";
import {
  GREY,
  makeHeatmap,
  makeLine,
  makeMarkers,
  ORANGE,
  PROBABILITY_AXIS,
  TEAL,
  TEXT_COLOR,
} from "../../charts/traces.js";
import {
  formatCount,
  formatIntervalName,
  formatList,
  formatNumber,
  formatPercent,
  formatRange,
  quoteName,
  truncateName,
} from "../../formatting.js";
import { getEstimateColumns, makeCsvFile } from "../../page/download.js";

const MAX_ROW_COUNT = 100;
// The relative reductions in log loss above which an effect is reported as slight and as clear.
const [SLIGHT_GAIN, CLEAR_GAIN] = [0.01, 0.05];
// Predictions are described as constant if their minimum is at least this fraction of their maximum.
const MIN_CONSTANT_RATIO = 0.8;

const getPointColumns = ({ response, axes }) =>
  axes.map((axis) => [axis.name, response.at.map((point) => axis.serialize(axis.getValue(point)))]);

/** Describe where `values`, one for each prediction point, peak, and how low they fall. */
function describePeak({ response, axes }, values, format) {
  const [low, high] = getExtent(values);
  if (low >= MIN_CONSTANT_RATIO * high) return `Nearly constant (minimum ${format(low)})`;
  const point = response.at[values.indexOf(high)];
  const coordinates = axes.slice(0, 2).map((axis) => `${axis.name} ${axis.format(axis.getValue(point))}`);
  return `At ${formatList(coordinates)}, falling to ${format(low)} elsewhere`;
}

function makeGainMetric({ response: { gain, features }, axes, featureIndex }) {
  const label = `${axes.length > 1 ? "Do" : "Does"} ${formatList(getColumn(axes, "name").map(quoteName))} matter?`;
  const feature = features[featureIndex];
  const describeGain = (value) => (value < SLIGHT_GAIN ? "by under 1%" : `by ${formatPercent(value)}`);
  const featureText =
    typeof feature.gain === "number" ? `, and ${describeGain(feature.gain)} for ${quoteName(feature.label)}` : "";
  let value = gain < CLEAR_GAIN ? "A little" : "Yes, clearly";
  if (gain < SLIGHT_GAIN) value = feature.gain >= CLEAR_GAIN ? "Not for most features" : "No sign of it";
  const description = `The cross-validated log loss falls ${describeGain(gain)} over all features${featureText}.`;
  return { label, value, description };
}

/** Return the headline card: the covariates' gain and the selected feature's optimum. */
export function makeSummaryCard(result) {
  const { response, data, featureIndex } = result;
  const { label, incidence } = response.features[featureIndex];
  const probabilities = getColumn(response.probabilities, featureIndex);
  const metrics = [
    makeGainMetric(result),
    {
      label: `Peak probability of ${quoteName(label)}`,
      value: formatPercent(getExtent(probabilities)[1]),
      description:
        `${describePeak(result, probabilities, formatPercent)}. ` +
        `It is in ${formatNumber(incidence)} of ${formatCount(data.observations, "observation")}.`,
    },
    {
      label: "Peak discovery rate",
      unit: "new features",
      value: formatNumber(getExtent(response.new_features)[1]),
      description: `Expected in one more observation. ${describePeak(result, response.new_features, formatNumber)}.`,
    },
  ];
  return { title: "Occurrence summary", metrics, warnings: response.warnings };
}

/** Return a heatmap of `values` over the first two axes. Each of `markerSets` is [name, points, color, style]. */
function makeMapChart({ response, axes: [xAxis, yAxis] }, values, markerSets, tickformat) {
  const isCategorical = xAxis.isCategorical || yAxis.isCategorical;
  const surface = makeHeatmap(xAxis.getPositions(response.at), yAxis.getPositions(response.at), values, {
    zmin: 0,
    zmax: getExtent(values)[1],
    zsmooth: isCategorical ? false : "best",
    colorbar: { tickformat },
    zhoverformat: tickformat,
    hoverinfo: "x+y+z",
  });
  const markers = markerSets.map(([name, points, color, style]) => ({
    ...makeMarkers(name, xAxis.getPositions(points), yAxis.getPositions(points), color, style),
    cliponaxis: false,
  }));
  const [x, y] = [xAxis, yAxis].map((axis) => ({ ...axis.layout, showgrid: false }));
  return { traces: [surface, ...markers], x, y, showlegend: true };
}

/** Return a chart of `values` along the only axis. Each of `rugs` is [name, points, y, color]. */
function makeGradientChart({ response, axes: [axis] }, values, rugs, yLayout) {
  const x = axis.getPositions(response.at);
  if (axis.isCategorical) {
    return {
      traces: [{ type: "bar", name: yLayout.title, x, y: values, marker: { color: TEAL } }],
      x: axis.layout,
      y: yLayout,
    };
  }
  const rugTraces = rugs.map(([name, points, y, color]) => ({
    ...makeMarkers(
      name,
      axis.getPositions(points),
      points.map(() => y),
      color,
      { symbol: "line-ns-open", size: 10 },
    ),
    cliponaxis: false,
  }));
  return {
    traces: [makeLine(yLayout.title, x, values, TEAL, { width: 2.5 }), ...rugTraces],
    x: axis.layout,
    y: yLayout,
  };
}

/** Return the card of the selected feature's occurrence probability. */
export function makeProbabilityCard(result) {
  const { response, data, axes, featureIndex } = result;
  const label = response.labels[featureIndex];
  const probabilities = getColumn(response.probabilities, featureIndex);
  const presenceRows = new Set(data.row.filter((_, entry) => data.column[entry] === featureIndex));
  const presences = data.covariates.filter((_, row) => presenceRows.has(row));
  const absences = data.covariates.filter((_, row) => !presenceRows.has(row));
  const rugs = [
    ["Present", presences, 1, ORANGE],
    ["Absent", absences, 0, GREY],
  ];
  const markerSets = [
    [`${truncateName(label)} present`, presences, ORANGE, { size: 7, line: { color: "white", width: 1 } }],
    ["Absent", absences, GREY, { size: 4 }],
  ];
  return {
    title: "Occurrence probability",
    half: axes.length > 1,
    text: `The probability that ${quoteName(label)} occurs in an observation.`,
    chart:
      axes.length === 1
        ? makeGradientChart(result, probabilities, rugs, {
            title: `Probability of ${truncateName(label)}`,
            ...PROBABILITY_AXIS,
          })
        : makeMapChart(result, probabilities, markerSets, ".0%"),
    data: () =>
      makeCsvFile("chance.csv", [
        ...getPointColumns(result),
        ["feature", probabilities.map(() => label)],
        ["probability", probabilities],
      ]),
  };
}

/** Return the card of the expected number of new features. */
export function makeNewFeaturesCard(result) {
  const { response, data, axes } = result;
  const rugs = [["Observations", data.covariates, 0, GREY]];
  const markerSets = [["Observations", data.covariates, TEXT_COLOR, { size: 4, line: { color: "white", width: 0.5 } }]];
  return {
    title: "Expected new features",
    half: axes.length > 1,
    text: "The expected number of features in one more observation that are not yet in the table.",
    chart:
      axes.length === 1
        ? makeGradientChart(result, response.new_features, rugs, { title: "New features", rangemode: "tozero" })
        : makeMapChart(result, response.new_features, markerSets, ".3~g"),
    data: () => makeCsvFile("new-features.csv", [...getPointColumns(result), ["new_features", response.new_features]]),
  };
}

/** Return {estimate, low, high} of a feature's center on `axis`, each converted by `convert` unless it is null. */
function getCenter({ center }, axis, convert = (value) => value) {
  const entries = Object.entries(center).map(([key, point]) => [key, axis.getValue(point) ?? null]);
  return Object.fromEntries(entries.map(([key, value]) => [key, value === null ? null : convert(value)]));
}

function formatCenter(feature, axis) {
  const center = getCenter(feature, axis, axis.format);
  if (center.estimate === null || axis.isCategorical) return center.estimate ?? "";
  return `${center.estimate} (${formatRange(center, String)})`;
}

/** Return the table of feature centers. The selected feature is always listed. */
export function makeFeaturesCard({ response: { features, level }, axes, featureIndex }) {
  const listedIndices = getUnique([...getTopIndices(getColumn(features, "incidence"), MAX_ROW_COUNT), featureIndex]);
  const listedAxes = axes.slice(0, 2);
  const formatRow = (feature) => [
    feature.label,
    formatNumber(feature.incidence),
    ...listedAxes.map((axis) => formatCenter(feature, axis)),
  ];
  const getCenterColumns = (axis) =>
    Object.entries(
      getEstimateColumns(
        `${axis.name}_center`,
        features.map((feature) => getCenter(feature, axis, axis.serialize)),
      ),
    );
  const limitNote = listedIndices.length < features.length ? ` The ${MAX_ROW_COUNT} most frequent are shown.` : "";
  return {
    title: "Feature centers",
    text: `The center of each feature's kernel, with its ${formatIntervalName(level)}.${limitNote}`,
    table: {
      headings: ["Feature", "Occurrences", ...getColumn(listedAxes, "name")],
      rows: selectByIndex(features, listedIndices).map(formatRow),
      highlightedRow: listedIndices.indexOf(featureIndex),
    },
    data: () =>
      makeCsvFile("centers.csv", [
        ["feature", getColumn(features, "label")],
        ["incidence", getColumn(features, "incidence")],
        ...axes.flatMap(getCenterColumns),
      ]),
  };
}
