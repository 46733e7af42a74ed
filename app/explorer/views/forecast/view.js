// The Forecast view: the number of unseen features of a table.

import { getUnique, makeLinspace } from "../../arrays.js";
import { formatNumber } from "../../formatting.js";
import { replaceUrlState } from "../../page/url-state.js";
import { ApiError } from "../../requests/errors.js";
import { LEVEL_FIELD } from "../../settings/fields.js";
import { defineField } from "../../settings/settings.js";
import { makeColumnQuestion } from "../../tables/questions.js";
import { LAYOUTS, makeIsSetPredicate, makeSurveyFields } from "../../tables/reader-fields.js";
import { describeSurvey, makeSourceCard, SOURCE_TITLE } from "../../tables/source-card.js";
import { createTableView } from "../../tables/table-view.js";
import { makeAccumulationCard, makeCoverageCard, makeSummaryCard, makeTopFeaturesCard } from "./cards.js";
import { COUNT_SETTINGS, decodeCounts, encodeCounts } from "./counts.js";
import { simulateSurvey } from "./simulations.js";

const HORIZON_COUNT = 25;
const NO_COUNTS_MESSAGE =
  "This table has presences or amounts, and no counts of individuals. Use observations as the sampling unit.";

/** A file and its link are both forecast from the encoded counts, so their results are identical. */
async function fetchForecastCards(counts, { unit: selected, more: maxHorizon, ...request }, session) {
  const byUnit = decodeCounts(counts);
  const unit =
    selected ?? (byUnit.individuals && byUnit.observations.sampleSize === 1 ? "individuals" : "observations");
  if (!byUnit[unit]) throw ApiError.fromPointer("/unit", NO_COUNTS_MESSAGE);
  const { data, sampleSize } = byUnit[unit];
  const more = getUnique(makeLinspace(0, maxHorizon ?? 3 * sampleSize, HORIZON_COUNT).map(Math.round));
  const response = await session.fetchRecorded("Forecast", "forecast", { data, unit, more, ...request });
  return [makeSummaryCard, makeAccumulationCard, makeCoverageCard].map((makeCard) => makeCard(response, request));
}

function describeCounts(counts) {
  const { observations, individuals, featureCount } = decodeCounts(counts);
  return [
    ["Observations", formatNumber(observations.sampleSize)],
    ["Features", formatNumber(featureCount)],
    individuals && ["Individuals", formatNumber(individuals.sampleSize)],
  ];
}

/** Throw a question if individuals are requested from a long table whose column of counts was not read. */
function requireCountColumn(source, { unit }) {
  if (unit !== "individuals" || source.layout !== "long" || source.value_column || !source.ignored_columns?.length)
    return;
  throw makeColumnQuestion(
    { name: "value_column", label: "Amount column", question: "Which column has the numbers of individuals?" },
    source.ignored_columns,
    "These columns have not been read.",
    [{ label: "None: each row is one individual", changes: { rows_are_individuals: "true" } }],
  );
}

async function analyze(table, options, { rows_are_individuals, ...request }, session) {
  const { data, source } = await table.fetchResult(session, "Frequency counts", "tally", options);
  if (!rows_are_individuals) requireCountColumn(source, request);
  const counts = encodeCounts(data);
  replaceUrlState(counts);
  const cards = await fetchForecastCards(counts, request, session);
  const entries = describeCounts(counts);
  if (data.spectrum) return [...cards, makeSourceCard(table, source, { entries })];
  const details = describeSurvey(source, data);
  details.entries.push(entries.at(-1));
  return [...cards, makeTopFeaturesCard(data), makeSourceCard(table, source, details)];
}

async function analyzeLink(state, { rows_are_individuals: _, ...request }, session) {
  const text =
    "This forecast comes from the counts in the link, " +
    "which contains no file. Choose the file again to change how it is read.";
  const entries = describeCounts(state);
  return [...(await fetchForecastCards(state, request, session)), { title: SOURCE_TITLE, text, entries }];
}

export default createTableView({
  name: "forecast",
  title: "Forecast",
  question: "How much is still unseen?",
  intro: "New species, variants or faults in further samples, with sample coverage and total richness.",
  emptyState: {
    text: "Drop a file anywhere on this page. It records which features occur in which observations, like this:",
    table: {
      headings: ["plot", "oak", "ash", "elm"],
      rows: [
        ["p1", "3", "0", "1"],
        ["p2", "0", "2", "0"],
        ["p3", "5", "1", "0"],
      ],
    },
    entries: [
      ["Examples", "Species on plots, variants in genomes, or faults in test runs"],
      ["Other layouts", "A column for each observation, long records, a list of counts or a frequency spectrum"],
      ["Assumption", "The observations are exchangeable, and later ones come from the same population"],
    ],
  },
  simulations: [
    {
      name: "default",
      label: "Vegetation survey",
      file: simulateSurvey,
      settings: { layout: "observations_in_rows" },
      text: "Species counts on 30 plots, drawn from a beta process with finite richness.",
    },
  ],
  ...makeSurveyFields(Object.keys(LAYOUTS)),
  requestFields: [
    defineField("/unit", "Sampling unit", "", {
      options: { "": "Automatic", observations: "Observations", individuals: "Individuals" },
      resets: ["more"],
    }),
    defineField("/rows_are_individuals", "A row is", "", {
      options: { "": "Ask", true: "One individual" },
      when: makeIsSetPredicate("rows_are_individuals"),
    }),
    defineField("/more", "Additional samples", "", {
      optional: true,
      integer: true,
      min: 1,
      max: 1e9,
      placeholder: "Automatic",
      hint: "By default, three times the sample size.",
    }),
    defineField("/target_coverage", "Target coverage", "99%", {
      fraction: true,
      optional: true,
      hint: "Gives the effort needed to reach it.",
    }),
    LEVEL_FIELD,
  ],
  analyze,
  linked: { names: COUNT_SETTINGS, has: (state) => Boolean(state.counts), analyze: analyzeLink },
});
