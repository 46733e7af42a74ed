// The truncation size that each method requires for one target.

import { formatCount, formatExactPercent, formatNumber, formatPercent } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import { catchApiError } from "../../requests/errors.js";
import { FINITE_METHODS, METHODS, makeTruncation, TARGET_FIELDS } from "../../settings/truncation-fields.js";

const HEADINGS = ["Method", "Atoms", "Size", "Missing mass", "Exact risk", "Bound on the risk"];

/** Return the target field that is set in `settings`, with its `value`, or undefined. */
export function findTarget(settings) {
  const field = TARGET_FIELDS.find(({ name }) => name in settings);
  return field && { ...field, value: settings[field.name] };
}

function formatCells({ expected_atoms, rounds, threshold, missing_fraction, risk, risk_bound }) {
  const size = rounds === null ? `Weights above ${formatNumber(threshold)}` : formatCount(rounds, "round");
  const fractions = [missing_fraction, risk, risk_bound].map((fraction) =>
    fraction === null ? "Not known" : formatPercent(fraction),
  );
  return [formatNumber(expected_atoms), size, ...fractions];
}

/** Return the card that compares the methods at a target, or undefined if none meets it. */
export async function fetchRequirementsCard(
  process,
  { method: selected, observations },
  { name, label, fraction, value },
  session,
) {
  async function fetchDiagnostics(commandLabel, method) {
    const truncation = makeTruncation({ method, observations, [name]: value });
    const response = await session
      .fetchRecorded(commandLabel, "truncation", { process, truncation })
      .catch(catchApiError);
    return response.diagnostics ? [response.diagnostics, ...response.alternatives] : [];
  }
  const supportsStickBreaking = process.kind === "beta" && process.discount === 0;
  const usesRiskBound = supportsStickBreaking && name === "risk";
  // The ranked method meets the most targets, so its alternatives include every other feasible method.
  const results = await fetchDiagnostics("Each method at your target", "ranked");
  if (!results.length) return undefined;
  if (usesRiskBound)
    results.push(...(await fetchDiagnostics("Stick breaking at your target", "stick_breaking")).slice(0, 1));

  const methods = Object.keys(METHODS).filter((method) => !FINITE_METHODS.includes(method));
  function formatRow(method) {
    const diagnostics = results.find((item) => item.method === method);
    const isSupported = method !== "stick_breaking" || supportsStickBreaking;
    return [
      METHODS[method],
      ...(diagnostics
        ? formatCells(diagnostics)
        : [isSupported ? "Cannot meet the target" : "Needs a beta process with no discount"]),
    ];
  }
  const note = usesRiskBound ? " Stick breaking has no exact risk, so the target applies to its bound." : "";
  return {
    title: "Methods at this target",
    text: `${label}: at most ${(fraction ? formatExactPercent : formatNumber)(value)}.${note} The finite methods take no target.`,
    table: { headings: HEADINGS, rows: methods.map(formatRow), highlightedRow: methods.indexOf(selected) },
    data: () => makeCsvFile("needs.csv", getColumns(results, Object.keys(results[0]))),
  };
}
