// The terms that the Diversity view's cards share.

import { formatCount, formatCoverage, formatExact, formatNumber } from "../../formatting.js";

const ORDER_NAMES = { 0: "species richness", 1: "Shannon diversity", 2: "Simpson diversity" };

/** Return `text` with its first letter in upper case. */
export const capitalize = (text) => text[0].toUpperCase() + text.slice(1);

/** Return the name of the Hill number of `order`, for use within a sentence. */
export const getOrderName = (order) => ORDER_NAMES[order] ?? `diversity of order ${formatExact(order)}`;

/** Return a title such as "Species richness (q = 0)". */
export const getOrderTitle = (order) => `${capitalize(ORDER_NAMES[order] ?? "diversity")} (q = ${formatExact(order)})`;

/** Return the unit of the Hill number of `order`. */
export const getOrderUnit = (order) => (order === 0 ? "species" : "effective species");

/** Format a Hill number or a difference with one decimal. A value near 0 keeps one digit, which shows its sign. */
export function formatHillNumber(value) {
  const magnitude = Math.abs(value);
  const text = magnitude >= 0.1 && magnitude < 99.95 ? magnitude.toFixed(1) : formatNumber(magnitude, 1);
  return value < 0 ? `−${text}` : text;
}

/** Format a difference of Hill numbers with its sign. */
export const formatDifference = (value) => (value > 0 ? "+" : "") + formatHillNumber(value);

/** Format a sample `size` with its `unit`, which is "individuals" or "observations". */
export const formatSampleSize = (size, unit) => formatCount(Math.round(size), unit.slice(0, -1));

/** Return text such as "a sample coverage of 95%". */
export const describeStandard = ({ coverage, sample_size: size, groups }) =>
  size
    ? `a sample size of ${formatSampleSize(size, groups[0].unit)}`
    : `a sample coverage of ${formatCoverage(coverage)}`;

/** Return the {estimate, low, high} at `index` of a response's parallel lists. */
export const getEstimate = ({ estimate, low, high }, index) => ({
  estimate: estimate[index],
  low: low[index],
  high: high[index],
});

/** Return "higher" or "lower" if the interval of a `difference` excludes 0, and otherwise "unclear". */
export function getDirection({ low, high }) {
  if (low > 0) return "higher";
  return high < 0 ? "lower" : "unclear";
}

/** Return `groups` in descending order of their standardized Hill number of the order at `index`. */
export const rankGroups = (groups, index = 0) =>
  groups.toSorted((a, b) => b.diversity.estimate[index] - a.diversity.estimate[index]);
