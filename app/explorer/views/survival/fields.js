// The settings of the Survival view.

import { quoteName } from "../../formatting.js";
import { LEVEL_FIELD } from "../../settings/fields.js";
import { defineField, splitLines } from "../../settings/settings.js";
import { makeIgnoreChoice } from "../../tables/questions.js";
import {
  defineColumnField,
  defineLinesField,
  IGNORE_FIELD,
  makeDefaultColumnPlaceholder,
  makeIsSetPredicate,
} from "../../tables/reader-fields.js";
import { TIME_UNIT_FIELD } from "../../tables/time-unit.js";

/** The reader asks about an unread column that resembles a count, an entry time or a subject ID. */
function getIgnoreAlternative({ errors: [{ column }] }, state) {
  return column && !Object.values(state).includes(column)
    ? [makeIgnoreChoice(`No: ignore ${quoteName(column)}`, column, state)]
    : [];
}

const defineRoleField = (name, label, hint) =>
  defineColumnField(name, label, { placeholder: "None", hint, getAlternatives: getIgnoreAlternative });

function listUnusedColumns({ time_column, event_column, entry_column, group_column }, { preview }) {
  const usedColumns = [...splitLines(time_column || "time"), event_column || "event", entry_column, group_column];
  return preview.columns?.filter((name) => !usedColumns.includes(name));
}

const hasCovariates = ({ covariate_column }) => Boolean(covariate_column);

export const COLUMN_FIELDS = [
  defineColumnField("time_column", "Time column", {
    question: "Which column has the follow-up times?",
    placeholder: makeDefaultColumnPlaceholder("time"),
    repeatable: true,
  }),
  defineColumnField("event_column", "Event column", {
    question: "Which column has the event indicator?",
    placeholder: makeDefaultColumnPlaceholder("event"),
    resets: ["event_value", "censored_value"],
  }),
  defineRoleField("entry_column", "Entry column", "For delayed entry (left truncation)."),
  defineColumnField("group_column", "Group column", {
    placeholder: "None",
    resets: ["exact_groups", "reference_group"],
  }),
  defineColumnField("covariate_column", "Covariates", {
    type: "names",
    hint: "For hazard ratios and adjusted curves.",
    suggestions: listUnusedColumns,
  }),
];

export const DETAIL_FIELDS = [
  defineLinesField("event_value", "Event codes", "One per line. All other values are censored."),
  defineLinesField("censored_value", "Censoring codes", "One per line. All other values are competing events."),
  defineColumnField("start_date_column", "Start date column", {
    placeholder: "None",
    hint: "If the times are dates, they are counted in days from this one.",
    question: "Which column has the start dates?",
  }),
  defineRoleField("count_column", "Count column", "The number of subjects in each row."),
  defineRoleField("subject_column", "Subject column", "If a subject has several intervals."),
  IGNORE_FIELD,
  defineLinesField("keep", "Keep as data", "Numbers that resemble a missing-value code.", {
    when: makeIsSetPredicate("keep"),
  }),
  defineField("/exact_groups", "Similar group names", "", {
    options: { "": "Ask", false: "Merge", true: "Keep distinct" },
    when: makeIsSetPredicate("exact_groups"),
  }),
];

export const REQUEST_FIELDS = [
  defineField("/reference_group", "Reference group", "", {
    type: "name",
    placeholder: "Automatic",
    suggestions: (_, { table }) => table?.suggestions?.groups,
    when: ({ group_column }) => Boolean(group_column),
  }),
  defineField("/categorical", "Treat as categorical", "", {
    type: "names",
    hint: "Covariates whose numbers are codes.",
    suggestions: ({ covariate_column }) => splitLines(covariate_column),
    when: hasCovariates,
  }),
  defineField("/reference_levels", "Reference levels", "", {
    type: "names",
    placeholder: "Change…",
    suggestions: (_, { table }) => table?.suggestions?.levels,
    getKey: (term) => term.split(": ")[0],
    when: (texts, { table, state }) =>
      hasCovariates(texts) && Boolean(state.reference_levels || table?.suggestions?.levels.length),
  }),
  defineField("/horizon", "Horizon", "", {
    optional: true,
    exclusiveMin: 0,
    placeholder: "Automatic",
    hint: "The end of the restricted mean.",
  }),
  defineField("/given_survival_to", "Start from", "", {
    optional: true,
    min: 0,
    placeholder: "Automatic",
    hint: "Conditions on survival to this time.",
  }),
  TIME_UNIT_FIELD,
  LEVEL_FIELD,
];
