// Multinomial counts for simulated tables.

/** Return the counts of `trialCount` draws with probabilities proportional to `weights`. `random` is uniform. */
export function sampleMultinomial(random, trialCount, weights) {
  const cumulativeWeights = [];
  for (const weight of weights) cumulativeWeights.push((cumulativeWeights.at(-1) ?? 0) + weight);
  const counts = weights.map(() => 0);
  for (let trial = 0; trial < trialCount; trial++) {
    const threshold = random() * cumulativeWeights.at(-1);
    counts[cumulativeWeights.findIndex((total) => total > threshold)]++;
  }
  return counts;
}
