// The Wear view: the time at which each unit reaches the failure threshold.
//
// Its cards take a `result`: {response, data, units (sorted by remaining life), selected, isUnitChosen, deadline,
// stresses, timeUnit, timeTitle, readingTitle, endTime (of the units' charts), lifeEndTime (of a new unit's chart)}.

import { argsort, getColumn, getExtent, getUnique, makeLinspace, selectByIndex } from "../../arrays.js";
import { quoteName, roundSignificant } from "../../formatting.js";
import { ApiError, catchApiError, InputRequired } from "../../requests/errors.js";
import { findUnusedColumns } from "../../tables/questions.js";
import { makeSourceCard } from "../../tables/source-card.js";
import { createTableView } from "../../tables/table-view.js";
import { parseDeadline } from "./deadline.js";
import { COLUMN_FIELDS, DETAIL_FIELDS, LIMIT_FIELD, MODEL_FIELDS, REQUEST_FIELDS } from "./fields.js";
import { makeLifeDistributionCard, makeLivesCard } from "./life-cards.js";
import { SIMULATIONS } from "./simulations.js";
import { describeAxes, describeSource } from "./source.js";
import { makeLifeStressCard } from "./stress.js";
import { makeStressRequest, parseStresses } from "./stress-settings.js";
import { makeSummaryCard } from "./summary-card.js";
import { makeFailureCard, makeReadingsCard } from "./unit-charts.js";
import { makeFailedUnitsCard, makeUnitsCard } from "./unit-tables.js";

const MAX_SUGGESTION_COUNT = 300;
const MAX_REFINED_UNITS = 200;
const TIME_STEP_COUNT = 60;
const LIFE_QUANTILES = [0.01, 0.05, 0.1, 0.5];
const STRESS_WORD = /^(stress|temp|temperature|celsius|voltage|volts?|load|pressure|humidity|rh)$/;
const UNIT_CARD_FACTORIES = [makeReadingsCard, makeUnitsCard, makeFailedUnitsCard, makeFailureCard];
const LIFE_CARD_FACTORIES = [makeLifeStressCard, makeLifeDistributionCard, makeLivesCard];
const LIMIT_REQUIRED_CARD = {
  title: "At what reading has a unit failed?",
  text: "If readings fall with wear, as a thickness does, the threshold is below the reading of a new unit.",
  inputs: [LIMIT_FIELD],
};

/** Sort by ascending remaining life, with failed units last. */
function sortByRemainingLife(units) {
  const lives = units.map(({ failed, remaining_life }) =>
    failed ? Infinity : (remaining_life.estimate ?? Number.MAX_VALUE),
  );
  return selectByIndex(units, argsort(lives));
}

/** The request is sent even without `limit`, because errors in the table are reported first. */
async function fetchForecast(table, options, request, session) {
  const outcome = await table.fetchResult(session, "Wear forecast", "wear", options, request).catch(catchApiError);
  if (!(outcome instanceof ApiError)) return outcome;
  if (request.limit !== undefined || outcome.errors[0]?.pointer !== LIMIT_FIELD.pointer) throw outcome;
  if (!table.preview) await table.loadPreview(session, options);
  throw new InputRequired(LIMIT_REQUIRED_CARD);
}

/** Return {endTime, lifeEndTime}. Under stress, the tested units fail much sooner than a new unit in use. */
function computeChartEnds({ times, units, acceleration, life_quantiles }) {
  const lifeEnd = times.at(-1);
  const [, lastInspection] = getExtent(getColumn(units, "last_time"));
  const [, lastFailure] = getExtent(units.map((unit) => unit.last_time + 1.1 * (unit.remaining_life.estimate ?? 0)));
  const end = acceleration.length
    ? Math.min(lastFailure, 2 * lastInspection)
    : Math.max(lifeEnd, lastInspection, Math.min(lastFailure, 3 * lifeEnd));
  const upperBounds = life_quantiles.map(({ high }) => high ?? 0);
  return { endTime: end, lifeEndTime: Math.min(1.05 * getExtent([lifeEnd, ...upperBounds])[1], 2 * lifeEnd) };
}

/** Return a finer grid than the server's default, which is too coarse for a steep rise. */
const makeTimeGrid = (end) => makeLinspace(0, end, TIME_STEP_COUNT + 1).map((time) => roundSignificant(time, 6));

/** Return `card` with a warning and a choice for each unread column whose name suggests a stress. */
function suggestStressColumns(card, { data, source }, options) {
  const canHaveStress = data.unit && !options.stress_column && options.layout !== "units_in_columns";
  const names = canHaveStress ? findUnusedColumns(source, options, STRESS_WORD) : [];
  const warnings = names.map(
    (name) => `Column '${name}' was not read. If it differs between units, the life of a new unit mixes its levels.`,
  );
  const choices = names.map((name) => ({
    label: `Use ${quoteName(name)} as an accelerating stress`,
    changes: { stress_column: name },
  }));
  return { ...card, warnings: [...card.warnings, ...warnings], choices };
}

const sortUnique = (values) => getUnique(values).sort((a, b) => a - b);

function selectUnit(units, name) {
  const selected = name === undefined ? units[0] : units.find(({ unit }) => unit === name);
  if (!selected) throw ApiError.fromPointer("/unit", `The table has no unit '${name}'. Choose another.`);
  return selected;
}

async function analyze(table, options, settings, session) {
  const { limit, start, model, screen_readings, level, life_quantile: extraQuantile = [] } = settings;
  const stresses = parseStresses(options.stress_column ?? [], settings);
  const life_quantiles = sortUnique(LIFE_QUANTILES.concat(extraQuantile));
  const request = { limit, start, model, screen_readings, level, life_quantiles, ...makeStressRequest(stresses) };
  const initial = await fetchForecast(table, options, request, session);

  const axes = describeAxes(initial, options, settings.time_unit);
  const ends = computeChartEnds(initial.response);
  const deadline = settings.deadline && parseDeadline(settings.deadline.trim(), initial, axes.timeUnit);
  const isRefined = initial.response.units.length <= MAX_REFINED_UNITS;
  const grid = isRefined ? makeTimeGrid(ends.lifeEndTime) : initial.response.times;
  const unitGrid = isRefined || stresses.length ? makeTimeGrid(ends.endTime) : [];
  const times = sortUnique([...grid, ...unitGrid, ...(deadline?.ages.values() ?? [])]);
  const forecast =
    unitGrid.length || deadline ? await fetchForecast(table, options, { ...request, times }, session) : initial;

  const units = sortByRemainingLife(forecast.response.units);
  table.suggestions = getColumn(units.slice(0, MAX_SUGGESTION_COUNT), "unit");
  const selection = { selected: selectUnit(units, settings.unit), isUnitChosen: settings.unit !== undefined };
  const result = { ...forecast, units, deadline, stresses, ...selection, ...axes, ...ends };
  const factories = stresses.length
    ? [...LIFE_CARD_FACTORIES, ...UNIT_CARD_FACTORIES]
    : [...UNIT_CARD_FACTORIES, ...LIFE_CARD_FACTORIES];
  return [
    suggestStressColumns(makeSummaryCard(result), forecast, options),
    ...factories.map((makeCard) => makeCard(result)).filter(Boolean),
    makeSourceCard(table, forecast.source, describeSource(forecast, options)),
  ];
}

export default createTableView({
  name: "wear",
  title: "Wear",
  question: "When will each unit fail?",
  intro: "Remaining useful life, B-lives and accelerated tests, from inspections of cracks, thickness or drift.",
  emptyState: {
    text: "Drop a file anywhere on this page. It needs a row for each reading, like this, or a column for each unit or time:",
    table: {
      headings: ["unit", "hours", "clearance"],
      rows: [
        ["bearing 1", "250", "0.12"],
        ["bearing 1", "500", "0.31"],
        ["bearing 2", "250", "0.09"],
      ],
    },
    entries: [
      ["Time", "The unit's age, or the date of the inspection"],
      ["Reading", "A measurement that rises or falls with wear"],
      ["Optional", "Each unit's stress in an accelerated test"],
      ["Assumption", "The units are of one type, and their operating conditions do not change"],
    ],
  },
  simulations: SIMULATIONS,
  columns: COLUMN_FIELDS,
  details: DETAIL_FIELDS,
  requestFields: REQUEST_FIELDS,
  modelFields: MODEL_FIELDS,
  analyze,
});
