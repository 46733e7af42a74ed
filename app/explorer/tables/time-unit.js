// The unit in which a view reports durations. It only labels numbers, and is never sent to the server.

import { getUnique } from "../arrays.js";
import { defineField } from "../settings/settings.js";

const UNIT_PATTERNS = {
  seconds: /^(seconds|secs)$/,
  minutes: /^(minutes?|mins)$/,
  hours: /^(hours?|hrs?)$/,
  days: /^days?$/,
  weeks: /^(weeks?|wks?)$/,
  months: /^(months?|mos)$/,
  years: /^(years?|yrs?)$/,
  cycles: /^cycles?$/,
  miles: /^miles$/,
  km: /^km$/,
};
// A heading with one of these words has a multiple or a transform of the unit that it names.
const SCALE_WORD = /^(10+|k|kilo|m|hundreds?|thousands?|millions?|log|ln|sqrt|per)$/;

// The unit of durations if neither the table nor the user names one.
const UNKNOWN_UNIT = "time units";

export const TIME_UNIT_FIELD = defineField("/time_unit", "Time unit", "", {
  type: "text",
  placeholder: "Automatic",
  hint: "Labels the results, such as days or hours.",
});

/** Split a column `heading` such as "daysToDeath" or "os_months" into lowercase words. */
export const splitHeading = (heading) =>
  heading
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .match(/\p{L}+|\d+/gu) ?? [];

/** Return the unit that the column `heading` names, or undefined. */
function detectUnit(heading) {
  const words = splitHeading(heading);
  const units = getUnique(
    words.flatMap((word) => Object.keys(UNIT_PATTERNS).filter((unit) => UNIT_PATTERNS[unit].test(word))),
  );
  return units.length === 1 && !words.some((word) => SCALE_WORD.test(word)) ? units[0] : undefined;
}

/** Return `text` followed by `timeUnit`, unless that is unknown. */
export const appendUnit = (text, timeUnit, separator = " ") =>
  timeUnit === UNKNOWN_UNIT ? text : text + separator + timeUnit;

/** Return {timeUnit, timeTitle} for a column `heading`. `givenUnit` overrides the unit that it names. */
export function describeTimeAxis(heading, givenUnit) {
  const detectedUnit = detectUnit(heading);
  const timeUnit = givenUnit ?? detectedUnit ?? UNKNOWN_UNIT;
  return { timeUnit, timeTitle: givenUnit && givenUnit !== detectedUnit ? `${heading} (${givenUnit})` : heading };
}
