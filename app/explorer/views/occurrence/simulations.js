// The simulated tables of the Occurrence view.

import { getColumn, makeIndices } from "../../arrays.js";
import { roundSignificant } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import { createGenerator, makeLabels } from "../../tables/simulation.js";

/** Return a presence table with Gaussian response curves along elevation. */
export function simulateHillside(seed) {
  const random = createGenerator(seed);
  const plots = makeIndices(120).map(() => {
    const [east, north] = [random(), random()];
    const elevation = Math.round(300 + 900 * Math.exp(-3 * ((east - 0.65) ** 2 + (north - 0.6) ** 2)));
    return { longitude: roundSignificant(10 + east / 5, 5), latitude: roundSignificant(46 + north / 5, 5), elevation };
  });
  const species = makeLabels("species", 45).map((name) => {
    const [optimum, width, peak] = [300 + 950 * random(), 70 + 130 * random(), 0.95 * random() ** 2];
    const computeProbability = (elevation) => peak * Math.exp(-(((elevation - optimum) / width) ** 2) / 2);
    return [name, getColumn(plots, "elevation").map((elevation) => Number(random() < computeProbability(elevation)))];
  });
  const covariateColumns = Object.entries(getColumns(plots, ["longitude", "latitude", "elevation"]));
  return makeCsvFile("simulated-hillside.csv", [
    ["plot", makeLabels("plot", plots.length)],
    ...covariateColumns,
    ...species,
  ]);
}
