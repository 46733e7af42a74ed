// Converts an upload's ApiError to a question, if a setting can resolve it.

import { getUnique } from "../arrays.js";
import { formatList, formatNamePreview, quoteName } from "../formatting.js";
import { makeRemovals } from "../page/url-state.js";
import { InputRequired } from "../requests/errors.js";
import { relabelMessage } from "../settings/messages.js";
import { findFieldByPointer, splitLines } from "../settings/settings.js";
import { KEY_NAMES, LAYOUTS } from "./reader-fields.js";
import { splitHeading } from "./time-unit.js";

const MAX_CHOICE_COUNT = 24;
const LAYOUT_DESCRIPTIONS = {
  long: "A row for each record of a feature in an observation",
  abundances: "A row for each feature, with its number of individuals",
  frequencies: "The number of observations, then how many show each feature",
  spectrum: "A row for each frequency, with the number of features that have it",
};
const CONDITION = /^(.*?)(!=|=)(.*)$/s;

const formatNames = (names) => formatList([names].flat().map(quoteName));

function describeCondition(condition) {
  const [, column, operator, value] = condition.match(CONDITION) ?? [];
  if (!operator || /[<>]$/.test(column)) return `Keep only rows where ${quoteName(condition)}`;
  return `${operator === "=" ? "Keep only" : "Exclude"} rows where ${quoteName(column)} is ${value ? quoteName(value) : "blank"}`;
}

const describeExactness = (isExact) =>
  isExact ? "Keep the names distinct" : "Merge names that differ only in spelling";

// The label of a remedy's button, as a function of its value. The default is "field: value".
const REMEDY_LABELS = {
  ignore: (names) => `Ignore ${formatNames(names)}`,
  keep: (names) => `Keep ${formatNames(names)} as data`,
  event_value: (codes) => `${formatNames(codes)} is the event`,
  censored_value: (codes) => `Censored: ${formatNames(codes)}; other codes are competing events`,
  single_unit: () => "It is all one unit",
  exact_groups: describeExactness,
  exact_names: describeExactness,
  keep_empty_observations: (isKept) =>
    isKept ? "Keep them: they were surveyed, and are empty" : "Drop them: they were not surveyed",
  header_row: (row) => (row ? `The header is in row ${row}` : "There is no header row"),
  where: (conditions) => conditions.map(describeCondition).join(". "),
  presence_mark: (marks) => `${formatNames(marks)} means present`,
  absence_mark: (marks) => `${formatNames(marks)} means absent`,
};

function describeSetting({ name, label, options }, value) {
  if (value === null) return `Clear ${quoteName(label)}`;
  return REMEDY_LABELS[name]?.(value) ?? `${label}: ${options?.[value] ?? formatNames(value)}`;
}

/** In a remedy, an array extends the current setting and null clears it. */
function makeRemedyChoice(remedy, fields, state) {
  const assignments = Object.entries(remedy).map(([name, value]) => [
    fields.find((field) => field.name === name),
    value,
  ]);
  if (!assignments.every(([field, value]) => field && (!field.options || value === null || value in field.options)))
    return [];
  function encodeValue({ name }, value) {
    if (Array.isArray(value)) return getUnique([...splitLines(state[name]), ...value]).join("\n");
    return value === null ? undefined : String(value);
  }
  const [label, ...rest] = assignments.map(([field, value]) => describeSetting(field, value));
  const changes = Object.fromEntries(assignments.map(([field, value]) => [field.name, encodeValue(field, value)]));
  return { label, detail: rest.join(". "), changes };
}

function makeLayoutQuestion(field, { columns = [], row_names: rows = [] }, choices) {
  // A first column with duplicates contains data, not row names.
  const hasNames = getUnique(rows).length === rows.length;
  const rowNames = hasNames ? formatNamePreview(rows) : "the rows, which have no names";
  const columnNames = formatNamePreview(columns.slice(hasNames ? 1 : 0));
  const details = {
    observations_in_rows: `Observations: ${rowNames}\nFeatures: ${columnNames}`,
    observations_in_columns: `Observations: ${columnNames}\nFeatures: ${rowNames}`,
    ...LAYOUT_DESCRIPTIONS,
    ...field.optionDetails,
  };
  // The server suggests key columns if the table appears to be in long format.
  const detectedChoices = choices.filter(({ changes }) => changes.layout === "long" && changes.feature_column);
  // The remedies are in order of likelihood.
  const suggestedLayouts = choices
    .filter((choice) => !detectedChoices.includes(choice))
    .map(({ changes }) => changes.layout);
  const layoutChoices = getUnique([...suggestedLayouts, ...Object.keys(field.options)])
    .filter(Boolean)
    .map((layout) => ({
      label: LAYOUTS[layout],
      detail: details[layout],
      changes: { ...makeRemovals(KEY_NAMES), layout },
    }));
  return new InputRequired({
    title: "Where are the observations?",
    text:
      "An observation is a plot, a sample or a run. Its features, such as species, occur in it. " +
      "The file does not show which are which.",
    choices: [
      ...detectedChoices.map((choice) => ({ ...choice, label: `${LAYOUTS.long}, by these columns` })),
      ...layoutChoices,
    ],
  });
}

/** Return the choice that adds the column `name` to the setting `ignore`. */
export const makeIgnoreChoice = (label, name, state) => ({
  label,
  changes: { ignore: getUnique([...splitLines(state.ignore), name]).join("\n") },
});

/** Return the `source`'s columns that no reader option names and that have a word matching `pattern`. */
export function findUnusedColumns({ columns }, options, pattern) {
  const usedColumns = Object.values(options).flat();
  return columns.filter((name) => !usedColumns.includes(name) && splitHeading(name).some((word) => pattern.test(word)));
}

/** Return an InputRequired with one button for each of the column `names`. */
export function makeColumnQuestion({ name, label, question }, names, text, extraChoices = []) {
  const overflowNote = names.length > MAX_CHOICE_COUNT ? `The other columns are under ${quoteName(label)}.` : "";
  const choices = names.slice(0, MAX_CHOICE_COUNT).map((column) => ({ label: column, changes: { [name]: column } }));
  return new InputRequired({
    title: question,
    text: [text, overflowNote].filter(Boolean).join(" "),
    choices: [...choices, ...extraChoices],
  });
}

/** Return the InputRequired that corresponds to `apiError`, or undefined. Only pointers and remedies decide this. */
export function makeQuestion(apiError, fields, state, preview) {
  const [{ pointer = "", detail = "" } = {}] = apiError.errors;
  const field = findFieldByPointer(fields, pointer);
  const remedyChoices = apiError.remedies.flatMap((remedy) => makeRemedyChoice(remedy, fields, state));
  const isUnset = field && !state[field.name];
  if (isUnset && field.options?.observations_in_rows) return makeLayoutQuestion(field, preview, remedyChoices);

  const choices = [...remedyChoices, ...(field?.getAlternatives?.(apiError, state, preview) ?? [])];
  if (choices.length) {
    const title = (isUnset && field.question) || "How should this be read?";
    return new InputRequired({ title, text: relabelMessage(detail, fields), choices });
  }
  if (!(isUnset && field.question && preview.columns)) return undefined;
  const assignedColumns = fields.filter(({ question }) => question).flatMap(({ name }) => splitLines(state[name]));
  return makeColumnQuestion(
    field,
    preview.columns.filter((name) => !assignedColumns.includes(name)),
    "",
    field.getQuestionChoices?.(state),
  );
}
