// The Wear view's life distribution of new units, and its B-lives. view.js describes their argument, `result`.

import { getColumn } from "../../arrays.js";
import { makeBand, makeErrorBars, makeLine, makeMarkers, ORANGE, PROBABILITY_AXIS, TEAL } from "../../charts/traces.js";
import { formatEstimate, formatExact, formatExactPercent, formatIntervalName, formatNumber } from "../../formatting.js";
import { getEstimateColumns, makeCsvFile } from "../../page/download.js";
import { appendUnit } from "../../tables/time-unit.js";
import { formatProbability, getFractionFailed } from "./deadline.js";
import { describeUseStress } from "./stress.js";

/** Return a name such as "B10 life" for the age by which a `fraction` of units has failed. */
export const formatLifeName = (fraction) => `B${formatExact(100 * fraction)} life`;

/** Return the card of the fraction of new units that has failed by each age. */
export function makeLifeDistributionCard({ response, stresses, deadline, lifeEndTime, timeTitle }) {
  const {
    times,
    level,
    failure_probability: estimate,
    failure_probability_low: low,
    failure_probability_high: high,
  } = response;
  const lives = response.life_quantiles.filter((life) => life.estimate !== null);
  const markers = {
    ...makeMarkers("B-lives", getColumn(lives, "estimate"), getColumn(lives, "probability"), ORANGE, { size: 8 }),
    error_x: makeErrorBars(lives, ORANGE),
  };
  const fraction = deadline?.age !== undefined && getFractionFailed(response, deadline.age);
  const deadlineText = fraction
    ? ` By ${deadline.label} it is ${formatEstimate(fraction, "", formatProbability)}.`
    : "";
  return {
    title: "Life distribution",
    text: `The fraction of new units that has failed by each age${describeUseStress(stresses)}.${deadlineText}`,
    chart: {
      traces: [
        makeLine("Fraction failed", times, estimate, TEAL, { width: 2.5 }),
        makeBand(formatIntervalName(level), times, low, high, TEAL),
        markers,
      ],
      x: { title: timeTitle, range: [0, lifeEndTime] },
      y: { title: "Fraction failed", ...PROBABILITY_AXIS },
    },
    data: () =>
      makeCsvFile("life-distribution.csv", {
        time: times,
        fraction_failed: estimate,
        fraction_failed_low: low,
        fraction_failed_high: high,
      }),
  };
}

/** Return the table of B-lives with their credible bounds. */
export function makeLivesCard({ response: { life_quantiles: lives, level }, stresses, timeUnit }) {
  const formatAge = (age) => (age === null ? "Not reached" : formatNumber(age));
  const formatRow = ({ probability, estimate, low, high }) => [
    formatLifeName(probability),
    formatExactPercent(probability),
    ...[estimate, low, high].map(formatAge),
  ];
  return {
    title: "B-lives",
    text: `${appendUnit("The age", timeUnit, " in ")} by which a fraction of new units has failed${describeUseStress(stresses)}, with a two-sided ${formatIntervalName(level)}.`,
    table: { headings: ["Life", "Failed", "Estimate", "Lower bound", "Upper bound"], rows: lives.map(formatRow) },
    data: () =>
      makeCsvFile("b-lives.csv", {
        fraction_failed: getColumn(lives, "probability"),
        ...getEstimateColumns("life", lives),
      }),
  };
}
