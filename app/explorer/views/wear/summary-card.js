// The Wear view's headline numbers. view.js describes their argument, `result`.

import { getColumn, sum } from "../../arrays.js";
import {
  formatCount,
  formatExact,
  formatInterval,
  formatNamePreview,
  formatNumber,
  formatRange,
  quoteName,
} from "../../formatting.js";
import { appendUnit } from "../../tables/time-unit.js";
import { formatProbability, getDeadlineProbability, getFractionFailed } from "./deadline.js";
import { formatLifeName } from "./life-cards.js";
import { describeUseStress, makeAccelerationMetric } from "./stress.js";

const describeLife = (life, { response, timeUnit }) => ({
  ...(life.estimate === null ? { value: "Not reached" } : { value: formatNumber(life.estimate), unit: timeUnit }),
  interval: life.low !== null && formatInterval(life, response.level),
});

function makeRemainingLifeMetric(result) {
  const { unit, failed, last_time, remaining_life, failure_date: date } = result.selected;
  const label = `Remaining life of ${quoteName(unit)}`;
  const age = appendUnit(formatExact(last_time), result.timeUnit);
  if (failed)
    return {
      label,
      value: "Failed",
      description: `It had reached the threshold by its last inspection, at age ${age}.`,
    };
  const dateText = date?.estimate ? ` Failure date: ${date.estimate} (${formatRange(date, String)}).` : "";
  return {
    label,
    ...describeLife(remaining_life, result),
    description: `From its last inspection, at age ${age}.${dateText}`,
  };
}

function makeDeadlineMetric(result) {
  const runningUnits = result.units.filter((unit) => !unit.failed);
  const probabilities = runningUnits.map((unit) => getDeadlineProbability(result, unit));
  const likelyNames = getColumn(
    runningUnits.filter((_, index) => probabilities[index] > 0.5),
    "unit",
  );
  const likelyText = likelyNames.length
    ? `More likely than not: ${formatNamePreview(likelyNames)}`
    : "None is more likely to fail than not.";
  return {
    label: `Expected failures by ${result.deadline.label}`,
    value: formatNumber(sum(probabilities), 2),
    unit: `of ${formatCount(runningUnits.length, "running unit")}`,
    description: likelyText,
  };
}

function makeFractionFailedMetric({ response, deadline, stresses }) {
  const fraction = getFractionFailed(response, deadline.age);
  return {
    label: `Failed by ${deadline.label}`,
    value: formatProbability(fraction.estimate),
    unit: `of new units${describeUseStress(stresses)}`,
    interval: formatInterval(fraction, response.level, formatProbability),
  };
}

function describeAtypicalUnits(units) {
  const names = getColumn(
    units.filter((unit) => unit.atypical),
    "unit",
  ).map(quoteName);
  if (!names.length) return [];
  return [`Excluded from the fit for an atypical wear rate, and forecast separately: ${formatNamePreview(names)}.`];
}

function makeFailedCountMetric({ response, units }) {
  const names = getColumn(
    units.filter((unit) => unit.failed),
    "unit",
  );
  return {
    label: "Failed so far",
    value: formatNumber(names.length),
    unit: `of ${formatCount(units.length, "unit")}`,
    description: `At a threshold of ${formatExact(response.limit)}${names.length ? `: ${formatNamePreview(names)}` : "."}`,
  };
}

/** Return the headline card. An accelerated test is about new units, so it reports a tested unit only on request. */
export function makeSummaryCard(result) {
  const { response, units, deadline, stresses, isUnitChosen } = result;
  const condition = describeUseStress(stresses);
  const metrics = [
    (isUnitChosen || !stresses.length) && makeRemainingLifeMetric(result),
    deadline && (stresses.length && deadline.age !== undefined ? makeFractionFailedMetric : makeDeadlineMetric)(result),
    stresses.length && {
      label: `${formatLifeName(0.1)}${condition}`,
      ...describeLife(
        response.life_quantiles.find(({ probability }) => probability === 0.1),
        result,
      ),
      description: "The age by which 10% of new units fail.",
    },
    {
      label: `Life of a new unit${condition}`,
      ...describeLife(response.life, result),
      description: "The median, with a prediction interval.",
    },
    ...response.acceleration.map((effect) => makeAccelerationMetric(effect, response.level)),
    makeFailedCountMetric(result),
  ];
  return {
    title: "Life summary",
    metrics: metrics.filter(Boolean),
    warnings: [...describeAtypicalUnits(units), ...response.warnings],
  };
}
