// The Occurrence view: occurrence probabilities along one covariate or over two.

import {
  getColumn,
  getExtent,
  getTopIndices,
  getUnique,
  makeIndices,
  makeLinspace,
  selectByIndex,
} from "../../arrays.js";
import { formatList, quoteName } from "../../formatting.js";
import { makeRemovals, readUrlState } from "../../page/url-state.js";
import { ApiError, InputRequired } from "../../requests/errors.js";
import { LEVEL_FIELD } from "../../settings/fields.js";
import { defineField } from "../../settings/settings.js";
import { makeColumnQuestion } from "../../tables/questions.js";
import { defineColumnField, makeSurveyFields } from "../../tables/reader-fields.js";
import { describeSurvey, makeSourceCard } from "../../tables/source-card.js";
import { Table } from "../../tables/table.js";
import { createTableView } from "../../tables/table-view.js";
import { makeFeaturesCard, makeNewFeaturesCard, makeProbabilityCard, makeSummaryCard } from "./cards.js";
import { makeCovariateAxes } from "./covariate-axes.js";
import { simulateHillside } from "./simulations.js";

const GRID_SIZE = 21;
const MAX_SUGGESTION_COUNT = 300;
const SURVEY_FIELDS = makeSurveyFields(["observations_in_rows", "observations_in_columns", "long"]);

/** If observations are in columns, the candidates are the row names. */
function getCovariateCandidates(source) {
  const { columns = [], row_names: rows = [], left_out: exclusions = [], layout } = source;
  const variables = getColumn(
    exclusions.filter(({ reason }) => reason === "variable"),
    "name",
  );
  const keys = [source.name_column, source.observation_columns, source.feature_columns, source.value_column].flat();
  return getUnique([...variables, ...(layout === "observations_in_columns" ? rows : columns)]).filter(
    (name) => !keys.includes(name),
  );
}

const COVARIATES_FIELD = defineColumnField("covariate_column", "Covariates", {
  type: "names",
  question: "Which column is the covariate?",
  hint: "One gives a gradient, and two a map.",
  suggestions: (_, { state, preview }) =>
    Table.fromToken(state.covariates_file)?.preview?.columns?.slice(1) ?? getCovariateCandidates(preview),
});

/** Selected covariates are kept only if `file` can be the one that they were selected from. */
function acceptCovariatesFile(file) {
  const token = readUrlState().state.covariates_file;
  const isSameFile = token && (Table.fromToken(token)?.file.name ?? file.name) === file.name;
  const removals = makeRemovals(isSameFile ? [] : ["covariate_column", "categorical_column"]);
  return { ...removals, covariates_file: new Table(file).token };
}

const COVARIATES_FILE_FIELD = defineField("/covariates_file", "Covariates in a second file", "", {
  type: "file",
  hint: "Its first column names the observations.",
  fileName: (_, { state }) => Table.fromToken(state.covariates_file)?.file.name,
  accept: acceptCovariatesFile,
  action: {
    label: "Remove the second file",
    needsText: true,
    changes: () => makeRemovals(["covariates_file", "covariate_column", "categorical_column"]),
  },
});

const COVARIATES_FILE_CHOICE = { label: "Choose a file of covariates…", fileField: COVARIATES_FILE_FIELD.name };

async function loadCovariatesTable(token, session) {
  const table = Table.fromToken(token);
  if (!table) {
    throw new InputRequired({
      title: "Choose the second file again",
      text: "A link does not contain the file of covariates.",
      choices: [COVARIATES_FILE_CHOICE],
    });
  }
  if (!table.preview) await table.loadPreview(session);
  return table;
}

const isCategorical = (values) => typeof values[0] === "string";

/** Return the median of numbers, or the mode of levels. */
function computeTypicalValue(values) {
  if (!isCategorical(values)) return values.toSorted((a, b) => a - b)[values.length >> 1];
  const groups = [...Map.groupBy(values, String).values()];
  return groups.sort((a, b) => b.length - a.length)[0][0];
}

/** Return a grid over the first two covariates, with the others fixed at typical values. */
function makeGridSlice(points) {
  const columns = points[0].map((_, axis) => getColumn(points, axis));
  const [xValues, yValues] = columns
    .slice(0, 2)
    .map((values) => getUnique(isCategorical(values) ? values : makeLinspace(...getExtent(values), GRID_SIZE)));
  const fixedValues = columns.slice(2).map(computeTypicalValue);
  return xValues.flatMap((x) => yValues.map((y) => [x, y, ...fixedValues]));
}

function findFeatureIndex({ labels, probabilities }, name) {
  if (labels.includes(name)) return labels.indexOf(name);
  if (name !== undefined) throw ApiError.fromPointer("/feature", `The table has no feature '${name}'. Choose another.`);
  if (!labels.length) throw ApiError.fromPointer("/file", "No feature occurs in this table. Choose another.");
  const spans = makeIndices(labels.length).map((index) => getExtent(getColumn(probabilities, index)));
  return getTopIndices(
    spans.map(([low, high]) => high - low),
    1,
  )[0];
}

async function analyze(table, { covariates_file: token, ...options }, { feature: name, ...request }, session) {
  if (!token && !options.covariate_column) {
    const { source } = await table.fetchResult(session, "Frequency counts", "tally", {
      ...options,
      categorical_column: undefined,
    });
    const text = "It can be a depth, a date, a coordinate or a category. For a map, add a second one afterward.";
    throw makeColumnQuestion(COVARIATES_FIELD, getCovariateCandidates(source), text, [COVARIATES_FILE_CHOICE]);
  }
  const readerOptions = { ...options, covariates_file: token && (await loadCovariatesTable(token, session)) };
  const { data, source } = await table.read(session, "occurrence", readerOptions, request);
  const names = source.covariate_columns;
  const at = names.length > 2 ? makeGridSlice(data.covariates) : undefined;
  const { response } = await table.fetchResult(session, "Occurrence probabilities", "occurrence", readerOptions, {
    ...request,
    at,
  });
  table.suggestions = selectByIndex(
    response.labels,
    getTopIndices(getColumn(response.features, "incidence"), MAX_SUGGESTION_COUNT),
  );

  const axes = makeCovariateAxes(source, response.at);
  const result = { response, data, axes, featureIndex: findFeatureIndex(response, name) };
  const details = describeSurvey(source, data);
  const describeFixedAxis = (axis) => `${quoteName(axis.name)} at ${axis.format(axis.getValue(response.at[0]))}`;
  const origin = token ? `, with the file ${quoteName(readerOptions.covariates_file.file.name)}` : "";
  details.entries.push(
    ["Covariates", formatList(names.map(quoteName)) + origin],
    axes.length > 2 && ["Fixed in the maps", formatList(axes.slice(2).map(describeFixedAxis))],
  );
  return [
    ...[makeSummaryCard, makeProbabilityCard, makeNewFeaturesCard, makeFeaturesCard].map((makeCard) =>
      makeCard(result),
    ),
    makeSourceCard(table, source, details),
  ];
}

export default createTableView({
  name: "occurrence",
  title: "Occurrence",
  question: "Where does each feature occur?",
  intro: "Each species' probability of occurrence along a gradient or on a map, and where new ones are likeliest.",
  emptyState: {
    text: "Drop a file anywhere on this page. It needs the features and covariates of each observation, like this:",
    table: {
      headings: ["plot", "elevation", "oak", "pine"],
      rows: [
        ["p1", "420", "1", "0"],
        ["p2", "760", "1", "1"],
        ["p3", "1150", "0", "1"],
      ],
    },
    entries: [
      ["Covariates", "Numbers, dates or categories, in this file or in a second one"],
      ["Other layouts", "A column for each observation, or long records"],
      ["Assumption", "Observations with similar covariates have similar features"],
    ],
  },
  simulations: [
    {
      name: "gradient",
      label: "Elevation gradient",
      file: simulateHillside,
      settings: { layout: "observations_in_rows", covariate_column: "elevation" },
      text: "Plant species on 120 plots, each species with its own optimum.",
    },
    {
      name: "map",
      label: "Map",
      file: simulateHillside,
      settings: { layout: "observations_in_rows", covariate_column: "longitude\nlatitude", ignore: "elevation" },
      text: "The same kind of survey, by longitude and latitude.",
    },
  ],
  columns: [...SURVEY_FIELDS.columns, COVARIATES_FIELD, COVARIATES_FILE_FIELD],
  details: [
    ...SURVEY_FIELDS.details,
    defineColumnField("categorical_column", "Treat as categorical", {
      type: "names",
      hint: "Covariates whose numbers are codes.",
      suggestions: (_, { preview }) => preview.covariate_columns,
    }),
  ],
  requestFields: [
    defineField("/feature", "Feature", "", {
      type: "name",
      placeholder: "Most variable",
      suggestions: (_, { table }) => table?.suggestions,
    }),
    LEVEL_FIELD,
  ],
  analyze,
});
