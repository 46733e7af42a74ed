// The settings of the Wear view.

import { getColumn } from "../../arrays.js";
import { makeRemovals } from "../../page/url-state.js";
import { LEVEL_FIELD } from "../../settings/fields.js";
import { defineField } from "../../settings/settings.js";
import {
  defineColumnField,
  IGNORE_FIELD,
  makeDefaultColumnPlaceholder,
  makeIsSetPredicate,
} from "../../tables/reader-fields.js";
import { TIME_UNIT_FIELD } from "../../tables/time-unit.js";
import { STRESS_FIELDS } from "./stress-settings.js";

export const LAYOUT_OPTIONS = {
  "": "Automatic",
  long: "Row per reading",
  units_in_columns: "Column per unit",
  times_in_columns: "Column per time",
};

export const LIMIT_FIELD = defineField("/limit", "Failure threshold", "", {
  optional: true,
  hint: "The reading at which a unit has failed.",
});

/** A wide table has no column of times or of readings, so those questions also offer the wide layouts. */
function getWideLayoutChoices({ layout }) {
  const removals = makeRemovals(["unit_column", "time_column", "reading_column"]);
  const choices = [
    { label: "None: each column is an inspection time", changes: { ...removals, layout: "times_in_columns" } },
    { label: "None: each column is a unit", changes: { ...removals, layout: "units_in_columns" } },
  ];
  return !layout || layout === "long" ? choices : [];
}

export const COLUMN_FIELDS = [
  defineField("/layout", "Layout", "", {
    options: LAYOUT_OPTIONS,
    resets: ["unit"],
    question: "How are the readings laid out?",
    getAlternatives: (_, state) =>
      state.layout ? [] : [{ label: `Layout: ${LAYOUT_OPTIONS.long}`, changes: { layout: "long" } }],
  }),
  defineColumnField("unit_column", "Unit column", {
    question: "Which column identifies the units?",
    placeholder: (texts, context) =>
      texts.layout === "times_in_columns" ? "Automatic" : makeDefaultColumnPlaceholder("unit")(texts, context),
    when: ({ layout }) => layout !== "units_in_columns",
    resets: ["unit", "single_unit"],
  }),
  defineField("/single_unit", "Units", "", {
    options: { "": "Automatic", true: "All one unit" },
    when: makeIsSetPredicate("single_unit"),
  }),
  defineColumnField("time_column", "Time column", {
    question: "Which column has the ages or dates?",
    getQuestionChoices: getWideLayoutChoices,
    placeholder: makeDefaultColumnPlaceholder("time"),
    when: ({ layout }) => layout !== "times_in_columns",
  }),
  defineColumnField("reading_column", "Reading column", {
    question: "Which column has the readings?",
    getQuestionChoices: getWideLayoutChoices,
    placeholder: makeDefaultColumnPlaceholder("reading"),
    when: ({ layout }) => !layout || layout === "long",
  }),
  defineColumnField("stress_column", "Stress columns", {
    type: "names",
    hint: "For an accelerated test, such as temperature.",
    errorPointers: "/data/stress",
    when: ({ layout }) => layout !== "units_in_columns",
    resets: getColumn(STRESS_FIELDS, "name"),
  }),
];

export const DETAIL_FIELDS = [IGNORE_FIELD];

export const REQUEST_FIELDS = [
  LIMIT_FIELD,
  ...STRESS_FIELDS,
  defineField("/deadline", "Fails by", "", { type: "text", hint: "An age or a date: which units will have failed?" }),
  defineField("/unit", "Selected unit", "", {
    type: "name",
    placeholder: "Next to fail",
    suggestions: (_, { table }) => table?.suggestions,
  }),
  defineField("/life_quantile", "Extra B-life", "", {
    optional: true,
    fraction: true,
    errorPointers: "/life_quantiles",
    hint: "A fraction failed, such as 0.1%.",
  }),
  TIME_UNIT_FIELD,
  LEVEL_FIELD,
];

const defineParameterField = (name, label, hint) =>
  defineField(`/model/${name}`, label, "", { optional: true, min: 0, placeholder: "Automatic", hint });

export const MODEL_FIELDS = [
  defineField("/start", "Initial reading", "", {
    optional: true,
    placeholder: "Automatic",
    hint: "The reading of a new unit.",
  }),
  defineField("/screen_readings", "Outliers and renewals", "", {
    options: { "": "Detect", false: "Use every reading" },
    convert: JSON.parse,
  }),
  defineParameterField("exponent", "Exponent", "Mean wear grows as this power of age."),
  defineParameterField("unit_spread", "Variation between units", "The coefficient of variation of the rate."),
  defineParameterField("noise", "Measurement error", "Its standard deviation."),
];
