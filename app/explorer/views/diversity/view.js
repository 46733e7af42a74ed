// The Diversity view: Hill numbers of groups at equal sample coverage or size.

import { getColumn, getUnique } from "../../arrays.js";
import { parseNumber } from "../../formatting.js";
import { ApiError, catchApiError } from "../../requests/errors.js";
import { LEVEL_FIELD } from "../../settings/fields.js";
import { defineField } from "../../settings/settings.js";
import { defineColumnField, LAYOUTS, makeSurveyFields } from "../../tables/reader-fields.js";
import { createTableView } from "../../tables/table-view.js";
import { MAX_COLORED_GROUPS, makeCurvesCard, makeEstimatesCard } from "./charts.js";
import { simulateHabitats } from "./simulations.js";
import { makeGroupQuestion, makeGroupsSourceCard, suggestGroupings } from "./source.js";
import { makeSummaryCard } from "./summary.js";
import { makeDifferencesCard, makeStandardizedCard } from "./tables.js";

const SURVEY_FIELDS = makeSurveyFields(Object.keys(LAYOUTS));
const [MAX_ORDER, MAX_ORDER_COUNT] = [10, 6];
// A fixed seed makes links and commands reproduce the intervals.
const SEED = 1;

const LAYOUT_DETAILS = {
  long: "A row for each record of a species in a plot or sample",
  abundances: "A row for each species, with a column of counts for each group, or with a group and a count",
  frequencies: "A column for each group: its number of samples, then how many contain each species",
};

const UNIT_FIELD = defineField("/unit", "Sampling unit", "", {
  options: { "": "Automatic", observations: "Observations", individuals: "Individuals" },
  resets: ["sample_size"],
});

function parseOrders(text) {
  const orders = getUnique(
    text
      .split(/[\s,;]+/)
      .filter(Boolean)
      .map(parseNumber),
  );
  const isValid = (order) => order >= 0 && order <= MAX_ORDER;
  if (orders.length && orders.length <= MAX_ORDER_COUNT && orders.every(isValid)) return orders;
  throw ApiError.fromPointer("/orders", `Give up to ${MAX_ORDER_COUNT} numbers from 0 to ${MAX_ORDER}, as in 0, 1, 2.`);
}

const defineGroupField = (name, label, overrides) =>
  defineField(`/${name}`, label, "", { suggestions: (_, { table }) => table?.suggestions, ...overrides });

async function analyze(table, options, { highlight, ...request }, session) {
  const response = await table
    .uploadWithRequest(session, "Diversity", "diversity", options, { ...request, seed: SEED })
    .catch(catchApiError);
  if (response instanceof ApiError) {
    const isGroupError = /^\/groups\/\d/.test(response.errors[0]?.pointer) && !response.remedies.length;
    if (!isGroupError) throw response;
    if (!table.preview?.columns) await table.loadPreview(session, options);
    throw makeGroupQuestion(response, { ...options, ...request }, table.preview, [UNIT_FIELD]);
  }
  const hasComparison = response.groups.length > 1;
  table.suggestions = getColumn(response.groups, "name");
  const result = { ...response, level: request.level, highlight };
  const summary = makeSummaryCard(result);
  return [
    hasComparison || options.group_column ? summary : { ...summary, choices: suggestGroupings(response.source) },
    makeCurvesCard(result),
    hasComparison && makeEstimatesCard(result),
    makeStandardizedCard(result),
    hasComparison && makeDifferencesCard(result),
    makeGroupsSourceCard(table, response, options),
  ].filter(Boolean);
}

export default createTableView({
  name: "diversity",
  title: "Diversity",
  question: "Which group is more diverse?",
  intro: "Species richness and Hill numbers at equal sample coverage, with rarefaction and extrapolation curves.",
  emptyState: {
    text: "It needs the counts of species in each group, or a table of plots with a column that names their groups.",
    table: {
      headings: ["species", "meadow", "scrub", "woodland"],
      rows: [
        ["Carabus nemoralis", "2", "11", "38"],
        ["Amara aenea", "64", "9", "0"],
        ["Abax ater", "0", "1", "17"],
      ],
    },
    entries: [
      ["Groups", "Habitats, treatments, sites or years"],
      ["Assumption", "Each group is an independent random sample of its community, with its rare species included"],
    ],
  },
  simulations: [
    {
      name: "habitats",
      label: "Beetles in three habitats",
      text: "Counts of beetles in three habitats, which were sampled with unequal effort.",
      file: simulateHabitats,
      settings: { layout: "abundances" },
    },
  ],
  columns: [
    ...SURVEY_FIELDS.columns.map((field) =>
      field.name === "layout" ? { ...field, optionDetails: LAYOUT_DETAILS } : field,
    ),
    defineColumnField("group_column", "Group column", {
      placeholder: "Automatic",
      resets: ["reference_group", "highlight", "sample_size"],
      suggestions: (_, { preview }) =>
        preview.layout === "observations_in_columns"
          ? getUnique([...getColumn(preview.left_out ?? [], "name"), ...(preview.row_names ?? [])])
          : preview.columns,
    }),
  ],
  details: SURVEY_FIELDS.details,
  requestFields: [
    defineGroupField("reference_group", "Reference", {
      type: "name",
      placeholder: "First group",
      when: (_, { state, table }) => Boolean(state.reference_group) || table?.suggestions?.length > 1,
    }),
    defineGroupField("highlight", "Groups in color", {
      type: "names",
      when: (_, { state, table }) => Boolean(state.highlight) || table?.suggestions?.length > MAX_COLORED_GROUPS,
    }),
    defineField("/coverage", "At coverage", "", {
      fraction: true,
      optional: true,
      placeholder: "Auto",
      resets: ["sample_size"],
      hint: "By default, the highest that every group reaches at twice its sample size.",
    }),
    defineField("/sample_size", "At sample size", "", {
      optional: true,
      integer: true,
      min: 1,
      placeholder: "None",
      resets: ["coverage"],
    }),
    UNIT_FIELD,
    defineField("/orders", "Orders q", "0, 1, 2", {
      type: "text",
      convert: parseOrders,
      hint: "Higher orders give less weight to rare species.",
    }),
    LEVEL_FIELD,
  ],
  analyze,
});
