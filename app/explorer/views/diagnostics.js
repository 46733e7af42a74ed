// The card of truncation diagnostics.

import { formatCount, formatNumber, formatPercent } from "../formatting.js";
import { getColumns, makeCsvFile } from "../page/download.js";

/** The missing mass fraction above which a chart carries a warning. */
export const LOSS_WARNING_THRESHOLD = 0.01;

// The API's upper limit on `rounds`.
const MAX_ROUNDS = 1e15;
const MAX_ROUNDS_WARNING =
  `The series stops at the limit of ${formatNumber(MAX_ROUNDS)} rounds, so it can have fewer atoms than you asked for. ` +
  "The Ranked method has no such limit.";

function makeSizeMetric({ method, rounds, threshold, atom_count, expected_atoms }) {
  const label = "Size of a draw";
  if (atom_count !== null) {
    const role = method === "ranked" ? "The largest atoms are kept." : "They approximate infinitely many.";
    return { label, value: formatNumber(atom_count), unit: "atoms", description: `A fixed number. ${role}` };
  }
  const retainedText =
    rounds === null ? `every weight above ${formatNumber(threshold)}` : `the first ${formatCount(rounds, "round")}`;
  return {
    label,
    value: formatNumber(expected_atoms),
    unit: "atoms",
    description: `On average, from keeping ${retainedText}.`,
  };
}

function makeLossMetrics({ missing_fraction, missing_mass, missing_variance }) {
  if (missing_fraction !== null) {
    const description = `The discarded atoms have an expected mass of ${formatNumber(missing_mass)}.`;
    return [{ label: "Missing mass", value: formatPercent(missing_fraction), description }];
  }
  const makeErrorMetric = (name, missing) => ({
    label: `Error in the ${name}`,
    value: formatNumber(-missing || 0),
    description:
      `The ${name} of the total mass is ` +
      `${missing === 0 ? "exact" : `too ${missing > 0 ? "low" : "high"} by this much`}.`,
  });
  return [makeErrorMetric("mean", missing_mass), makeErrorMetric("variance", missing_variance)];
}

function makeRiskMetrics({ risk, risk_bound, observations }) {
  if (risk_bound === null) return [];
  const eventText = `probability that a discarded atom occurs in ${formatCount(observations, "observation")}`;
  return risk === null
    ? [
        {
          label: "Upper bound on the risk",
          value: formatPercent(risk_bound),
          description: `A bound on the ${eventText}.`,
        },
      ]
    : [{ label: "Truncation risk", value: formatPercent(risk), description: `The exact ${eventText}.` }];
}

/** Return the card for the API's truncation `diagnostics`. */
export const makeDiagnosticsCard = (diagnostics) => ({
  title: "Truncation diagnostics",
  metrics: [makeSizeMetric(diagnostics), ...makeLossMetrics(diagnostics), ...makeRiskMetrics(diagnostics)],
  warnings: diagnostics.rounds >= MAX_ROUNDS ? [MAX_ROUNDS_WARNING] : [],
  data: () => makeCsvFile("diagnostics.csv", getColumns([diagnostics], Object.keys(diagnostics))),
});
