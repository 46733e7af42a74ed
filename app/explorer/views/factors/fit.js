// A factorization response, with the derived values that the Factors view's cards share.

import { getColumn, getTopIndices, makeIndices, sum } from "../../arrays.js";
import { GREY, PALETTE } from "../../charts/traces.js";
import { abbreviateNames, truncateName } from "../../formatting.js";

export const FACTOR_COLORS = [...PALETTE.slice(0, 7), "#e0b420", "#58b8c9", "#e794b5", "#9cc25a", "#7b2d26"];

/** Return the rows of a response's `data`, which has either a `matrix` or the non-zero entries. */
function getDenseRows({ matrix, observations, labels, row, column, value }) {
  if (matrix) return matrix;
  const rows = makeIndices(observations).map(() => labels.map(() => 0));
  for (const [entry, amount] of value.entries()) rows[row[entry]][column[entry]] += amount;
  return rows;
}

/** Return the standard deviation of each feature's observed entries, or 1 for a constant feature. */
function computeFeatureScales({ data, labels }) {
  const rows = getDenseRows(data);
  return labels.map((_, column) => {
    const values = getColumn(rows, column).filter(Number.isFinite);
    const mean = sum(values) / values.length;
    return Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / values.length) || 1;
  });
}

/**
 * Return `response` with `isCounts`, `observationNames` and `usedFactors`.
 *
 * `usedFactors` are in descending order of share. Each has its `index` in the response, a `label`, a `color` and its
 * `loadings`. Gaussian loadings are divided by their feature's standard deviation, since features differ in units.
 */
export function describeFit(response, { hasKnownLoadings }) {
  const isCounts = response.likelihood === "negative_binomial";
  const scales = isCounts ? undefined : computeFeatureScales(response);
  const usedFactors = response.factors
    .map((factor, index) => ({ ...factor, index }))
    .filter(({ usage }) => usage > 0)
    .toSorted((a, b) => b.share - a.share)
    .map((factor, rank) => ({
      ...factor,
      label: factor.name.replace(/^factor_(?=\d+$)/, "Factor "),
      color: FACTOR_COLORS[rank] ?? GREY,
      loadings: response.loadings[factor.index].map((loading, column) => loading / (scales?.[column] ?? 1)),
    }));
  const observationNames = response.observation_names ?? response.scores.map((_, row) => String(row + 1));
  return { ...response, isCounts, hasKnownLoadings, usedFactors, observationNames };
}

/** Return the indices of the `count` features of `factor` with the largest absolute loadings, excluding zeros. */
export const getTopFeatures = ({ loadings }, count) =>
  getTopIndices(loadings.map(Math.abs), count).filter((column) => loadings[column] !== 0);

/** Shorten `names` to `maxLength` characters: at the end, or in the middle if that is needed to tell them apart. */
export function shortenNames(names, maxLength) {
  const truncatedNames = names.map((name) => truncateName(name, maxLength));
  return new Set(truncatedNames).size === names.length ? truncatedNames : abbreviateNames(names, maxLength >> 1);
}

/** Return the [heading, values] columns of the matrix `rows`, after a column of `rowNames` under `heading`. */
export const getMatrixColumns = (heading, rowNames, columnNames, rows) => [
  [heading, rowNames],
  ...columnNames.map((name, column) => [name, getColumn(rows, column)]),
];
