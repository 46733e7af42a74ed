// The fields for reader options. Their context has the `table`, if it is loaded, and its `preview`.

import { defineField } from "../settings/settings.js";

export const LAYOUTS = {
  observations_in_rows: "One per row",
  observations_in_columns: "One per column",
  long: "Long records",
  abundances: "A list of counts",
  frequencies: "A list of incidences",
  spectrum: "A frequency spectrum",
};
const AUTO_OPTION = { "": "Automatic" };

/** Return a field that selects one of the table's columns. */
export const defineColumnField = (name, label, overrides) =>
  defineField(`/${name}`, label, "", { type: "name", suggestions: (_, { preview }) => preview.columns, ...overrides });

/** Return a placeholder function that shows the column with the default `name`, if any. */
export const makeDefaultColumnPlaceholder =
  (name) =>
  (_, { preview }) =>
    preview.columns?.find((column) => column.toLowerCase() === name);

/** The columns that the reader does not read or ask about. */
export const IGNORE_FIELD = defineColumnField("ignore", "Columns to ignore", { type: "names" });

/** Return a field with one value per line. */
export const defineLinesField = (name, label, hint, overrides) =>
  defineField(`/${name}`, label, "", { type: "lines", hint, ...overrides });

/** Return a `when` predicate that shows a rarely used field only while it has a value. */
export const makeIsSetPredicate =
  (name) =>
  (_, { state }) =>
    Boolean(state[name]);

const defineContainerField = (name, label) =>
  defineField(`/${name}`, label, "", {
    type: "name",
    suggestions: (_, { preview }) => preview[`${name}s`],
    when: (_, { state, preview }) => Boolean(state[name]) || preview[`${name}s`]?.length > 1,
  });

/** The fields that select one table of an archive or workbook. */
export const CONTAINER_FIELDS = [
  defineContainerField("member", "File in the archive"),
  defineContainerField("sheet", "Sheet"),
];

export const FORMAT_FIELDS = [
  defineLinesField("where", "Only rows where", "Such as year>=1990 or plot!=7, one per line."),
  defineField("/decimal_mark", "Decimal mark", "", { options: { ...AUTO_OPTION, ".": "Point", ",": "Comma" } }),
  defineField("/header_row", "Header row", "", { optional: true, integer: true, min: 0, placeholder: "Automatic" }),
  defineField("/encoding", "Encoding", "", { type: "text", placeholder: "Automatic" }),
];

function defineKeyField(name, label, layouts, overrides) {
  const when = ({ layout }, { state, preview }) => Boolean(state[name]) || layouts.includes(layout || preview.layout);
  return defineColumnField(name, label, { type: "names", when, ...overrides });
}

const KEY_FIELDS = [
  defineKeyField("observation_column", "Observation column", ["long"], {
    question: "Which column names the observations, such as plots or samples?",
  }),
  defineKeyField("feature_column", "Feature column", ["long"], {
    question: "Which column names the features, such as species?",
  }),
  defineKeyField("value_column", "Amount column", ["long", "abundances", "frequencies", "spectrum"], {
    type: "name",
    placeholder: (_, { state, preview }) => (!state.value_column && preview.value_column) || "None",
  }),
];

export const KEY_NAMES = KEY_FIELDS.map(({ name }) => name);

/** Return the {columns, details} fields of an observation-by-feature table in one of `layouts`. */
export function makeSurveyFields(layouts) {
  const options = { ...AUTO_OPTION, ...Object.fromEntries(layouts.map((layout) => [layout, LAYOUTS[layout]])) };
  const columns = [
    defineField("/layout", "Layout", "", { options, resets: [...KEY_NAMES, "observations"] }),
    ...KEY_FIELDS,
    defineField("/observations", "Sample size", "", {
      optional: true,
      integer: true,
      min: 1,
      placeholder: "None",
      hint: "The number of observations. Leave it empty if the frequencies count individuals.",
      when: ({ layout }, { state }) => layout === "spectrum" || Boolean(state.observations),
    }),
  ];
  const details = [
    IGNORE_FIELD,
    defineColumnField("keep", "Keep as data", {
      type: "names",
      suggestions: (_, { preview }) => preview.left_out?.map(({ name }) => name),
      when: (_, { state, preview }) => Boolean(state.keep || preview.left_out?.length),
    }),
    defineField("/first_column_is_names", "First column", "", {
      options: { ...AUTO_OPTION, true: "Names", false: "Data" },
      when: ({ layout }) => layout !== "long",
    }),
    defineField("/keep_empty_observations", "Observations without records", "", {
      options: { ...AUTO_OPTION, true: "Keep them", false: "Drop them" },
      when: (_, { state }) => Boolean(state.where || state.covariates_file || state.keep_empty_observations),
    }),
    defineField("/exact_names", "Similar names", "", {
      options: { "": "Ask", false: "Merge", true: "Keep distinct" },
      when: makeIsSetPredicate("exact_names"),
    }),
    defineLinesField("presence_mark", "Presence codes", "One per line.", {
      when: makeIsSetPredicate("presence_mark"),
    }),
    defineLinesField("absence_mark", "Absence codes", "One per line.", {
      when: makeIsSetPredicate("absence_mark"),
    }),
  ];
  return { columns, details };
}
