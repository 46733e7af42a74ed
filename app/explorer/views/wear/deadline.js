// The "Fails by" setting: an age or a date by which to report each unit's probability of failure.

import { getColumn } from "../../arrays.js";
import { formatExact, formatPercent, MILLISECONDS_PER_DAY, parseNumber } from "../../formatting.js";
import { ApiError } from "../../requests/errors.js";
import { appendUnit } from "../../tables/time-unit.js";

// The API accepts 1,000 times, and the charts' grids take some of them.
const MAX_DEADLINE_AGES = 800;
const ISO_DATE = /^\d{4}-\d\d-\d\d$/;

/** Return whether the times of the parsed `data` are dates. */
export const hasDates = (data) => typeof data.time[0] === "string";

/** Return {label, ages} for `text`, an ISO date or an `age`. `ages` maps each unit's name to its age then. */
export function parseDeadline(text, { response, data }, timeUnit) {
  const names = getColumn(response.units, "unit");
  const age = parseNumber(text);
  if (age >= 0)
    return {
      label: `age ${appendUnit(formatExact(age), timeUnit)}`,
      age,
      ages: new Map(names.map((name) => [name, age])),
    };
  const timestamp = ISO_DATE.test(text) ? Date.parse(text) : Number.NaN;
  if (!hasDates(data) || Number.isNaN(timestamp)) {
    const dateHint = hasDates(data) ? ", or a date such as 2030-01-31" : "";
    throw ApiError.fromPointer("/deadline", `Give an age of at least 0${dateHint}.`);
  }
  const ages = new Map();
  for (const [row, time] of data.time.entries()) {
    const name = data.unit?.[row] ?? names[0];
    // The API's times are in UTC, but Date.parse takes a time without an offset as local.
    const days = (timestamp - Date.parse(time.includes("T") ? `${time}Z` : time)) / MILLISECONDS_PER_DAY;
    ages.set(name, Math.max(ages.get(name) ?? 0, days));
  }
  if (new Set(ages.values()).size > MAX_DEADLINE_AGES) {
    throw ApiError.fromPointer(
      "/deadline",
      `The units have over ${MAX_DEADLINE_AGES} different first dates. Give an age.`,
    );
  }
  return { label: text, ages };
}

/** Return the probability that `unit` has failed by the deadline. */
export const getDeadlineProbability = ({ response, deadline }, unit) =>
  unit.failure_probability[response.times.indexOf(deadline.ages.get(unit.unit))];

/** Return {estimate, low, high} of the fraction of new units that has failed by `age`, one of the response's times. */
export function getFractionFailed(response, age) {
  const index = response.times.indexOf(age);
  return {
    estimate: response.failure_probability[index],
    low: response.failure_probability_low[index],
    high: response.failure_probability_high[index],
  };
}

/** Format a forecast probability, which is never certain and is not accurate in its far tails. */
export const formatProbability = (probability) =>
  probability < 0.001 ? "under 0.1%" : formatPercent(Math.min(probability, 0.9999));
