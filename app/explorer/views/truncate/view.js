// The Truncate view: the truncation error of each method against the expected atom count.

import { getColumn, getExtent, getUnique, makeLinspace } from "../../arrays.js";
import { makeLogAxis } from "../../charts/ticks.js";
import { makeLine, makeVerticalLine, PALETTE, TEXT_COLOR } from "../../charts/traces.js";
import { formatCount, formatPercent, roundSignificant } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import { ApiError, catchApiError } from "../../requests/errors.js";
import { PROCESS_FIELDS } from "../../settings/fields.js";
import { FINITE_METHODS, METHODS, makeTruncation, makeTruncationFields } from "../../settings/truncation-fields.js";
import { makeDiagnosticsCard } from "../diagnostics.js";
import { fetchRequirementsCard, findTarget } from "./requirements.js";

const BUDGET_COUNT = 14;
const WEIGHT_COUNT = 60;
const MAX_FINITE_ATOM_COUNT = 1e15;

const getMethodColor = (method) => PALETTE[Object.keys(METHODS).indexOf(method)];

/** Return the diagnostics of every applicable method, at atom budgets around the selected one. */
async function compareMethods({ process, truncation: { observations } }, selected, session) {
  const maxBudget = Math.max(1.3 * selected.expected_atoms, 4 * process.mass, BUDGET_COUNT);
  const budgets = getUnique(
    makeLinspace(maxBudget / BUDGET_COUNT, maxBudget, BUDGET_COUNT).map((atoms) => Math.round(roundSignificant(atoms))),
  );
  // The ranked method meets any budget, and its response lists the other methods that do.
  const responses = await session.fetchEach(
    "Each method at each budget of atoms",
    "truncation",
    budgets,
    (expected_atoms) => ({
      process,
      truncation: { method: "ranked", expected_atoms, observations },
    }),
  );
  // The finite methods require discount 0. For a gamma process their total mass has no error to plot.
  for (const method of process.kind === "beta" && process.discount === 0 ? FINITE_METHODS : []) {
    const counts = budgets.filter((atoms) => atoms > process.mass && atoms <= MAX_FINITE_ATOM_COUNT);
    const makeBody = (atom_count) => ({ process, truncation: { method, atom_count } });
    responses.push(
      ...(await session.fetchEach(`${METHODS[method]} at each number of atoms`, "truncation", counts, makeBody)),
    );
  }
  return responses.flatMap(({ diagnostics, alternatives }) => [diagnostics, ...alternatives]);
}

/** Return a curve for each method that has the metric. Zeros are omitted, since the axis is logarithmic. */
function makeMethodCurves(rows, getMetric, { suffix = "", ...style } = {}) {
  return Object.entries(METHODS).flatMap(([method, name]) => {
    const methodRows = rows.filter((row) => row.method === method && getMetric(row) > 0);
    return methodRows.length
      ? [
          makeLine(
            name + suffix,
            getColumn(methodRows, "expected_atoms"),
            methodRows.map(getMetric),
            getMethodColor(method),
            style,
          ),
        ]
      : [];
  });
}

/** Plotly formats a logarithmic axis as percentages only at powers of ten, so the ticks are explicit. */
function makePercentAxis(title, fractions) {
  const positive = fractions.filter((fraction) => fraction > 0);
  return { title, ...makeLogAxis(...getExtent(positive.length ? positive : [1]), formatPercent), hoverformat: ".3~p" };
}

function makeComparisonCards(rows, selected) {
  const makeCard = (title, text, axis, traces) => ({
    title,
    text,
    half: true,
    chart: {
      traces,
      x: { title: "Expected atoms", rangemode: "tozero" },
      y: { ...axis, type: "log" },
      shapes: [makeVerticalLine(selected.expected_atoms)],
      showlegend: true,
    },
    data: () => makeCsvFile("methods.csv", getColumns(rows, Object.keys(selected))),
  });
  const withRisk = rows.filter(({ risk }) => risk !== null);
  const selectedNote =
    selected.risk === null
      ? ""
      : ` At the selected truncation they are ${formatPercent(selected.risk)} and ${formatPercent(selected.risk_bound)}.`;
  return [
    makeCard(
      "Missing mass",
      "The mass that each method discards. Lower is better. The dotted line marks the selected truncation.",
      makePercentAxis("Fraction of the expected mass", getColumn(rows, "missing_fraction")),
      makeMethodCurves(rows, (row) => row.missing_fraction),
    ),
    makeCard(
      "Error in the variance",
      "The error in the variance of the total mass. The finite methods apply to a beta process with no discount.",
      { title: "Absolute error" },
      makeMethodCurves(rows, (row) => Math.abs(row.missing_variance)),
    ),
    makeCard(
      "Exact risk and its bound",
      `The probability that a discarded atom occurs in ${formatCount(selected.observations, "observation")}, ` +
        `against the bound of Wang and Carin (2012).${selectedNote}`,
      makePercentAxis(
        "Probability",
        withRisk.flatMap((row) => [row.risk, row.risk_bound]),
      ),
      [
        ...makeMethodCurves(withRisk, (row) => row.risk, { suffix: ", exact", width: 1.5 }),
        ...makeMethodCurves(withRisk, (row) => row.risk_bound, { suffix: ", bound", dash: "dot", width: 3.5 }),
      ],
    ),
  ];
}

/** Return log-spaced weights, from far below the truncation threshold to the largest atoms. */
function makeWeightGrid({ kind, scale, concentration }, { threshold, rounds, expected_atoms }) {
  const maxWeight = kind === "gamma" ? 5 * scale : Math.min(0.95, 5 / Math.max(concentration, 1));
  const minRetainedWeight = threshold ?? (scale ?? 1) / (rounds ?? expected_atoms ** 2);
  const logBounds = [Math.min(minRetainedWeight / 1e3, maxWeight / 1e4), maxWeight].map(Math.log10);
  return getUnique(makeLinspace(...logBounds, WEIGHT_COUNT).map((power) => roundSignificant(10 ** power)));
}

function makeDensityCard(weights, { exact, approximate }, { method }) {
  const traces = [makeLine("Exact", weights, exact, TEXT_COLOR, { width: 1.5, dash: "dash" })];
  if (approximate) {
    const positive = approximate.map((density) => density || null);
    traces.unshift(makeLine(METHODS[method], weights, positive, getMethodColor(method), { width: 3 }));
  }
  return {
    title: "Lévy density",
    half: true,
    text: `The intensity of atoms at each weight. ${
      approximate
        ? "The gap between the curves is the effect of truncation."
        : "This method has no formula for its own density."
    }`,
    chart: {
      traces,
      x: { title: "Weight", type: "log" },
      y: { title: "Atoms per unit of weight", type: "log" },
      showlegend: true,
    },
    data: () => makeCsvFile("density.csv", { weight: weights, exact, approximate: approximate ?? [] }),
  };
}

export default {
  name: "truncate",
  title: "Truncate",
  question: "How large is the truncation error?",
  intro: "A simulation keeps finitely many atoms. Compare the exact error of each method with its cost in atoms.",
  sharedSettings: getColumn(PROCESS_FIELDS, "name"),
  groups: [
    { legend: "Process", fields: PROCESS_FIELDS },
    { legend: "Truncation", fields: makeTruncationFields({ isComparison: true }) },
  ],

  async run({ process, truncation: settings }, session) {
    const request = { process, truncation: makeTruncation(settings) };
    const target = findTarget(settings);
    const response = await session.fetchRecorded("Truncation diagnostics", "truncation", request).catch(catchApiError);
    if (response instanceof ApiError) {
      // If the selected method cannot meet the target, show the methods that can.
      if (target) response.cards = [await fetchRequirementsCard(process, settings, target, session)].filter(Boolean);
      throw response;
    }
    const { diagnostics } = response;
    const requirementsCard = await fetchRequirementsCard(
      process,
      settings,
      target ?? findTarget({ expected_atoms: diagnostics.expected_atoms }),
      session,
    );
    const weights = makeWeightGrid(process, diagnostics);
    const density = await session.fetchRecorded("Lévy density", "density", { ...request, weights });
    const rows = await compareMethods(request, diagnostics, session);
    const cards = [makeDiagnosticsCard(diagnostics), requirementsCard, ...makeComparisonCards(rows, diagnostics)];
    return [...cards.filter(Boolean), makeDensityCard(weights, density, diagnostics)];
  },
};
