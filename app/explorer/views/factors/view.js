// The Factors view: the latent factors of a table, its scores and its missing entries.

import { getColumn, getUnique } from "../../arrays.js";
import { formatList, quoteName } from "../../formatting.js";
import { makeRemovals } from "../../page/url-state.js";
import { InputRequired } from "../../requests/errors.js";
import { LEVEL_FIELD } from "../../settings/fields.js";
import { defineField } from "../../settings/settings.js";
import { defineColumnField, makeSurveyFields } from "../../tables/reader-fields.js";
import { describeSurvey, makeSourceCard } from "../../tables/source-card.js";
import { Table } from "../../tables/table.js";
import { createTableView } from "../../tables/table-view.js";
import { describeFit } from "./fit.js";
import { makeCompletedCard, makeImputedCard } from "./imputation.js";
import { makeLoadingsCard } from "./loadings.js";
import { makeScoresCard } from "./scores.js";
import { simulateMeasurements, simulateMutations } from "./simulations.js";
import { MAX_FACTORS, makeFactorsCard, makeSummaryCard } from "./summary.js";

const SURVEY_FIELDS = makeSurveyFields(["observations_in_rows", "observations_in_columns", "long"]);

const LOADINGS_FILE_FIELD = defineField("/loadings_file", "Known factors in a second file", "", {
  type: "file",
  hint: "Such as a signature catalog. Only the scores are then estimated.",
  fileName: (_, { state }) => Table.fromToken(state.loadings_file)?.file.name,
  errorPointers: ["/loadings", "/loading_labels", "/factor_names"],
  accept: (file) => ({ loadings_file: new Table(file).token }),
  action: {
    label: "Remove the known factors",
    className: "",
    needsText: true,
    changes: () => makeRemovals(["loadings_file"]),
  },
});

// Only the Gaussian likelihood has covariates.
const COUNT_COVARIATE_CHOICES = [
  { label: "Remove the covariates", changes: makeRemovals(["covariate_column"]) },
  { label: "Use the Gaussian likelihood", changes: { likelihood: "gaussian" } },
];

const COVARIATES_FIELD = defineColumnField("covariate_column", "Covariates", {
  type: "names",
  errorPointers: "/data/covariates",
  getAlternatives: ({ errors: [{ pointer }] }, { likelihood }) =>
    pointer === "/data/covariates" && likelihood !== "gaussian" ? COUNT_COVARIATE_CHOICES : [],
  hint: "For real values: a time or a position, near which a factor is used.",
  suggestions: (_, { preview: { layout, columns = [], row_names: rows = [], left_out: leftOut = [] } }) =>
    getUnique([...getColumn(leftOut, "name"), ...(layout === "observations_in_columns" ? rows : columns)]),
});

function getLoadingsTable(token) {
  const table = Table.fromToken(token);
  if (table) return table;
  throw new InputRequired({
    title: "Choose the second file again",
    text: "A link does not contain the file of known factors.",
    choices: [
      { label: "Choose the file of known factors…", fileField: LOADINGS_FILE_FIELD.name },
      { label: "Estimate the factors instead", changes: LOADINGS_FILE_FIELD.action.changes() },
    ],
  });
}

async function analyze(table, { loadings_file: token, ...options }, request, session) {
  const loadingsTable = token && getLoadingsTable(token);
  const readerOptions = { ...options, loadings_file: loadingsTable };
  const response = await table.uploadWithRequest(session, "Factorization", "factorization", readerOptions, request, {
    return_data: true,
  });
  const { source, scores, data } = response;
  const fit = describeFit(response, { hasKnownLoadings: Boolean(loadingsTable) });
  const details = describeSurvey(source, { observations: scores.length, labels: data.labels });
  details.entries.push(
    source.covariate_columns?.length && ["Covariates", formatList(source.covariate_columns.map(quoteName))],
    loadingsTable && ["Known factors", loadingsTable.file.name],
  );
  const cardMakers = [
    makeSummaryCard,
    ...(fit.usedFactors.length ? [makeLoadingsCard, makeScoresCard, makeFactorsCard] : []),
    ...(response.imputed.row.length ? [makeImputedCard, makeCompletedCard] : []),
  ];
  return [...cardMakers.map((makeCard) => makeCard(fit)), makeSourceCard(table, source, details)];
}

export default createTableView({
  name: "factors",
  title: "Factors",
  question: "Which factors explain this table?",
  intro: "Signatures, communities or topics, and how many there are. Missing entries are imputed.",
  emptyState: {
    text: "It needs a number for each observation and feature. A blank cell or NA is a missing entry.",
    table: {
      headings: ["plot", "oak", "hazel", "birch", "pine"],
      rows: [
        ["plot 1", "52", "31", "2", "0"],
        ["plot 2", "1", "0", "33", "61"],
        ["plot 3", "27", "14", "18", "NA"],
      ],
    },
    entries: [
      ["Counts", "Mutations in tumors, species in plots, or words in documents"],
      ["Real values", "Measurements, in any units"],
      ["Assumption", "Each observation is the sum of a few factors and noise, and entries are missing at random"],
    ],
  },
  simulations: [
    {
      name: "counts",
      label: "Mutation counts",
      text: "Counts of 96 mutation types in 48 tumors, from four signatures.",
      file: simulateMutations,
      settings: { layout: "observations_in_rows" },
    },
    {
      name: "measurements",
      label: "Measurements with missing entries",
      text: "Readings of 16 sensors in 120 runs, from three factors, with about 8% missing.",
      file: simulateMeasurements,
      settings: { layout: "observations_in_rows" },
    },
  ],
  columns: [...SURVEY_FIELDS.columns, COVARIATES_FIELD, LOADINGS_FILE_FIELD],
  details: SURVEY_FIELDS.details,
  requestFields: [
    defineField("/likelihood", "Likelihood", "", {
      options: { "": "Automatic", negative_binomial: "Negative binomial", gaussian: "Gaussian" },
      hint: "By default, negative binomial for counts and Gaussian for other values.",
    }),
    defineField("/max_factors", "Maximum factors", "64", {
      integer: true,
      min: 1,
      max: MAX_FACTORS,
      when: (_, { state }) => !state.loadings_file,
    }),
  ],
  modelFields: [
    // The setting `seed` is the simulation's.
    defineField("/seed", "Seed", "1", { name: "fit_seed", integer: true, min: 0 }),
    { ...LEVEL_FIELD, hint: "For imputed entries." },
  ],
  analyze,
});
