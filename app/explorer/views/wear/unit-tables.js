// The Wear view's tables of running and failed units. view.js describes their argument, `result`.

import { getColumn } from "../../arrays.js";
import { formatEstimate, formatIntervalName, formatNamePreview, formatNumber, formatRange } from "../../formatting.js";
import { getColumns, getEstimateColumns, makeCsvFile } from "../../page/download.js";
import { appendUnit } from "../../tables/time-unit.js";
import { formatProbability, getDeadlineProbability } from "./deadline.js";

const MAX_ROW_COUNT = 200;

const formatFailureDate = (date) => (date.estimate === null ? "" : `${date.estimate} (${formatRange(date, String)})`);

function describeScreening({ atypical, outliers = [], renewals = [] }) {
  const formatAges = (ages) => formatNamePreview(ages.map((age) => formatNumber(age)));
  const notes = [
    atypical && "Atypical rate",
    outliers.length && `Outlier excluded at ${formatAges(outliers)}`,
    renewals.length && `Renewed by ${formatAges(renewals)}`,
  ];
  return notes.filter(Boolean).join("; ");
}

/** Return a table of `units`. Each of `columns` is [heading, formatCell], and a column with no text is omitted. */
function makeUnitTable(units, selected, columns) {
  const listedUnits = units.slice(0, MAX_ROW_COUNT);
  const filledColumns = [
    ["Unit", (unit) => unit.unit],
    ["Age", (unit) => formatNumber(unit.last_time)],
    ["Last reading", (unit) => formatNumber(unit.last_reading)],
    ...columns,
    ["Failure date", (unit) => unit.failure_date && formatFailureDate(unit.failure_date)],
    ["Notes", describeScreening],
  ].filter(([, formatCell]) => listedUnits.some(formatCell));
  return {
    headings: getColumn(filledColumns, 0),
    rows: listedUnits.map((unit) => filledColumns.map(([, formatCell]) => formatCell(unit))),
    highlightedRow: listedUnits.indexOf(selected),
  };
}

const describeRowLimit = (units) => (units.length > MAX_ROW_COUNT ? ` The first ${MAX_ROW_COUNT} are shown.` : "");

function makeUnitsFile(result) {
  const { units, deadline } = result;
  return makeCsvFile("units.csv", {
    ...getColumns(units, ["unit", "last_time", "last_reading", "failed"]),
    ...getEstimateColumns("remaining_life", getColumn(units, "remaining_life")),
    ...(units[0].failure_date && getEstimateColumns("failure_date", getColumn(units, "failure_date"))),
    ...(deadline && { probability_by_deadline: units.map((unit) => getDeadlineProbability(result, unit)) }),
    notes: units.map(describeScreening),
  });
}

/** Return the table of the units that have not failed. Its download has every unit. */
export function makeUnitsCard(result) {
  const { response, units, selected, deadline, timeUnit } = result;
  const runningUnits = units.filter((unit) => !unit.failed);
  const columns = [
    [appendUnit("Remaining life", timeUnit, ", "), (unit) => formatEstimate(unit.remaining_life, "Not reached")],
    [
      `Probability of failure by ${deadline?.label}`,
      (unit) => deadline && formatProbability(getDeadlineProbability(result, unit)),
    ],
  ];
  return {
    title: "Units by remaining life",
    text: runningUnits.length
      ? `From each unit's last inspection, with ${formatIntervalName(response.level)}s.${describeRowLimit(runningUnits)}`
      : "Every unit has failed.",
    table: runningUnits.length > 0 && makeUnitTable(runningUnits, selected, columns),
    data: () => makeUnitsFile(result),
  };
}

/** Return the table of the units that have reached the limit, or undefined if there are none. */
export function makeFailedUnitsCard({ units, selected }) {
  const failedUnits = units.filter((unit) => unit.failed);
  if (!failedUnits.length) return undefined;
  const columns = [["Age at failure", (unit) => unit.failure_time && formatRange(unit.failure_time)]];
  return {
    title: "Failed units",
    text: `Their last reading is at or past the threshold.${describeRowLimit(failedUnits)}`,
    table: makeUnitTable(failedUnits, selected, columns),
  };
}
