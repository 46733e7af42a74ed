// The Wear view's charts of the inspected units. view.js describes their argument, `result`.

import { getExtent, getUnique, makeIndices, selectByIndex } from "../../arrays.js";
import {
  GREY,
  hideFromLegend,
  makeBand,
  makeLine,
  ORANGE,
  PROBABILITY_AXIS,
  TEAL,
  TEXT_COLOR,
} from "../../charts/traces.js";
import { formatIntervalName, truncateName } from "../../formatting.js";
import { makeCsvFile } from "../../page/download.js";
import { describeUseStress, getStressLevels } from "./stress.js";

const MAX_PLOTTED_UNITS = 40;

/** The selected unit is last, so that it is drawn on top. */
const getPlottedUnits = ({ units, selected }) => getUnique([selected, ...units.slice(0, MAX_PLOTTED_UNITS)]).reverse();

const describePlotLimit = ({ units }) =>
  units.length > MAX_PLOTTED_UNITS ? ` The ${MAX_PLOTTED_UNITS} units nearest to failure are plotted.` : "";

/** Return `lastValue`, followed by the `values` after the unit's last inspection. */
function getFutureValues(times, unit, values, lastValue) {
  const futureIndices = makeIndices(times.length).filter((index) => times[index] > unit.last_time);
  return [lastValue, ...selectByIndex(values, futureIndices)];
}

const getFutureTimes = (times, unit) => getFutureValues(times, unit, times, unit.last_time);

const makeIndexColumns = (times, units) => ({
  unit: units.flatMap(({ unit }) => times.map(() => unit)),
  time: units.flatMap(() => times),
});

function makePathTraces({ times, level }, unit, color, isSelected) {
  const [name, x, width] = [truncateName(unit.unit), getFutureTimes(times, unit), isSelected ? 2.5 : 1];
  const [estimate, low, high] = ["estimate", "low", "high"].map((key) =>
    getFutureValues(times, unit, unit.reading[key], unit.last_reading),
  );
  const past = {
    ...makeLine(name, unit.history.time, unit.history.reading, color, { width }),
    mode: "lines+markers",
    marker: { size: width + 3 },
  };
  if (unit.failed) return [isSelected ? past : hideFromLegend(past)];
  const future = hideFromLegend(makeLine(name, x, estimate, color, { width, dash: "dot" }));
  return isSelected
    ? [past, future, makeBand(formatIntervalName(level), x, low, high, color, "40")]
    : [hideFromLegend(past), future];
}

/** Return the card of degradation paths, with the selected unit's prediction band. */
export function makeReadingsCard(result) {
  const { response, units, selected, endTime, timeTitle, readingTitle } = result;
  const { times, limit, start } = response;
  const plottedUnits = getPlottedUnits(result);
  const levels = getStressLevels(result);
  const getColor = (unit) =>
    unit === selected ? ORANGE : (levels.find(({ names }) => names.has(unit.unit))?.color ?? TEAL);
  const [low, high] = getExtent([
    start,
    limit + 0.15 * (limit - start),
    ...plottedUnits.flatMap(({ history }) => history.reading),
  ]);
  const margin = 0.03 * (high - low);
  return {
    title: "Degradation paths",
    text: `Solid lines join each unit's readings, and dotted lines are forecasts.${describePlotLimit(result)}`,
    chart: {
      traces: [
        // These empty traces are the legend's entries for the stress levels.
        ...levels.map(({ label, color }) => makeLine(label, [null], [null], color)),
        ...plottedUnits.flatMap((unit) => makePathTraces(response, unit, getColor(unit), unit === selected)),
        makeLine("Failure threshold", [0, endTime], [limit, limit], TEXT_COLOR, { dash: "dash", width: 1.5 }),
      ],
      x: { title: timeTitle, range: [0, endTime] },
      y: { title: readingTitle, range: [low - margin, high + margin] },
    },
    data: () =>
      makeCsvFile("readings.csv", {
        ...makeIndexColumns(times, units),
        part: units.flatMap(({ last_time }) =>
          times.map((time) => (time > last_time ? "forecast" : "between readings")),
        ),
        reading: units.flatMap(({ reading }) => reading.estimate),
        reading_low: units.flatMap(({ reading }) => reading.low),
        reading_high: units.flatMap(({ reading }) => reading.high),
      }),
  };
}

/** Return the card of failure probability against age, or undefined if every unit has failed. */
export function makeFailureCard(result) {
  const { response, units, selected, endTime, timeTitle } = result;
  if (units.every((unit) => unit.failed)) return undefined;
  const { times } = response;
  function makeCurve(unit) {
    const makeTrace = (color, width) =>
      makeLine(truncateName(unit.unit), times, unit.failure_probability, color, { width });
    return unit === selected ? makeTrace(ORANGE, 2.5) : hideFromLegend(makeTrace(`${GREY}99`, 1));
  }
  const all = [{ unit: "a new unit", failure_probability: response.failure_probability }, ...units];
  return {
    title: "Probability of failure by unit",
    text: `The probability that each running unit has reached the threshold by each age.${describePlotLimit(result)}`,
    chart: {
      traces: [
        ...getPlottedUnits(result)
          .filter((unit) => !unit.failed)
          .map(makeCurve),
        makeLine(`A new unit${describeUseStress(result.stresses)}`, times, response.failure_probability, TEXT_COLOR, {
          dash: "dash",
        }),
      ],
      x: { title: timeTitle, range: [0, endTime] },
      y: { title: "Probability of failure", ...PROBABILITY_AXIS },
    },
    data: () =>
      makeCsvFile("failure.csv", {
        ...makeIndexColumns(times, all),
        probability: all.flatMap((unit) => unit.failure_probability),
      }),
  };
}
