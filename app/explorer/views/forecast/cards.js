// The cards of the Forecast view.

import { getColumn, getTopIndices, makeIndices, selectByIndex } from "../../arrays.js";
import { makeBand, makeLine, makeVerticalLine, ORANGE, PERCENT_AXIS, TEAL } from "../../charts/traces.js";
import {
  abbreviateNames,
  formatCount,
  formatCoverage,
  formatExactPercent,
  formatInterval,
  formatIntervalName,
  formatNumber,
  formatPercent,
} from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";

const MAX_BAR_COUNT = 12;
const UNITS = {
  observations: { noun: "observation", axis: "Observations", next: "the next observation's features that were" },
  individuals: { noun: "individual", axis: "Individuals", next: "further individuals whose feature was" },
};

function makeRichnessMetric({ probability_finite, median, chao, ...bounds }, level) {
  const label = "Total richness";
  const probabilityText = `The probability that it is finite is ${formatPercent(probability_finite)}.`;
  const bound = chao === null ? "" : ` Chao's lower bound is ${formatNumber(chao)}.`;
  if (median === null) return { label, value: "Unbounded", description: probabilityText + bound };
  return {
    label,
    value: formatNumber(median),
    unit: "features",
    interval: formatInterval(bounds, level),
    description: `Very rare features cannot be ruled out, so rely on the lower bound. ${probabilityText}${bound}`,
  };
}

function makeEffortMetric({ effort, unit }, { level, target_coverage }) {
  const label = `Effort to ${formatExactPercent(target_coverage)} coverage`;
  if (effort.high === 0) return { label, value: "Reached", description: "The sample already has this coverage." };
  const value = { 0: "Probably reached", null: "Out of reach" }[effort.estimate] ?? formatNumber(effort.estimate);
  return {
    label,
    value,
    unit: effort.estimate > 0 && `more ${unit}`,
    interval: formatInterval(effort, level),
    description: "The additional sampling that reaches the target.",
  };
}

function makeSummaryFile(
  { unit, sample_size, seen, richness, forecast, effort, ...current },
  { level, target_coverage },
) {
  const { more: additionalCount, new_features, low, high } = forecast.at(-1);
  const makeEstimate = (estimate, low, high) => ({ estimate, low, high, level });
  const rows = [
    { quantity: `${unit} so far`, estimate: sample_size },
    { quantity: "features seen", estimate: seen },
    { quantity: `new features in ${additionalCount} more ${unit}`, ...makeEstimate(new_features, low, high) },
    { quantity: "coverage", ...makeEstimate(current.coverage, current.coverage_low, current.coverage_high) },
    effort && { quantity: `further ${unit} to coverage ${target_coverage}`, ...effort, level },
    { quantity: "features in all", ...makeEstimate(richness.median, richness.low, richness.high) },
    { quantity: "probability that they run out", estimate: richness.probability_finite },
    { quantity: "Chao lower bound on features in all", estimate: richness.chao },
  ];
  return makeCsvFile("summary.csv", getColumns(rows.filter(Boolean), ["quantity", "estimate", "low", "high", "level"]));
}

/** Return the headline card: new features, coverage, effort and richness. */
export function makeSummaryCard(response, request) {
  const { seen, coverage, coverage_low: low, coverage_high: high, richness, forecast, effort, unit } = response;
  const [last, { noun, next }, { level }] = [forecast.at(-1), UNITS[unit], request];
  const metrics = [
    {
      label: "Expected discoveries",
      value: formatNumber(last.new_features),
      unit: "features",
      interval: formatInterval(last, level),
      description: `In ${formatCount(last.more, `more ${noun}`)}, beyond the ${formatNumber(seen)} seen.`,
    },
    {
      label: "Sample coverage",
      value: formatCoverage(coverage),
      interval: formatInterval({ low, high }, level, formatCoverage),
      description: `The fraction of ${next} already seen.`,
    },
    effort && makeEffortMetric(response, request),
    makeRichnessMetric(richness, level),
  ];
  return {
    title: "Forecast summary",
    metrics: metrics.filter(Boolean),
    data: () => makeSummaryFile(response, request),
  };
}

const getSampleSizes = ({ sample_size, forecast }) =>
  forecast.map(({ more: additionalCount }) => sample_size + additionalCount);

/** Return the card of the rarefaction and extrapolation curve. */
export function makeAccumulationCard(response, { level }) {
  const { sample_size, rarefaction, forecast, unit } = response;
  const [x, sizes, features] = [
    getSampleSizes(response),
    getColumn(rarefaction, "observations"),
    getColumn(rarefaction, "features"),
  ];
  const [estimate, low, high] = ["total_features", "total_low", "total_high"].map((name) => getColumn(forecast, name));
  const blanks = sizes.map(() => null);
  return {
    title: "Accumulation curve",
    text: `The number of distinct features against the number of ${unit}. The dotted line marks the sample.`,
    chart: {
      traces: [
        makeLine("Rarefaction", sizes, features, TEAL, { width: 2.5 }),
        makeLine("Extrapolation", x, estimate, ORANGE, { width: 2.5, dash: "dash" }),
        makeBand(formatIntervalName(level), x, low, high, ORANGE),
      ],
      x: { title: UNITS[unit].axis, rangemode: "tozero" },
      y: { title: "Features", rangemode: "tozero" },
      shapes: [makeVerticalLine(sample_size)],
    },
    data: () =>
      makeCsvFile("accumulation.csv", {
        part: [...sizes.map(() => "rarefaction"), ...x.map(() => "forecast")],
        [unit]: [...sizes, ...x],
        features: [...features, ...estimate],
        features_low: [...blanks, ...low],
        features_high: [...blanks, ...high],
      }),
  };
}

/** Return the card of coverage against sample size. */
export function makeCoverageCard(response, { level }) {
  const x = getSampleSizes(response);
  const columns = getColumns(response.forecast, ["coverage", "coverage_low", "coverage_high"]);
  return {
    title: "Sample coverage",
    text: `At each sample size, the fraction of ${UNITS[response.unit].next} already seen.`,
    chart: {
      traces: [
        makeLine("Coverage", x, columns.coverage, ORANGE, { width: 2.5 }),
        makeBand(formatIntervalName(level), x, columns.coverage_low, columns.coverage_high, ORANGE),
      ],
      x: { title: UNITS[response.unit].axis },
      y: { title: "Coverage", ...PERCENT_AXIS },
    },
    data: () => makeCsvFile("coverage.csv", { [response.unit]: x, ...columns }),
  };
}

/** Return the bar chart of the most frequent features of a tally. */
export function makeTopFeaturesCard({ observations, labels, incidences, totals }) {
  const byTotal = observations === 1 && totals;
  const amounts = byTotal ? totals : incidences;
  const visible = getTopIndices(amounts, MAX_BAR_COUNT);
  // Use numeric positions: Plotly would parse names as dates, and merge names that are truncated alike.
  const [selectedIndices, names] = [makeIndices(visible.length), selectByIndex(labels, visible)];
  const bars = {
    type: "bar",
    orientation: "h",
    x: selectByIndex(amounts, visible),
    y: selectedIndices,
    marker: { color: `${TEAL}cc` },
  };
  return {
    title: "Most frequent features",
    chart: {
      traces: [{ ...bars, hovertext: names, hoverinfo: "x+text" }],
      x: { title: byTotal ? "Total" : "Observations with the feature" },
      y: {
        tickvals: selectedIndices,
        ticktext: abbreviateNames(names),
        autorange: "reversed",
        showgrid: false,
      },
    },
    data: () => makeCsvFile("features.csv", { feature: labels, incidence: incidences, total: totals ?? [] }),
  };
}
