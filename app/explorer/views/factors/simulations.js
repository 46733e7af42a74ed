// Simulated tables for the Factors view.

import { makeIndices, sum } from "../../arrays.js";
import { makeCsvFile } from "../../page/download.js";
import { sampleMultinomial } from "../../tables/multinomial.js";
import { createGenerator, makeLabels, sampleExponential, sampleNormal } from "../../tables/simulation.js";
import { getMatrixColumns } from "./fit.js";

const BASES = [..."ACGT"];
const MUTATION_TYPES = ["C>A", "C>G", "C>T", "T>A", "T>C", "T>G"].flatMap((substitution) =>
  BASES.flatMap((before) => BASES.map((after) => `${before}[${substitution}]${after}`)),
);
// Each signature is concentrated on the mutation types that match its pattern.
const SIGNATURE_PATTERNS = [/\[C>T\]G/, /T\[C>[GT]/, /C>A/, /T>C|C\[T>G/];
const TUMOR_COUNT = 48;
const [RUN_COUNT, SENSOR_COUNT, SENSOR_FACTOR_COUNT] = [120, 16, 3];
const MISSING_FRACTION = 0.08;

const combineFactors = (scores, loadings) =>
  loadings[0].map((_, column) => sum(scores.map((score, factor) => score * loadings[factor][column])));

function makeMatrixFile(name, rowNoun, labels, rows) {
  return makeCsvFile(name, getMatrixColumns(rowNoun, makeLabels(rowNoun, rows.length), labels, rows));
}

/** Return a tumor-by-mutation-type table of counts from four signatures. */
export function simulateMutations(seed) {
  const random = createGenerator(seed);
  const signatures = SIGNATURE_PATTERNS.map((pattern) => {
    const weights = MUTATION_TYPES.map((type) => (pattern.test(type) ? 0.3 + random() : 0.03 * random() ** 2));
    const total = sum(weights);
    return weights.map((weight) => weight / total);
  });
  const rows = makeIndices(TUMOR_COUNT).map(() => {
    // The first signature is active in every tumor.
    const exposures = signatures.map((_, index) => (index === 0 || random() < 0.55 ? sampleExponential(random) : 0));
    return sampleMultinomial(random, Math.round(300 + 1500 * random()), combineFactors(exposures, signatures));
  });
  return makeMatrixFile("simulated-mutations.csv", "tumor", MUTATION_TYPES, rows);
}

/** Return a run-by-sensor table of real values from three sparse factors, with blank cells. */
export function simulateMeasurements(seed) {
  const random = createGenerator(seed);
  const loadings = makeIndices(SENSOR_FACTOR_COUNT).map(() =>
    makeIndices(SENSOR_COUNT).map(() => sampleNormal(random)),
  );
  const rows = makeIndices(RUN_COUNT).map(() => {
    const scores = loadings.map(() => (random() < 0.5 ? sampleNormal(random) : 0));
    return combineFactors(scores, loadings).map((signal) =>
      random() < MISSING_FRACTION ? null : Number((20 + signal + 0.3 * sampleNormal(random)).toFixed(2)),
    );
  });
  return makeMatrixFile("simulated-sensors.csv", "run", makeLabels("sensor", SENSOR_COUNT), rows);
}
