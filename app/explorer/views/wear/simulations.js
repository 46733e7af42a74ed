// The simulated tables of the Wear view.

import { makeIndices, sum } from "../../arrays.js";
import { roundSignificant } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import { createGenerator, makeLabels, sampleExponential, sampleNormal } from "../../tables/simulation.js";
import { MODELS } from "./stress.js";

const ACTIVATION_ENERGY = 0.7;

/** Return inspections of gamma degradation paths with a random rate per unit. */
function simulateBearings(seed) {
  const random = createGenerator(seed);
  const readings = makeLabels("bearing", 12).flatMap((bearing) => {
    const rate = 0.04 * Math.exp(0.2 * sampleNormal(random));
    let wear = 0;
    return makeIndices(5 + Math.floor(9 * random())).map((inspection) => {
      wear += rate * (sampleExponential(random) + sampleExponential(random) + sampleExponential(random));
      return { bearing, hours: 250 * (inspection + 1), clearance: roundSignificant(wear) };
    });
  });
  return makeCsvFile("simulated-bearings.csv", getColumns(readings, ["bearing", "hours", "clearance"]));
}

/** Return the drift of resistors that are aged at three temperatures, under the Arrhenius law. */
function simulateAcceleratedTest(seed) {
  const random = createGenerator(seed);
  const { transform } = MODELS.arrhenius;
  const readings = makeLabels("resistor", 18).flatMap((resistor, index) => {
    const celsius = 85 + 20 * (index % 3);
    const acceleration = Math.exp(ACTIVATION_ENERGY * (transform(celsius) - transform(105)));
    const scale = 0.03 * Math.exp(0.15 * sampleNormal(random));
    let drift = 0;
    return makeIndices(8).map((inspection) => {
      // Stress accelerates time, so it multiplies the shape of a gamma increment.
      drift += scale * sum(makeIndices(Math.round(10 * acceleration)).map(() => sampleExponential(random)));
      return { resistor, celsius, hours: 250 * (inspection + 1), drift: roundSignificant(drift) };
    });
  });
  return makeCsvFile("simulated-resistors.csv", getColumns(readings, Object.keys(readings[0])));
}

export const SIMULATIONS = [
  {
    name: "bearings",
    label: "Bearings in service",
    text: "Twelve bearings of different ages, each wearing at its own rate.",
    file: simulateBearings,
    settings: { unit_column: "bearing", time_column: "hours", reading_column: "clearance", limit: "2" },
  },
  {
    name: "accelerated",
    label: "Accelerated test",
    text: "Resistors aged at three temperatures, to predict their life at 55 °C.",
    file: simulateAcceleratedTest,
    settings: {
      unit_column: "resistor",
      time_column: "hours",
      reading_column: "drift",
      stress_column: "celsius",
      limit: "5",
      acceleration: "arrhenius",
      use_stress: "55",
    },
  },
];
