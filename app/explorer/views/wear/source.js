// What the Wear view reports about a table: the names of its axes, and how it was read.

import { getColumn } from "../../arrays.js";
import { formatExact, formatList, formatNamePreview, formatNumber, quoteName } from "../../formatting.js";
import { describeTimeAxis } from "../../tables/time-unit.js";
import { hasDates } from "./deadline.js";
import { LAYOUT_OPTIONS } from "./fields.js";

const isWide = ({ layout }) => layout === "units_in_columns" || layout === "times_in_columns";

function getTimeColumn({ layout, time_column }, { columns }) {
  const usesFirstColumn = layout === "units_in_columns" && !columns.some((name) => /^time$/i.test(name));
  return time_column ?? (usesFirstColumn ? columns[0] : "time");
}

/** Return {timeUnit, timeTitle, readingTitle}. `givenUnit` is the user's unit of time, if any. */
export function describeAxes({ data, source }, options, givenUnit) {
  const timeAxis = hasDates(data)
    ? { timeUnit: "days", timeTitle: "Days since the unit's first date" }
    : describeTimeAxis(getTimeColumn(options, source), givenUnit);
  return { ...timeAxis, readingTitle: options.reading_column ?? "reading" };
}

/** Return the `entries` of the source card, for the reader `options` that gave `data` and `source`. */
export function describeSource({ response: { units, start }, data, source }, options) {
  const readingCount = data.reading.filter((reading) => reading !== null).length;
  const origin = isWide(options)
    ? `one ${LAYOUT_OPTIONS[options.layout].toLowerCase()}`
    : `from column ${quoteName(options.reading_column ?? "reading")}`;
  const timeOrigin =
    options.layout === "times_in_columns"
      ? "The column headings"
      : `Column ${quoteName(getTimeColumn(options, source))}`;
  return {
    entries: [
      [
        "Units",
        data.unit
          ? `${formatNumber(units.length)}: ${formatNamePreview(getColumn(units, "unit"))}`
          : "All rows are one unit",
      ],
      ["Readings", `${formatNumber(readingCount)}, ${origin}. A new unit starts at ${formatExact(start)}.`],
      ["Ages", hasDates(data) ? `${timeOrigin}, in days since each unit's first date` : timeOrigin],
      options.stress_column && ["Stresses", formatList(options.stress_column.map(quoteName))],
    ],
  };
}
