// Seeded random variates and labels for the simulated example tables.

import { makeIndices } from "../arrays.js";

/** Return a uniform random number generator (Park and Miller, 1988). */
export function createGenerator(seed) {
  const modulus = 2 ** 31 - 1;
  let state = 1 + ((Math.abs(Math.trunc(seed)) || 0) % (modulus - 1));
  function sampleUniform() {
    state = (state * 16_807) % modulus;
    return state / modulus;
  }
  // Discard the first outputs, which are small for small seeds.
  makeIndices(4).forEach(sampleUniform);
  return sampleUniform;
}

/** Sample a standard exponential variate from the generator `random`. */
export const sampleExponential = (random) => -Math.log(random());

/** Sample a standard normal variate (Box and Muller, 1958). */
export const sampleNormal = (random) => Math.sqrt(2 * sampleExponential(random)) * Math.cos(2 * Math.PI * random());

/** Return the labels "noun 1" to "noun count". */
export const makeLabels = (noun, count) => makeIndices(count).map((index) => `${noun} ${index + 1}`);
