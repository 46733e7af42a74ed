// The Factors view's stacked bars of scores.

import { getColumn, getTopIndices, makeIndices, selectByIndex, sum } from "../../arrays.js";
import { getChartWidth } from "../../charts/panels.js";
import { GREY, MUTED_COLOR, PERCENT_AXIS } from "../../charts/traces.js";
import { abbreviateNames, formatCount, formatNamePreview } from "../../formatting.js";
import { makeCsvFile } from "../../page/download.js";
import { makeSwitch } from "../../page/switch.js";
import { FACTOR_COLORS, getMatrixColumns } from "./fit.js";

const MAX_BAR_COUNT = 150;
const MAX_UNSORTED_ROWS = 30;
const MIN_LABEL_SPACING_PIXELS = 13;
const ORDERS = [
  ["table", "Table order"],
  ["factor", "By largest factor"],
];
const SCALES = [
  ["proportions", "Proportions"],
  ["counts", "Counts"],
];

/** Return [{label, color, values}]. Counts of the factors that have no color of their own are summed. */
function getSeries({ usedFactors, scores, isCounts }) {
  const series = usedFactors.map(({ label, color, index }) => ({ label, color, values: getColumn(scores, index) }));
  const otherSeries = series.splice(FACTOR_COLORS.length);
  if (!otherSeries.length || !isCounts) return series;
  const values = scores.map((_, row) => sum(otherSeries.map((item) => item.values[row])));
  return [...series, { label: formatCount(otherSeries.length, "other factor"), color: "#c5ced6", values }];
}

function normalizeSeries(series, scores) {
  const totals = scores.map(sum);
  return series.map((item) => ({ ...item, values: item.values.map((value, row) => value / (totals[row] || 1)) }));
}

/** Return the rows grouped by the series with their largest absolute value, in descending order of that value. */
function sortByLargestSeries(series) {
  const keys = series[0].values.map((_, row) => {
    const values = series.map((item) => item.values[row]);
    const [largest] = getTopIndices(values.map(Math.abs), 1);
    return { row, rank: values[largest] ? largest : series.length, value: values[largest] };
  });
  return getColumn(
    keys.toSorted((a, b) => a.rank - b.rank || b.value - a.value),
    "row",
  );
}

/** Split `rows` into at most MAX_BAR_COUNT runs of equal length, except the last. */
function makeBins(rows) {
  const binSize = Math.ceil(rows.length / MAX_BAR_COUNT);
  return makeIndices(Math.ceil(rows.length / binSize)).map((bin) => rows.slice(bin * binSize, (bin + 1) * binSize));
}

function makeObservationAxis(names, isSorted) {
  if (names.length * MIN_LABEL_SPACING_PIXELS > getChartWidth() - 60)
    return { title: isSorted ? "Observations, by largest factor" : "Observations", tickformat: ",d" };
  const ticktext = abbreviateNames(names, 16);
  return {
    tickvals: names.map((_, index) => index + 1),
    ticktext,
    tickangle: ticktext.some((text) => text.length > 2) ? -90 : 0,
    tickfont: { size: 11, color: MUTED_COLOR },
    automargin: true,
  };
}

function describeScores({ isCounts, usedFactors }, isProportions, binSize) {
  const notes = [
    isCounts
      ? `The ${isProportions ? "proportion" : "number"} of each observation's counts that is attributed to each factor.`
      : "Each observation's scores. Positive scores are stacked upward, and negative ones downward.",
    binSize > 1 && `Each bar is the mean of ${binSize} adjacent observations.`,
    !isCounts && usedFactors.length > FACTOR_COLORS.length && `The first ${FACTOR_COLORS.length} factors are shown.`,
  ];
  return notes.filter(Boolean).join(" ");
}

/** Return the card of scores, with buttons for the order of the observations and, for counts, the scale. */
export function makeScoresCard(fit) {
  const { scores, factors, observationNames, isCounts, usedFactors } = fit;
  const orderSwitch = makeSwitch("order", scores.length > MAX_UNSORTED_ROWS ? ORDERS.toReversed() : ORDERS);
  // With one factor, every proportion is 1.
  const scaleSwitch = makeSwitch("scale", isCounts && usedFactors.length > 1 ? SCALES : SCALES.slice(1));
  const [isSorted, isProportions] = [orderSwitch.value === "factor", scaleSwitch.value === "proportions"];
  const series = isProportions ? normalizeSeries(getSeries(fit), scores) : getSeries(fit);
  const rows = isSorted ? sortByLargestSeries(series) : makeIndices(scores.length);
  const bins = makeBins(rows);
  const binSize = bins[0].length;
  const x = bins.map((bin, index) => index * binSize + (bin.length + 1) / 2);
  const hovertext = bins.map((bin) =>
    binSize > 1 ? formatNamePreview(selectByIndex(observationNames, bin), bin.length, 2) : observationNames[bin[0]],
  );
  const labels = abbreviateNames(getColumn(series, "label"));
  const traces = series.map(({ color, values }, index) => ({
    type: "bar",
    name: labels[index],
    x,
    y: bins.map((bin) => sum(selectByIndex(values, bin)) / bin.length),
    marker: { color },
    hovertext,
    hoverinfo: "y+text+name",
  }));
  const valueAxis = isCounts
    ? { title: "Expected count", hoverformat: ",.1f" }
    : { title: "Score", hoverformat: ".2f", zeroline: true, zerolinecolor: GREY };
  return {
    title: "Scores",
    text: describeScores(fit, isProportions, binSize),
    switches: [orderSwitch.choices, scaleSwitch.choices],
    chart: {
      traces,
      x: { ...makeObservationAxis(selectByIndex(observationNames, rows), isSorted), showgrid: false },
      y: isProportions ? { title: "Proportion of counts", ...PERCENT_AXIS, range: [0, 1] } : valueAxis,
      barmode: "relative",
      bargap: bins.length * 8 > getChartWidth() ? 0 : 0.15,
      showlegend: true,
      height: 420,
    },
    data: () =>
      makeCsvFile("scores.csv", getMatrixColumns("observation", observationNames, getColumn(factors, "name"), scores)),
  };
}
