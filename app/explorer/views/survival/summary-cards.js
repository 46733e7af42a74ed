// The Survival view's headline numbers and tables of groups. view.js describes their argument, `result`.

import { getColumn } from "../../arrays.js";
import {
  formatCount,
  formatEstimate,
  formatExact,
  formatInterval,
  formatIntervalName,
  formatNumber,
  formatPercent,
  formatPValue,
  makeRatioFormatter,
  quoteName,
} from "../../formatting.js";
import { getColumns, getEstimateColumns, makeCsvFile } from "../../page/download.js";
import { appendUnit } from "../../tables/time-unit.js";

const SUMMARY_TITLE = "Survival summary";
const MAX_COMPARISON_COUNT = 7;

const describeWindow = ({ response: { given_survival_to: start, horizon }, timeUnit }) =>
  `${start ? `from ${formatExact(start)}` : "up"} to ${appendUnit(formatExact(horizon), timeUnit)}`;

const formatSigned = (value) => `${value < 0 ? "−" : "+"}${formatNumber(Math.abs(value))}`;

function makeDifferenceMetric({ group, against, restricted_mean: difference }, result) {
  const { response, timeUnit, groupColumn } = result;
  const label = `${groupColumn}: ${quoteName(group)} versus ${quoteName(against)}`;
  if (difference.estimate === null)
    return { label, value: "Not estimable", description: `A group is not followed ${describeWindow(result)}.` };
  const isLonger = difference.estimate >= 0;
  const probability = isLonger ? difference.probability_above_zero : 1 - difference.probability_above_zero;
  const direction = isLonger ? "longer" : "shorter";
  const isClear = difference.low > 0 || difference.high < 0;
  const magnitudes = isLonger ? difference : { low: -difference.high, high: -difference.low };
  const size = formatNumber(Math.abs(difference.estimate));
  const quantity = `Difference in restricted mean survival time ${describeWindow(result)}`;
  return {
    label,
    ...(isClear ? { value: size, unit: `${timeUnit} ${direction}` } : { value: "No clear difference" }),
    interval: isClear
      ? formatInterval(magnitudes, response.level)
      : formatInterval(difference, response.level, formatSigned),
    description:
      `${quantity}${isClear ? "" : `: ${formatSigned(difference.estimate)}`}. ` +
      // A Monte Carlo estimate cannot establish a probability of 1.
      `The probability that it is ${direction} is ${formatPercent(Math.min(probability, 1 - 1 / response.draws))}.`,
  };
}

/** Return the hazard ratio of two groups, for each cause. */
function makeHazardRatioMetrics({ regression, comparisons, level }) {
  if (comparisons.length !== 1 || !regression) return [];
  const [{ group, against }] = comparisons;
  return regression.coefficients
    .filter(({ name, hazard_ratio: ratio }) => name === `group=${group}` && ratio.estimate !== null)
    .map(({ cause, hazard_ratio: ratio }) => ({
      label: cause ? `Hazard ratio for ${quoteName(cause)}` : "Hazard ratio",
      value: makeRatioFormatter(ratio)(ratio.estimate),
      interval: formatInterval(ratio, level, makeRatioFormatter(ratio)),
      description: `${quoteName(group)} relative to ${quoteName(against)}, from a Cox model.`,
    }));
}

function makeLogRankMetric({ statistic, degrees_of_freedom: degrees, p_value: pValue }) {
  const text = formatPValue(pValue);
  return {
    label: "Log-rank test",
    value: text.startsWith("<") ? `p ${text}` : `p = ${text}`,
    description: `χ² = ${formatNumber(statistic)} on ${formatCount(degrees, "degree")} of freedom.`,
  };
}

function makeSingleGroupMetrics(result) {
  const { response, timeUnit } = result;
  const [{ median, restricted_mean: mean, events, subjects }] = response.groups;
  const describeTime = (time, nullText) => ({
    ...(time.estimate === null ? { value: nullText } : { value: formatNumber(time.estimate), unit: timeUnit }),
    interval: time.low !== null && formatInterval(time, response.level),
  });
  return [
    {
      label: "Median survival time",
      ...describeTime(median, "Not reached"),
      description: "The time by which half of the subjects have had the event.",
    },
    {
      label: "Restricted mean survival time",
      ...describeTime(mean, "Not estimable"),
      description: `The area under the curve ${describeWindow(result)}.`,
    },
    { label: "Events", value: formatNumber(events), unit: `in ${formatCount(subjects, "subject")}` },
  ];
}

/** Return the headline card: the comparisons of groups, or one group's median and restricted mean. */
export function makeSummaryCard(result) {
  const { response, isAdjusted, hasCauses } = result;
  const { comparisons, log_rank: logRank, warnings } = response;
  const causeNote = hasCauses && "With competing risks, survival means no event of any cause.";
  if (!comparisons.length)
    return { title: SUMMARY_TITLE, text: causeNote, metrics: makeSingleGroupMetrics(result), warnings };
  const [means, medians] = ["restricted_mean", "median"].map((name) => getColumn(comparisons, name));
  const notes = [
    isAdjusted && "These comparisons are adjusted for the covariates.",
    causeNote,
    comparisons.length > MAX_COMPARISON_COUNT &&
      `The first ${MAX_COMPARISON_COUNT} comparisons are shown. The download has all.`,
  ];
  return {
    title: SUMMARY_TITLE,
    text: notes.filter(Boolean).join(" "),
    metrics: [
      ...comparisons.slice(0, MAX_COMPARISON_COUNT).map((item) => makeDifferenceMetric(item, result)),
      ...makeHazardRatioMetrics(response),
      // The log-rank test is unadjusted, so it does not belong with adjusted comparisons.
      ...(logRank && !isAdjusted ? [makeLogRankMetric(logRank)] : []),
    ],
    warnings,
    data: () =>
      makeCsvFile("comparisons.csv", {
        ...getColumns(comparisons, ["group", "against"]),
        horizon: comparisons.map(() => response.horizon),
        ...getEstimateColumns("mean_difference", means),
        probability_longer: getColumn(means, "probability_above_zero"),
        ...getEstimateColumns("median_difference", medians),
      }),
  };
}

/** Return the card that replaces every result while left truncation leaves a risk set empty. */
export function makeLateStartCard({ response: { suggested_start: start }, timeUnit }) {
  return {
    title: "Choose a later start",
    text:
      "Subjects enter late (left truncation), and at some earlier time a group has no one left at risk, so survival " +
      `through that time cannot be estimated. Results can be conditional on survival to ${appendUnit(formatExact(start), timeUnit)}.`,
    choices: [{ label: `Start from ${formatExact(start)}`, changes: { given_survival_to: String(start) } }],
    variant: "question",
  };
}

/** Return the table of each group's events, median and restricted mean. */
export function makeGroupsCard(result) {
  const { response, isAdjusted, timeUnit } = result;
  const { groups, level } = response;
  const formatRow = ({ name, subjects, events, median, restricted_mean: mean }) => [
    name,
    formatNumber(subjects),
    formatNumber(events),
    formatEstimate(median, "Not reached"),
    formatEstimate(mean, "Not estimable"),
  ];
  return {
    title: "Survival by group",
    text: `${isAdjusted ? "Unadjusted estimates" : "Estimates"}, with ${formatIntervalName(level)}s. The restricted mean is ${describeWindow(result)}.`,
    table: {
      headings: [
        "Group",
        "Subjects",
        "Events",
        ...["Median", "Restricted mean"].map((heading) => appendUnit(heading, timeUnit, ", ")),
      ],
      rows: groups.map(formatRow),
    },
    data: () =>
      makeCsvFile("groups.csv", {
        group: getColumn(groups, "name"),
        ...getColumns(groups, ["subjects", "events"]),
        ...getEstimateColumns("median", getColumn(groups, "median")),
        horizon: groups.map(() => response.horizon),
        ...getEstimateColumns("restricted_mean", getColumn(groups, "restricted_mean")),
      }),
  };
}
