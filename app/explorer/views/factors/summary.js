// The Factors view's headline card, and its table of factors.

import { getColumn, selectByIndex, sum } from "../../arrays.js";
import { formatCount, formatNumber, formatPercent } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import { readUrlState } from "../../page/url-state.js";
import { splitLines } from "../../settings/settings.js";
import { getTopFeatures, shortenNames } from "./fit.js";

export const MAX_FACTORS = 256;
const MIN_STABILITY = 0.9;
const LISTED_FEATURE_COUNT = 3;

/** Return whether restarts disagreed about `factor`. Known factors have no stability. */
export const isUnstable = ({ stability }) => stability !== null && stability < MIN_STABILITY;

/** Format a fraction as a percentage with one decimal. */
export const formatShare = (fraction) => (fraction < 0.0005 ? "under 0.1%" : `${(100 * fraction).toFixed(1)}%`);

const pluralizeFactor = (count) => (count === 1 ? "factor" : "factors");

function describeFactorCount({ usedFactors, factors, scores, labels, isCounts, hasKnownLoadings, truncated }) {
  const shape = `${formatCount(labels.length, "feature")} in ${formatCount(scores.length, "observation")}`;
  const subject = `the ${isCounts ? "counts" : "values"} of ${shape}`;
  const count = usedFactors.length;
  if (hasKnownLoadings && count > 1 && count === factors.length)
    return `All ${count} known factors are used for ${subject}.`;
  if (hasKnownLoadings)
    return `${count} of the ${formatCount(factors.length, "known factor")} ${count === 1 ? "is" : "are"} used for ${subject}.`;
  if (!count) return `No factor was found in ${subject}: the features vary independently, as far as these data show.`;
  if (truncated) return `The search stopped at the maximum of ${formatCount(count, "factor")} for ${subject}.`;
  if (isCounts && count === 1)
    return `One factor describes ${subject}: no differences in composition were found beyond the noise.`;
  if (count === 1) return `One factor describes ${subject}.`;
  const share = `${formatShare(usedFactors[0].share)} of the ${isCounts ? "counts" : "variance"}`;
  return `${count} factors describe ${subject}. The largest explains ${share}.`;
}

function makeStabilityMetric({ usedFactors }) {
  const stableCount = usedFactors.filter((factor) => !isUnstable(factor)).length;
  return {
    label: "Stable across restarts",
    value: `${stableCount} of ${usedFactors.length}`,
    unit: pluralizeFactor(usedFactors.length),
    description:
      stableCount < usedFactors.length
        ? `The others have a stability below ${MIN_STABILITY}, and may change with the seed.`
        : `A stability of at least ${MIN_STABILITY}.`,
  };
}

function makeNoiseMetric({ isCounts, dispersion, clustering, factors }) {
  if (!isCounts) {
    const value = formatPercent(sum(getColumn(factors, "share")));
    return { label: "Variance explained", value, description: "Of the standardized features. The rest is noise." };
  }
  if (!dispersion) return { label: "Noise", value: "Poisson", description: "The counts are not overdispersed." };
  const variance = `${formatNumber(1 + clustering)} μ + μ² / ${formatNumber(dispersion)}`;
  return { label: "Noise", value: "Overdispersed", description: `A count with mean μ has variance ${variance}.` };
}

function makeMissingMetric({ imputed, scores, labels }) {
  const count = imputed.row.length;
  return {
    label: "Imputed",
    value: formatNumber(count),
    unit: count === 1 ? "entry" : "entries",
    description: `${formatPercent(count / (scores.length * labels.length))} of the table was missing.`,
  };
}

function suggestMaxFactors({ truncated, factor_count: count }) {
  const maxFactors = Math.min(Math.max(2 * count, 64), MAX_FACTORS);
  if (!truncated || maxFactors === count) return [];
  return [{ label: `Allow up to ${maxFactors} factors`, changes: { max_factors: String(maxFactors) } }];
}

/** Survey tables often leave their zeros blank. */
function suggestBlanksAsZero({ isCounts, imputed }) {
  const marks = splitLines(readUrlState().state.absence_mark);
  if (!isCounts || !imputed.row.length || marks.includes("NA")) return [];
  return [{ label: "Read blank and NA cells as 0", changes: { absence_mark: [...marks, "NA"].join("\n") } }];
}

/** Return the headline card: the number of factors, their stability, the noise and the missing entries. */
export function makeSummaryCard(fit) {
  const { usedFactors, hasKnownLoadings, isCounts, imputed, warnings } = fit;
  const count = usedFactors.length;
  const metrics = [
    {
      label: hasKnownLoadings ? "Used" : "Found",
      value: formatNumber(count),
      unit: pluralizeFactor(count),
      description: `With a ${isCounts ? "negative binomial" : "Gaussian"} likelihood.`,
    },
    count && !hasKnownLoadings && makeStabilityMetric(fit),
    count && makeNoiseMetric(fit),
    imputed.row.length && makeMissingMetric(fit),
  ];
  return {
    title: "Summary",
    lead: describeFactorCount(fit),
    metrics: metrics.filter(Boolean),
    warnings,
    choices: [...suggestMaxFactors(fit), ...suggestBlanksAsZero(fit)],
  };
}

const formatStability = (factor) => `${isUnstable(factor) ? "(unstable) " : ""}${factor.stability.toFixed(3)}`;

/** Return the table of each used factor's share, usage, stability, center and top features. */
export function makeFactorsCard({ usedFactors, factors, labels, isCounts, hasKnownLoadings, source }) {
  const covariateNames = usedFactors[0].center === undefined ? [] : source.covariate_columns;
  const formatTopFeatures = (factor) =>
    shortenNames(selectByIndex(labels, getTopFeatures(factor, LISTED_FEATURE_COUNT)), 26).join(", ");
  const getCenter = ({ center }, axis) => [center].flat()[axis];
  const columns = [
    ["Factor", ({ label }) => label.replace(/^Factor /, "Factor\u00a0")],
    [isCounts ? "Counts explained" : "Variance explained", ({ share }) => formatShare(share)],
    ["Observations using it", ({ usage }) => formatShare(usage)],
    !hasKnownLoadings && ["Stability", formatStability],
    ...covariateNames.map((name, axis) => [`Center: ${name}`, (factor) => formatNumber(getCenter(factor, axis), 4)]),
    ["Top features", formatTopFeatures],
  ].filter(Boolean);
  return {
    title: hasKnownLoadings ? "Each factor" : "Stability and usage",
    text: hasKnownLoadings
      ? "The known factors that some observation uses."
      : "Stability is the mean cosine similarity between a factor and its match in each restart of the fit.",
    table: {
      headings: getColumn(columns, 0),
      rows: usedFactors.map((factor) => columns.map(([, format]) => format(factor))),
    },
    data: () =>
      makeCsvFile("factors.csv", [
        ["factor", getColumn(factors, "name")],
        ...Object.entries(getColumns(factors, ["share", "usage", "stability"])),
        ...covariateNames.map((name, axis) => [`center_${name}`, factors.map((factor) => getCenter(factor, axis))]),
      ]),
  };
}
