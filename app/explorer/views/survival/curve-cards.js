// The Survival view's curves and numbers at risk. view.js describes their argument, `result`.

import { getColumn, getUnique, selectByIndex } from "../../arrays.js";
import { computeLinearTicks } from "../../charts/ticks.js";
import {
  hideFromLegend,
  makeLine,
  makeMarkers,
  makeStepBand,
  PALETTE,
  PERCENT_AXIS,
  PROBABILITY_AXIS,
} from "../../charts/traces.js";
import { abbreviateNames, formatExact, formatExactPercent, formatNumber, quoteName } from "../../formatting.js";
import { makeCsvFile } from "../../page/download.js";
import { makeSwitch } from "../../page/switch.js";

const MAX_BAND_COUNT = 4;
const MAX_CENSORING_MARKS = 300;
const POINTWISE_KEYS = ["estimate", "low", "high"];
const SIMULTANEOUS_KEYS = ["estimate", "band_low", "band_high"];
const SURVIVAL_AXIS = { title: "Survival probability", ...PROBABILITY_AXIS };

/** The charts and the at-risk table share these times. */
const computeTicks = ({ times }) => computeLinearTicks(times[0], times.at(-1));

const makeTimeAxis = ({ response, timeTitle }) => ({ title: timeTitle, tickvals: computeTicks(response) });

/** Return {lines, bands} for `series` [{name, curve, lastTime}]. `keys` name a curve's estimate and bounds. */
function makeStepTraces(times, series, keys) {
  const plottedSeries = series.slice(0, PALETTE.length);
  const labels = abbreviateNames(getColumn(plottedSeries, "name"));
  const traces = plottedSeries.map(({ curve, lastTime }, index) => {
    // A curve is not identified beyond the last observed time.
    const x = times.filter((time, step) => time <= lastTime && curve.estimate[step] !== null);
    const [estimate, low, high] = keys.map((key) => curve[key].slice(0, x.length));
    return {
      line: makeLine(labels[index], x, estimate, PALETTE[index], { shape: "hv" }),
      band: hideFromLegend(makeStepBand(labels[index], x, low, high, PALETTE[index])),
    };
  });
  return { lines: getColumn(traces, "line"), bands: series.length <= MAX_BAND_COUNT ? getColumn(traces, "band") : [] };
}

function describeTraces(series, level, bandKind) {
  if (series.length > PALETTE.length)
    return `The first ${PALETTE.length} curves are shown. The download has all, with intervals.`;
  if (series.length > MAX_BAND_COUNT) return "The download has the intervals.";
  return `Shading shows ${bandKind} ${formatExactPercent(level)} credible bands.`;
}

/** Return the columns of a long table with a row for each of `series` and `times`. */
const makeCurveColumns = (times, series, keys) => ({
  time: series.flatMap(() => times),
  ...Object.fromEntries(keys.map((key) => [key, series.flatMap(({ curve }) => curve[key])])),
});

const repeatForTimes = (times, values) => values.flatMap((value) => times.map(() => value));

/** Return the distinct times at which subjects of the group `name` are censored. */
function getCensoringTimes({ time, event, group, subject, count }, name) {
  const exitRows = new Map();
  for (const row of time.keys()) {
    // The earlier intervals of a subject do not end its follow-up.
    const key = subject?.[row] ?? row;
    if (!exitRows.has(key) || time[row] > time[exitRows.get(key)]) exitRows.set(key, row);
  }
  const isCensored = (row) => !event[row] && count?.[row] !== 0 && (!group || group[row] === name);
  return getUnique(selectByIndex(time, [...exitRows.values()].filter(isCensored)));
}

/** Return the censoring marks on `curve`, or undefined if they are too many to distinguish. */
function makeCensoringMarks(curve, censoringTimes) {
  const x = censoringTimes.filter((time) => time >= curve.x[0] && time <= curve.x.at(-1));
  if (x.length > MAX_CENSORING_MARKS) return undefined;
  const y = x.map((time) => curve.y[curve.x.findLastIndex((step) => step <= time)]);
  return hideFromLegend(makeMarkers("Censored", x, y, curve.line.color, { symbol: "line-ns-open", size: 9 }));
}

/** Return the card of survival curves with simultaneous bands and censoring marks. */
export function makeCurvesCard(result) {
  const { response, data, isAdjusted, hasCauses } = result;
  const { times, groups, level } = response;
  const series = groups.map(({ name, survival, last_time }) => ({ name, curve: survival, lastTime: last_time }));
  const { lines, bands } = makeStepTraces(times, series, SIMULTANEOUS_KEYS);
  const marks = lines.map((line, index) => makeCensoringMarks(line, getCensoringTimes(data, groups[index].name)));
  const hasMarks = marks.every(Boolean);
  const notes = [
    isAdjusted && "Unadjusted.",
    hasCauses && "The probability of no event of any cause.",
    hasMarks ? "Ticks mark censored times." : "Censored times are too many to mark.",
    describeTraces(series, level, "simultaneous"),
  ];
  return {
    title: "Survival curves",
    text: notes.filter(Boolean).join(" "),
    chart: {
      traces: [...bands, ...lines, ...(hasMarks ? marks : [])],
      x: makeTimeAxis(result),
      y: SURVIVAL_AXIS,
      showlegend: groups.length > 1,
    },
    data: () => {
      const { time, ...curves } = makeCurveColumns(times, series, getUnique([...POINTWISE_KEYS, ...SIMULTANEOUS_KEYS]));
      return makeCsvFile("curves.csv", {
        group: repeatForTimes(times, getColumn(groups, "name")),
        time,
        at_risk: groups.flatMap((group) => group.at_risk),
        kaplan_meier: groups.flatMap((group) => group.kaplan_meier),
        ...curves,
      });
    },
  };
}

/** Return the card of curves standardized over the covariates, or undefined if there is nothing to adjust. */
export function makeAdjustedCurvesCard(result) {
  const { times, groups, level } = result.response;
  if (!result.isAdjusted) return undefined;
  const series = groups.map(({ name, adjusted }) => ({ name, curve: adjusted.survival, lastTime: Infinity }));
  const { lines, bands } = makeStepTraces(times, series, POINTWISE_KEYS);
  return {
    title: "Adjusted survival curves",
    text: `The Cox model's survival if all subjects, with their own covariates, were in each group. ${describeTraces(series, level, "pointwise")}`,
    chart: { traces: [...bands, ...lines], x: makeTimeAxis(result), y: SURVIVAL_AXIS },
    data: () =>
      makeCsvFile("adjusted-curves.csv", {
        group: repeatForTimes(times, getColumn(groups, "name")),
        ...makeCurveColumns(times, series, POINTWISE_KEYS),
      }),
  };
}

function listIncidenceSeries({ response: { groups }, isAdjusted }) {
  return groups.flatMap((group) =>
    (isAdjusted ? group.adjusted : group).causes.map((cause) => ({
      name: groups.length > 1 ? group.name : cause.name,
      group: group.name,
      cause: cause.name,
      curve: cause.cumulative_incidence,
      lastTime: isAdjusted ? Infinity : group.last_time,
    })),
  );
}

/** Return the card of cumulative incidence: every cause of one group, or every group for the selected cause. */
export function makeIncidenceCard(result) {
  const { response, isAdjusted, hasCauses } = result;
  if (!hasCauses) return undefined;
  const { times, groups, level } = response;
  const allSeries = listIncidenceSeries(result);
  const causes = getUnique(getColumn(allSeries, "cause"));
  const { value: cause, choices = [] } =
    groups.length > 1
      ? makeSwitch(
          "cause",
          causes.map((name) => [name, name]),
        )
      : {};
  const series = allSeries.filter((item) => cause === undefined || item.cause === cause);
  const { lines, bands } = makeStepTraces(times, series, POINTWISE_KEYS);
  const notes = [
    `The probability of ${cause === undefined ? "each cause" : quoteName(cause)} by each time, with the other causes as competing risks.`,
    isAdjusted && "Adjusted for the covariates.",
    describeTraces(series, level, "pointwise"),
  ];
  const title = cause === undefined ? "Cumulative incidence" : `Cumulative incidence of ${cause}`;
  return {
    title: "Cumulative incidence",
    text: notes.filter(Boolean).join(" "),
    switches: [choices],
    chart: {
      traces: [...bands, ...lines],
      x: makeTimeAxis(result),
      y: { title, ...PERCENT_AXIS, rangemode: "tozero" },
    },
    data: () =>
      makeCsvFile("incidence.csv", {
        group: repeatForTimes(times, getColumn(allSeries, "group")),
        cause: repeatForTimes(times, getColumn(allSeries, "cause")),
        ...makeCurveColumns(times, allSeries, POINTWISE_KEYS),
      }),
  };
}

/** Return the table of numbers at risk at the chart's ticks. */
export function makeAtRiskCard({ response, data: { time, entry, group, count }, timeTitle }) {
  const ticks = computeTicks(response);
  // The count at the curves' start includes the subjects who enter at that time.
  const isAtRisk = (start, exit, tick) =>
    tick <= exit && (start < tick || (start === tick && tick === response.given_survival_to && tick < exit));
  const names = getColumn(response.groups, "name");
  const counts = new Map(names.map((name) => [name, ticks.map(() => 0)]));
  for (const [row, exit] of time.entries()) {
    const groupCounts = counts.get(group?.[row] ?? names[0]);
    // A group whose counts are all 0 can be absent from the response.
    if (!groupCounts) continue;
    for (const [index, tick] of ticks.entries()) {
      if (isAtRisk(entry?.[row] ?? -Infinity, exit, tick)) groupCounts[index] += count?.[row] ?? 1;
    }
  }
  return {
    title: "Numbers at risk",
    text: "Subjects under observation, with no event before each time.",
    table: {
      headings: [timeTitle, ...ticks.map(formatExact)],
      rows: [...counts].map(([name, groupCounts]) => [name, ...groupCounts.map((value) => formatNumber(value))]),
    },
    data: () => makeCsvFile("at-risk.csv", [["time", ticks], ...counts]),
  };
}
