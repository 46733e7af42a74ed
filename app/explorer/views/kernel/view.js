// The Kernel view: a kernel beta process on a one-dimensional covariate grid.

import { argsort, getColumn, getTopIndices, makeIndices, makeLinspace, selectByIndex } from "../../arrays.js";
import { COLOR_SCALE, GREY, makeBand, makeHeatmap, makeLine, PALETTE, TEAL } from "../../charts/traces.js";
import { formatCount, formatNumber, formatPercent, roundSignificant } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import { CONCENTRATION_FIELD, DISCOUNT_FIELD, MASS_FIELD, SEED_FIELD } from "../../settings/fields.js";
import { defineField } from "../../settings/settings.js";
import { EXPECTED_ATOMS_FIELD } from "../../settings/truncation-fields.js";
import { LOSS_WARNING_THRESHOLD, makeDiagnosticsCard } from "../diagnostics.js";

const MAX_CURVE_COUNT = 60;
const MAX_COLUMN_COUNT = 300;
const COLORED_CURVE_COUNT = 5;
const COVARIATE_AXIS = { title: "Covariate" };

function makeWeightsCard(covariates, { weights, local_weights, centers }) {
  const visible = getTopIndices(weights, MAX_CURVE_COUNT);
  const makeCurve = (atom, rank) =>
    makeLine(
      `Atom ${atom}`,
      covariates,
      getColumn(local_weights, atom),
      rank < COLORED_CURVE_COUNT ? PALETTE[rank] : `${GREY}80`,
      {
        width: rank < COLORED_CURVE_COUNT ? 2.2 : 1,
      },
    );
  const makeRecords = () =>
    covariates.flatMap((covariate, index) =>
      weights.map((weight, atom) => ({
        covariate,
        atom,
        weight,
        center: centers[atom],
        local_weight: local_weights[index][atom],
      })),
    );
  return {
    title: "Local weights",
    text:
      "Each curve is an atom, whose weight peaks at its center. " +
      `These are the largest ${formatNumber(visible.length)} of ${formatNumber(weights.length)}.`,
    chart: {
      traces: visible.map(makeCurve).reverse(),
      x: COVARIATE_AXIS,
      y: { title: "Weight", rangemode: "tozero" },
      showlegend: false,
    },
    data: () =>
      makeCsvFile(
        "local-weights.csv",
        getColumns(makeRecords(), ["covariate", "atom", "weight", "center", "local_weight"]),
      ),
  };
}

function makeMassCard(
  covariates,
  { local_mass: retainedMass },
  { mean, variance },
  { missing_fraction: missingFraction },
) {
  // The dropped atoms are numerous and small, so their sum is approximated by its mean.
  const dropped = mean.map((localMean) => missingFraction * localMean);
  const masses = retainedMass.map((mass, index) => mass + dropped[index]);
  const warning =
    `The truncation discards ${formatPercent(missingFraction)} of the mass. That part is added at its mean, ` +
    "so the curve is smoother than that of an untruncated draw.";
  const [low, high] = [-1, 1].map((sign) =>
    mean.map((localMean, index) => localMean + sign * Math.sqrt(variance[index])),
  );
  const traces = [
    makeLine("This draw", covariates, masses, TEAL),
    makeLine("Exact mean", covariates, mean, GREY, { dash: "dash" }),
    makeBand("± 1 s.d.", covariates, low, high, GREY),
  ];
  return {
    title: "Local mass",
    half: true,
    text: "The sum of the local weights: the expected number of features in an observation at each covariate.",
    warnings: missingFraction > LOSS_WARNING_THRESHOLD ? [warning] : [],
    chart: { traces, x: COVARIATE_AXIS, y: { title: "Mass", rangemode: "tozero" } },
    data: () =>
      makeCsvFile("local-mass.csv", {
        covariate: covariates,
        local_mass: masses,
        kept_mass: retainedMass,
        dropped_mean: dropped,
        mean,
        variance,
      }),
  };
}

function makeCorrelationCard(covariates, { correlation }) {
  const hovertemplate = "%{z:.3f} between %{x} and %{y}<extra></extra>";
  const makeRecords = () =>
    covariates.flatMap((first, row) =>
      covariates.map((second, column) => ({ first, second, correlation: correlation[row][column] })),
    );
  return {
    title: "Correlation",
    half: true,
    text: "The exact correlation between the masses at two covariates. Nearby covariates share atoms.",
    chart: {
      traces: [makeHeatmap(covariates, covariates, correlation, { zmin: 0, zmax: 1, hovertemplate })],
      x: COVARIATE_AXIS,
      y: COVARIATE_AXIS,
    },
    data: () => makeCsvFile("correlation.csv", getColumns(makeRecords(), ["first", "second", "correlation"])),
  };
}

function makeFeatureMatrixCard(covariates, { row, column, centers, weights }) {
  const sortByCenter = (features) => selectByIndex(features, argsort(selectByIndex(centers, features)));
  const byWeight = getTopIndices(weights, weights.length);
  const visible = sortByCenter(byWeight.slice(0, MAX_COLUMN_COUNT));
  // The chart and the download share one numbering, in which the features that are not plotted come last.
  const featureNumbers = new Map(
    [...visible, ...byWeight.slice(MAX_COLUMN_COUNT)].map((feature, index) => [feature, index + 1]),
  );
  const features = column.map((feature) => featureNumbers.get(feature));
  const z = covariates.map(() => visible.map(() => 0));
  for (const [entry, feature] of features.entries()) if (feature <= visible.length) z[row[entry]][feature - 1] = 1;
  const limitNote = visible.length < weights.length ? ` The largest ${formatNumber(MAX_COLUMN_COUNT)} are shown.` : "";
  const matrix = makeHeatmap(
    makeIndices(visible.length).map((index) => index + 1),
    covariates,
    z,
    {
      zmin: 0,
      zmax: 1,
      showscale: false,
      colorscale: [COLOR_SCALE[0], [1, TEAL]],
      hovertemplate: "feature %{x} at covariate %{y}: %{z}<extra></extra>",
    },
  );
  return {
    title: "Feature matrix",
    text:
      "Data from a separate, exact draw: an observation at each covariate, " +
      `with ${formatCount(centers.length, "feature")} among them.${limitNote}`,
    chart: {
      traces: [matrix],
      x: { title: "Feature, in order of its center", showgrid: false },
      y: { ...COVARIATE_AXIS, showgrid: false },
    },
    data: () =>
      makeCsvFile("buffet.csv", {
        covariate: selectByIndex(covariates, row),
        feature: features,
        center: selectByIndex(centers, column),
      }),
  };
}

export default {
  name: "kernel",
  title: "Kernel",
  question: "How do neighbors share features?",
  intro:
    "In a kernel beta process each atom's weight decays with distance from its center, so nearby observations share features.",
  groups: [
    {
      legend: "Kernel",
      fields: [
        defineField("/process/kernel/kind", "Shape", "gaussian", {
          name: "shape",
          options: { gaussian: "Gaussian", exponential: "Exponential", box: "Box" },
        }),
        defineField("/process/kernel/decay", "Decay", "25", {
          exclusiveMin: 0,
          slider: { low: 0.1, high: 1000 },
          hint: "Higher values make each atom more local.",
        }),
        defineField("/process/covariates", "Covariates", "51", {
          slider: { low: 2, high: 101, step: 1 },
          integer: true,
          min: 2,
          max: 201,
          hint: "Evenly spaced from 0 to 1.",
          convert: (count) => makeLinspace(0, 1, count).map((covariate) => roundSignificant(covariate, 4)),
        }),
      ],
    },
    {
      legend: "Weights",
      fields: [{ ...MASS_FIELD, initial: "15", max: 1000 }, { ...CONCENTRATION_FIELD, initial: "2" }, DISCOUNT_FIELD],
    },
    { legend: "Sampling", fields: [{ ...EXPECTED_ATOMS_FIELD, max: 5000, errorPointers: "/truncation" }, SEED_FIELD] },
  ],

  async run({ process: settings, truncation: target, seed }, session) {
    const truncation = { method: "ranked", ...target };
    const kernel = { ...settings.kernel, centers: { kind: "uniform", low: 0, high: 1 } };
    const process = { kind: "kernel_beta", ...settings, kernel };
    const sample = await session.fetchRecorded("Local weights of one draw", "sample", {
      process,
      truncation,
      seed,
    });
    const [moments, features] = await Promise.all([
      session.fetchRecorded("Exact moments and correlations", "moments", { process }),
      session.fetchRecorded("Feature matrix", "features", { process, seed }),
    ]);
    const [{ covariates }, [draw], { local }] = [process, sample.draws, moments.regions[0]];
    return [
      makeWeightsCard(covariates, draw),
      makeMassCard(covariates, draw, local, sample.diagnostics),
      makeCorrelationCard(covariates, local),
      makeFeatureMatrixCard(covariates, features.draws[0]),
      makeDiagnosticsCard(sample.diagnostics),
    ];
  },
};
