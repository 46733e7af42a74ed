// The Draw view: the atoms of a truncated draw, and untruncated paths and total masses against the exact moments.

import { getColumn, getExtent, getTopIndices, makeIndices, makeLinspace, selectByIndex, sum } from "../../arrays.js";
import { GREY, makeLine, ORANGE, TEAL } from "../../charts/traces.js";
import { formatCount, formatNumber, formatPercent, roundSignificant } from "../../formatting.js";
import { makeCsvFile } from "../../page/download.js";
import { PROCESS_FIELDS, SEED_FIELD } from "../../settings/fields.js";
import { defineField } from "../../settings/settings.js";
import { makeTruncation, makeTruncationFields } from "../../settings/truncation-fields.js";
import { LOSS_WARNING_THRESHOLD, makeDiagnosticsCard } from "../diagnostics.js";

const MAX_ATOM_COUNT = 100_000;
const MAX_STEM_COUNT = 1000;
const BIN_COUNT = 40;
const PATH_STEPS = 400;
const UNTRUNCATED = { truncation: { method: "complete" }, include: [] };
const LOCATION_AXIS = { title: "Location", range: [-0.01, 1.01] };

function makeAtomsCard({ atoms, weights }, { missing_fraction: missingFraction }) {
  const visible = getTopIndices(weights, MAX_STEM_COUNT);
  const [x, y] = [selectByIndex(atoms, visible), selectByIndex(weights, visible)];
  const stems = makeLine(
    "",
    x.flatMap((location) => [location, location, null]),
    y.flatMap((weight) => [0, weight, null]),
    TEAL,
    { width: 1.2 },
  );
  // Marker size scales with weight; otherwise the small atoms would merge into a bar along the axis.
  const marker = {
    color: TEAL,
    opacity: 1,
    line: { width: 0 },
    size: y.map((weight) => 2 + 7 * Math.sqrt(weight / y[0] || 0)),
  };
  const markers = { x, y, mode: "markers", marker, hovertemplate: "weight %{y:.3g} at %{x:.3f}<extra></extra>" };
  const limitNote = visible.length < atoms.length ? ` The largest ${formatNumber(MAX_STEM_COUNT)} are shown.` : "";
  return {
    title: "Atoms",
    text: `This draw has ${formatCount(atoms.length, "atom")}. The height of a stem is its atom's weight.${limitNote}`,
    warnings:
      missingFraction > LOSS_WARNING_THRESHOLD
        ? [`The truncation discards ${formatPercent(missingFraction)} of the mass. Keep more atoms to see them.`]
        : [],
    chart: {
      traces: [{ ...stems, hoverinfo: "skip" }, markers],
      x: LOCATION_AXIS,
      y: { title: "Weight", rangemode: "nonnegative" },
      showlegend: false,
    },
    data: () => makeCsvFile("atoms.csv", { atom: atoms, weight: weights }),
  };
}

function makePathCard(x, { cumulative_mass: y, total_mass }, { mean }) {
  return {
    title: "Sample path",
    half: true,
    text: `The cumulative mass of a separate, untruncated draw. It ends at ${formatNumber(total_mass)}.`,
    chart: {
      traces: [
        makeLine("This draw", x, y, TEAL, { shape: "hv" }),
        makeLine("Exact mean", [0, 1], [0, mean], GREY, { dash: "dash" }),
      ],
      x: LOCATION_AXIS,
      y: { title: "Cumulative mass", rangemode: "tozero" },
    },
    data: () => makeCsvFile("path.csv", { location: x, cumulative_mass: y }),
  };
}

function computeHistogram(values) {
  const [low, high] = getExtent(values);
  const width = (high - low || low || 1) / BIN_COUNT;
  const counts = makeIndices(BIN_COUNT).fill(0);
  for (const value of values) counts[Math.min(Math.floor((value - low) / width), BIN_COUNT - 1)]++;
  return { x: makeLinspace(low + width / 2, low + width * (BIN_COUNT - 0.5), BIN_COUNT), y: counts };
}

function makeTotalsCard(masses, exact) {
  const mean = sum(masses) / masses.length;
  const variance = sum(masses.map((mass) => (mass - mean) ** 2)) / (masses.length - 1);
  const bars = computeHistogram(masses);
  const maxCount = 1.08 * Math.max(...bars.y);
  const [low, high] = [-1, 1].map((sign) => exact.mean + sign * Math.sqrt(exact.variance));
  const traces = [
    { ...bars, name: "Draws", type: "bar", marker: { color: `${TEAL}b3` }, showlegend: false },
    makeLine("Exact mean", [exact.mean, exact.mean], [0, maxCount], ORANGE),
    makeLine("± 1 standard deviation", [low, low, null, high, high], [0, maxCount, null, 0, maxCount], ORANGE, {
      dash: "dot",
      width: 1.5,
    }),
  ];
  return {
    title: "Total mass",
    half: true,
    text:
      `${formatCount(masses.length, "untruncated draw")} have mean ${formatNumber(mean)} ` +
      `and variance ${formatNumber(variance)}. The exact values are ${formatNumber(exact.mean)} and ${formatNumber(exact.variance)}.`,
    chart: { traces, x: { title: "Total mass" }, y: { title: "Draws", range: [0, maxCount] }, bargap: 0.08 },
    data: () => makeCsvFile("totals.csv", { draw: makeIndices(masses.length), total_mass: masses }),
  };
}

async function fetchAtomCards(request, session) {
  const { diagnostics } = await session.fetchRecorded("Truncation diagnostics", "truncation", {
    process: request.process,
    truncation: request.truncation,
  });
  const text = `This page shows a draw of up to ${formatNumber(MAX_ATOM_COUNT)} atoms. Truncate earlier to see them.`;
  const sample =
    diagnostics.expected_atoms <= MAX_ATOM_COUNT &&
    (await session.fetchRecorded("Atoms of one draw", "sample", request));
  return [
    sample ? makeAtomsCard(sample.draws[0], diagnostics) : { title: "Atoms", text },
    makeDiagnosticsCard(diagnostics),
  ];
}

export default {
  name: "draw",
  title: "Draw",
  question: "What does a draw look like?",
  intro:
    "A draw of a beta or gamma process is a discrete measure: infinitely many weighted atoms, nearly all of them tiny.",
  sharedSettings: getColumn(PROCESS_FIELDS, "name"),
  groups: [
    { legend: "Process", fields: PROCESS_FIELDS },
    {
      legend: "Sampling",
      fields: [
        defineField("/draws", "Draws", "2,000", { slider: { low: 100, high: 1e6 }, integer: true, min: 2, max: 1e6 }),
        SEED_FIELD,
      ],
    },
    { legend: "Truncation of the atoms", fields: makeTruncationFields({ isComparison: false }) },
  ],

  async run({ process, truncation, draws, seed }, session) {
    const times = makeLinspace(0, 1, PATH_STEPS + 1).map((time) => roundSignificant(time, 4));
    const [atoms, diagnosticsCard] = await fetchAtomCards(
      { process, truncation: makeTruncation(truncation), seed },
      session,
    );
    const [masses, paths, { regions }] = await Promise.all([
      session.fetchTotalMasses("Total mass of each draw", { process, ...UNTRUNCATED, draws, seed }),
      session.fetchRecorded("Sample path", "sample", { process, ...UNTRUNCATED, seed, times }),
      session.fetchRecorded("Exact mean and variance", "moments", { process }),
    ]);
    return [
      atoms,
      makePathCard(times, paths.draws[0], regions[0]),
      makeTotalsCard(masses, regions[0]),
      diagnosticsCard,
    ];
  },
};
