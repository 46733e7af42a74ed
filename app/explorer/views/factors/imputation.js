// The Factors view's cards of missing entries. Only a dense table has any.

import { makeIndices, selectByIndex } from "../../arrays.js";
import { formatIntervalName, formatNumber, formatRange } from "../../formatting.js";
import { makeCsvFile } from "../../page/download.js";
import { getMatrixColumns } from "./fit.js";

const MAX_LISTED_ENTRIES = 8;

function completeMatrix(matrix, { row, column, estimate }) {
  const completed = matrix.map((values) => [...values]);
  for (const [entry, value] of estimate.entries()) completed[row[entry]][column[entry]] = value;
  return completed;
}

/** Return the card that downloads the table with its missing entries imputed. */
export function makeCompletedCard({ data, imputed, labels, observationNames, isCounts }) {
  return {
    title: "Completed table",
    text:
      "The CSV file is your table, with a row for each observation, " +
      `and each missing entry replaced by its predictive ${isCounts ? "median" : "mean"}.`,
    data: () =>
      makeCsvFile(
        "completed.csv",
        getMatrixColumns("observation", observationNames, labels, completeMatrix(data.matrix, imputed)),
      ),
  };
}

/** Return the table of the first missing entries with their prediction intervals. Its file has all of them. */
export function makeImputedCard({
  imputed: { row, column, estimate, low, high, mean },
  labels,
  observationNames,
  level,
}) {
  const formatRow = (entry) => [
    observationNames[row[entry]],
    labels[column[entry]],
    formatNumber(estimate[entry], 4),
    formatRange({ low: low[entry], high: high[entry] }, (value) => formatNumber(value, 4)),
  ];
  return {
    title: "Imputed entries",
    text:
      row.length > MAX_LISTED_ENTRIES &&
      `The first ${MAX_LISTED_ENTRIES} of ${formatNumber(row.length)}. The CSV file has all of them.`,
    table: {
      headings: ["Observation", "Feature", "Estimate", formatIntervalName(level)],
      rows: makeIndices(Math.min(row.length, MAX_LISTED_ENTRIES)).map(formatRow),
    },
    data: () =>
      makeCsvFile("imputed.csv", {
        observation: selectByIndex(observationNames, row),
        feature: selectByIndex(labels, column),
        estimate,
        low,
        high,
        mean,
      }),
  };
}
