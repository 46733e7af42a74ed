// The card that reports how a table was parsed.

import { getColumn } from "../arrays.js";
import { formatCount, formatList, formatNamePreview, formatNumber, quoteName } from "../formatting.js";
import { makeRemovals } from "../page/url-state.js";
import { KEY_NAMES, LAYOUTS } from "./reader-fields.js";

export const SOURCE_TITLE = "How the table was read";
const FORMATS = {
  text: "Text",
  gzip: "Gzipped text",
  zip: "Zip archive",
  parquet: "Parquet",
  arrow: "Arrow",
  sav: "SPSS",
  dta: "Stata",
  sas7bdat: "SAS",
  xpt: "SAS transport",
};
const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "vertical bars" };
const REASONS = {
  text: "text",
  variable: "a variable",
  summary: "a summary",
  note: "a note",
  rank: "another rank",
  placeholder: "a placeholder",
  missing: "only missing values",
};
const TRANSPOSED_LAYOUTS = {
  observations_in_rows: "observations_in_columns",
  observations_in_columns: "observations_in_rows",
};

function describeFormat(source) {
  const segments = [
    FORMATS[source.format] ?? "Workbook",
    source.member && `file ${quoteName(source.member)}`,
    source.sheet && `sheet ${quoteName(source.sheet)}`,
    source.encoding,
    source.delimiter && `separated by ${DELIMITERS[source.delimiter] ?? quoteName(source.delimiter)}`,
    source.decimal_mark === "," && "decimal commas",
    source.recognised && `recognized as ${source.recognised}`,
  ];
  return segments.filter(Boolean).join(", ");
}

function describeExclusions(source) {
  const exclusions = source.left_out ?? [];
  const reportedNames = [...getColumn(exclusions, "name"), ...(source.covariate_columns ?? [])];
  const describeRows = (count, reason) => count && `${formatCount(count, "row")} ${reason}`;
  const segments = [
    source.blank_rows && formatCount(source.blank_rows, "blank row"),
    describeRows(source.filtered_rows, "that failed the conditions"),
    describeRows(source.rows_without_observation, "with no observation"),
    source.absent_features && `${formatCount(source.absent_features, "feature")} never seen`,
    ...exclusions.map(({ name, reason }) => `${quoteName(name)} (${REASONS[reason] ?? reason})`),
    ...(source.ignored_columns ?? []).filter((name) => !reportedNames.includes(name)).map(quoteName),
    ...source.skipped_rows.map(({ row, text }) => `row ${row} (${quoteName(text)})`),
  ];
  return segments.filter(Boolean).join("; ") || "Nothing";
}

/** Return the card for a response's `source`. `details` has the view's `entries` and optional `choices`. */
export function makeSourceCard({ file }, source, details) {
  const header = source.header_row ? `under the header in row ${source.header_row}` : "with no header";
  return {
    title: SOURCE_TITLE,
    entries: [
      ["File", file.name],
      ["Format", describeFormat(source)],
      ["Rows", `${formatNumber(source.rows)}, ${header}`],
      ...details.entries,
      ["Not read", describeExclusions(source)],
    ],
    warnings: source.warnings,
    choices: details.choices,
  };
}

/** Return the source card's details for an observation-by-feature table. */
export function describeSurvey(source, { observations, labels }) {
  const formatNames = (first, total) => (first?.length ? `: ${formatNamePreview(first, total)}` : "");
  const formatOrigin = (columns) => (columns ? `, from ${formatList(columns.map(quoteName))}` : "");
  const { layout, observation_columns, feature_columns, first_observations, first_features } = source;
  const layoutText = `(${LAYOUTS[layout].toLowerCase()}${formatOrigin(observation_columns)})`;
  const transposeChoice = {
    label: "Swap observations and features",
    changes: { ...makeRemovals(KEY_NAMES), layout: TRANSPOSED_LAYOUTS[layout] },
  };
  return {
    entries: [
      ["Observations", `${formatNumber(observations)} ${layoutText}${formatNames(first_observations, observations)}`],
      [
        "Features",
        `${formatNumber(labels.length)}${formatOrigin(feature_columns)}${formatNames(first_features, labels.length)}`,
      ],
      source.name_column && ["Row names", `Column ${quoteName(source.name_column)}`],
      source.value_column && ["Amounts", `Column ${quoteName(source.value_column)}`],
    ],
    choices: TRANSPOSED_LAYOUTS[layout] ? [transposeChoice] : [],
  };
}
