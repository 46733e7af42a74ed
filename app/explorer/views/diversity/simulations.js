// A simulated table for the Diversity view.

import { makeIndices } from "../../arrays.js";
import { makeCsvFile } from "../../page/download.js";
import { sampleMultinomial } from "../../tables/multinomial.js";
import { createGenerator, makeLabels, sampleNormal } from "../../tables/simulation.js";

const POOL_SIZE = 70;
// The richest habitat has the smallest sample, so the observed richness understates its lead.
const HABITATS = [
  { name: "meadow", richness: 40, logSpread: 1.5, individuals: 520 },
  { name: "scrub", richness: 48, logSpread: 1.1, individuals: 340 },
  { name: "woodland", richness: 70, logSpread: 0.9, individuals: 210 },
];

/** Return a species-by-habitat table of counts from log-normal abundance distributions. */
export function simulateHabitats(seed) {
  const random = createGenerator(seed);
  const columns = HABITATS.map(({ name, richness, logSpread, individuals }) => {
    const abundances = makeIndices(POOL_SIZE).map((index) =>
      index < richness ? Math.exp(logSpread * sampleNormal(random)) : 0,
    );
    return [name, sampleMultinomial(random, individuals, abundances)];
  });
  return makeCsvFile("simulated-habitats.csv", [["species", makeLabels("species", POOL_SIZE)], ...columns]);
}
