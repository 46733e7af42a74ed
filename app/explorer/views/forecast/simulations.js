// The simulated tables of the Forecast view.

import { makeIndices } from "../../arrays.js";
import { makeCsvFile } from "../../page/download.js";
import { createGenerator, makeLabels, sampleExponential } from "../../tables/simulation.js";

const SURVEY_REQUEST = { process: { kind: "beta", mass: 25, concentration: 16, discount: -1.5 }, observations: 30 };

/** Return a plot-by-species count table drawn from a beta process. */
export async function simulateSurvey(seed, session) {
  const { draws } = await session.fetch("Simulating a table", "features", { ...SURVEY_REQUEST, seed });
  const [{ shape, row, column, weights }] = draws;
  const random = createGenerator(seed);
  const counts = makeIndices(shape[1]).map(() => Array(shape[0]).fill(0));
  // Abundance, given presence, increases with the species' weight.
  for (const [entry, species] of column.entries()) {
    counts[species][row[entry]] = 1 + Math.floor(8 * weights[species] * sampleExponential(random));
  }
  const columns = makeLabels("species", shape[1]).map((name, index) => [name, counts[index]]);
  return makeCsvFile("simulated-plots.csv", [["plot", makeLabels("plot", shape[0])], ...columns]);
}
