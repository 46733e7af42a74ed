// The Diversity view's tables and CSV files. The files have the columns of the API's tables.

import { formatCoverage, formatEstimate, formatIntervalName, formatNumber, quoteName } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import {
  capitalize,
  describeStandard,
  formatDifference,
  formatHillNumber,
  getDirection,
  getEstimate,
  getOrderTitle,
} from "./terms.js";

const makeRecordsFile = (name, records) => makeCsvFile(name, getColumns(records, Object.keys(records[0])));

/** Return the CSV file with a row for each group, order and sample size. */
export function makeCurvesFile({ groups, orders }) {
  const records = groups.flatMap(({ name, curve }) =>
    orders.flatMap((order, orderIndex) =>
      curve.sizes.map((size, index) => ({
        group: name,
        order,
        size,
        coverage: curve.coverages[index],
        ...getEstimate(curve.diversity[orderIndex], index),
      })),
    ),
  );
  return makeRecordsFile("curves.csv", records);
}

/** Return the CSV file with a row for each group and order. */
export function makeStandardizedFile({ groups, orders }) {
  const records = groups.flatMap(({ name, sample_size, coverage, standardized_size, observed, diversity }) =>
    orders.map((order, index) => ({
      group: name,
      order,
      sample_size,
      coverage,
      standardized_size,
      observed: observed[index],
      ...getEstimate(diversity, index),
    })),
  );
  return makeRecordsFile("diversity.csv", records);
}

/** Return the table of each group's sample and its standardized Hill numbers. */
export function makeStandardizedCard(result) {
  const { groups, orders, level } = result;
  const richnessIndex = orders.indexOf(0);
  const hasRichness = richnessIndex >= 0;
  function formatRow({ name, sample_size: size, coverage, observed, standardized_size: standardizedSize, diversity }) {
    const method = standardizedSize > size ? "extrapolated" : "rarefied";
    return [
      name,
      ...orders.map((_, index) => formatEstimate(getEstimate(diversity, index), "", formatHillNumber)),
      formatNumber(size),
      hasRichness && formatNumber(observed[richnessIndex]),
      formatCoverage(coverage),
      `${formatNumber(Math.round(standardizedSize))} (${standardizedSize === size ? "observed" : method})`,
    ].filter(Boolean);
  }
  const sampleHeadings = [capitalize(groups[0].unit), hasRichness && "Observed species", "Coverage"].filter(Boolean);
  return {
    title: "Standardized diversity",
    text: `Each group's Hill numbers at ${describeStandard(result)}, with ${formatIntervalName(level)}s, and then its observed sample.`,
    table: {
      headings: ["Group", ...orders.map(getOrderTitle), ...sampleHeadings, "Standardized size"],
      rows: groups.map(formatRow),
    },
    data: () => makeStandardizedFile(result),
  };
}

/** Return the table of each group's differences from the reference group. */
export function makeDifferencesCard({ comparisons, orders, level }) {
  const formatCell = (bounds) =>
    formatEstimate(bounds, "", formatDifference) + (getDirection(bounds) === "unclear" ? "" : " *");
  const formatRow = ({ group, difference }) => [
    group,
    ...orders.map((_, index) => formatCell(getEstimate(difference, index))),
  ];
  const getRecords = ({ group, against, difference, probability_above_zero: probabilities }) =>
    orders.map((order, index) => ({
      group,
      against,
      order,
      ...getEstimate(difference, index),
      probability_above_zero: probabilities[index],
    }));
  return {
    title: "Differences",
    text:
      `Each group minus ${quoteName(comparisons[0].against)}. ` +
      `An asterisk marks a clear difference: its ${formatIntervalName(level)} excludes 0.` +
      (comparisons.length > 1 ? " The intervals are not adjusted for multiple comparisons." : ""),
    table: { headings: ["Group", ...orders.map(getOrderTitle)], rows: comparisons.map(formatRow) },
    data: () => makeRecordsFile("comparisons.csv", comparisons.flatMap(getRecords)),
  };
}
