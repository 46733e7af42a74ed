// The Survival view's entries in the card that reports how a table was read.

import { getColumn, sum } from "../../arrays.js";
import { formatCount, formatList, formatNamePreview, formatNumber, quoteName } from "../../formatting.js";

/** Return the `entries` of the source card, for the reader `options` that gave `source`. */
export function describeSource({ groups }, source, options) {
  const { time_column = ["time"], event_column = "event", entry_column, group_column, start_date_column } = options;
  const sumOverGroups = (name) => sum(getColumn(groups, name));
  const [eventCount, neverAtRiskCount, earlyExitCount] = ["events", "never_at_risk", "left_before_start"].map(
    sumOverGroups,
  );
  const timeDescription = [
    `Column ${time_column.map(quoteName).join(", or else ")}`,
    start_date_column && `in days since ${quoteName(start_date_column)}`,
    entry_column && `at risk after ${quoteName(entry_column)}`,
  ];
  const describeCodes = (count, codes) =>
    codes.length
      ? `${formatNumber(count)}, where ${quoteName(event_column)} is ${formatNamePreview(codes.map(quoteName), codes.length, 8)}`
      : "None";
  return {
    entries: [
      ["Times", timeDescription.filter(Boolean).join(", ")],
      ["Events", describeCodes(eventCount, source.event_values)],
      ["Censored", describeCodes(sumOverGroups("subjects") - eventCount, source.censored_values)],
      [
        "Groups",
        group_column ? `Column ${quoteName(group_column)}: ${formatNamePreview(getColumn(groups, "name"))}` : "None",
      ],
      options.covariate_column && ["Covariates", formatList(options.covariate_column.map(quoteName))],
      options.count_column && ["Counts", `Column ${quoteName(options.count_column)}`],
      options.subject_column && ["Subjects", `Column ${quoteName(options.subject_column)}`],
      neverAtRiskCount && ["Never at risk", `${formatCount(neverAtRiskCount, "row")} with exit no later than entry`],
      earlyExitCount && ["Before the start", `${formatCount(earlyExitCount, "row")} with exit before the curves start`],
    ],
  };
}
