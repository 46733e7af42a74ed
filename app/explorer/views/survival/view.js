// The Survival view: survival curves, differences between groups, Cox regression and competing risks.
//
// Its cards take a `result`: {response, data, timeUnit, timeTitle, groupColumn, hasCauses, hasCovariates,
// isAdjusted}. Comparisons are adjusted if there are covariates and several groups.

import { getColumn, getUnique } from "../../arrays.js";
import { quoteName } from "../../formatting.js";
import { findUnusedColumns } from "../../tables/questions.js";
import { makeSourceCard } from "../../tables/source-card.js";
import { createTableView } from "../../tables/table-view.js";
import { describeTimeAxis } from "../../tables/time-unit.js";
import { makeAdjustedCurvesCard, makeAtRiskCard, makeCurvesCard, makeIncidenceCard } from "./curve-cards.js";
import { COLUMN_FIELDS, DETAIL_FIELDS, REQUEST_FIELDS } from "./fields.js";
import { makeForestCard, makeRegressionCard, splitTerm } from "./regression-cards.js";
import { SIMULATIONS } from "./simulations.js";
import { describeSource } from "./source.js";
import { makeGroupsCard, makeLateStartCard, makeSummaryCard } from "./summary-cards.js";

const GROUP_WORD = /^(group|grp|arm|treatment|treat|therapy|trt|rx|strata|stratum|cohort|sex|gender)$/;
const MAX_SUGGESTION_COUNT = 300;
// A fixed seed makes links and commands reproduce the intervals.
const SEED = 1;
const CARD_FACTORIES = [
  makeForestCard,
  makeIncidenceCard,
  makeAdjustedCurvesCard,
  makeCurvesCard,
  makeAtRiskCard,
  makeGroupsCard,
  makeRegressionCard,
];

/** Return the request's `categorical` and `reference_levels`, without the entries of removed `covariates`. */
function makeFactorOptions(covariates, categorical = [], referenceTerms = []) {
  if (!covariates) return {};
  const references = referenceTerms.map((term) => splitTerm(term, covariates, ": ")).filter((pair) => pair.length);
  return {
    categorical: categorical.filter((name) => covariates.includes(name)),
    reference_levels: Object.fromEntries(references),
  };
}

/** Return the names that the reference menus offer: `groups`, and `levels` as "covariate: level". */
function listSuggestions({ groups, regression }, covariates = []) {
  const terms = getUnique(getColumn(regression?.coefficients ?? [], "name"));
  return {
    groups: getColumn(groups.slice(0, MAX_SUGGESTION_COUNT), "name"),
    levels: terms.map((term) => splitTerm(term, covariates).join(": ")).filter(Boolean),
  };
}

const suggestGroupColumns = (source, options) =>
  (options.group_column ? [] : findUnusedColumns(source, options, GROUP_WORD)).map((name) => ({
    label: `Compare by ${quoteName(name)}`,
    changes: { group_column: name },
  }));

async function analyze(table, options, { time_unit, categorical, reference_levels, ...settings }, session) {
  const covariates = options.covariate_column;
  const request = { ...settings, ...makeFactorOptions(covariates, categorical, reference_levels), seed: SEED };
  const { response, data, source } = await table.fetchResult(
    session,
    "Survival analysis",
    "survival",
    options,
    request,
  );
  table.suggestions = listSuggestions(response, covariates);
  const result = {
    response,
    data,
    ...(options.start_date_column
      ? { timeUnit: "days", timeTitle: `Days since ${options.start_date_column}` }
      : describeTimeAxis(options.time_column?.[0] ?? "time", time_unit)),
    groupColumn: options.group_column,
    hasCauses: response.groups[0].causes.length > 0,
    hasCovariates: Boolean(covariates),
    isAdjusted: Boolean(covariates) && response.groups.length > 1,
  };
  const [headline, ...cards] =
    response.suggested_start === null
      ? [makeSummaryCard, ...CARD_FACTORIES].map((makeCard) => makeCard(result))
      : [makeLateStartCard(result)];
  return [
    { ...headline, choices: [...(headline.choices ?? []), ...suggestGroupColumns(source, options)] },
    ...cards.filter(Boolean),
    makeSourceCard(table, source, describeSource(response, source, options)),
  ];
}

export default createTableView({
  name: "survival",
  title: "Survival",
  question: "How long until the event?",
  intro: "Survival curves, group comparisons, hazard ratios and competing risks, from censored times to an event.",
  emptyState: {
    text: "Drop a file anywhere on this page. It needs a row for each subject, like this:",
    table: {
      headings: ["patient", "weeks", "relapsed", "arm", "age"],
      rows: [
        ["p1", "12", "1", "control", "61"],
        ["p2", "35", "0", "treated", "54"],
        ["p3", "27", "1", "treated", "70"],
      ],
    },
    entries: [
      ["Time", "The time to the event, or to the end of follow-up"],
      ["Event", "1 and 0, yes and no, or your own codes. Several event codes are competing risks."],
      ["Optional", "A group, an entry time and covariates"],
      ["Assumption", "Censoring is independent of the risk of the event"],
    ],
  },
  simulations: SIMULATIONS,
  columns: COLUMN_FIELDS,
  details: DETAIL_FIELDS,
  requestFields: REQUEST_FIELDS,
  analyze,
});
