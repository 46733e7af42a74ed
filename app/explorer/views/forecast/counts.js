// The sufficient statistics of a forecast, encoded for a link. They contain no names.
//
//   counts=40_14x1_5x2   40 observations; 14 features have incidence 1, and 5 have incidence 2
//   totals=9x1_3x4       9 features have one individual, and 3 have four
//   groups=2x11x1x0_...  the four values of `by_observation` for each group of observations

import { getColumn, sum } from "../../arrays.js";
import { ApiError } from "../../requests/errors.js";

export const COUNT_SETTINGS = ["counts", "totals", "groups"];
const MAX_FEATURE_COUNT = 2_000_000;
const GROUP_COLUMNS = ["observations", "features", "uniques", "duplicates"];
const PATTERNS = { counts: /^\d+(_\d+x\d+)*$/, totals: /^\d+x\d+(_\d+x\d+)*$/, groups: /^[\d.x_]+$/ };

const encodeRows = (rows) => rows.map((row) => row.join("x")).join("_");

const decodeRows = (text) => text.split("_").map((segment) => segment.split("x").map(Number));

const makeCorruptLinkError = () =>
  ApiError.fromPointer("/file", "The counts in this link are damaged. Choose the file again.");

function computeSpectrum(values) {
  const features = new Map();
  for (const value of values.toSorted((a, b) => a - b)) features.set(value, (features.get(value) ?? 0) + 1);
  return [...features].map(([value, count]) => [count, value]);
}

function expandSpectrum(pairs) {
  if (sum(pairs.map(([count]) => count)) > MAX_FEATURE_COUNT) throw makeCorruptLinkError();
  return pairs.flatMap(([count, value]) => Array(count).fill(value));
}

function encodeSpectrum({ frequencies, feature_counts }, observations) {
  const pairs = frequencies.map((frequency, index) => [feature_counts[index], frequency]);
  if (observations) return { counts: encodeRows([[observations], ...pairs]) };
  return { counts: encodeRows([[1], [sum(feature_counts), 1]]), totals: encodeRows(pairs) };
}

const decodeSpectrum = (pairs) => ({ frequencies: getColumn(pairs, 1), feature_counts: getColumn(pairs, 0) });

/** Encode the `data` of a tally as the settings in COUNT_SETTINGS. */
export function encodeCounts({ observations, incidences, totals, spectrum, by_observation: groups }) {
  if (spectrum) return encodeSpectrum(spectrum, observations);
  // Totals equal to the incidences are presences, and non-integer totals, such as cover, are not counts.
  const areCounts = totals?.every(Number.isSafeInteger) && totals.some((total, index) => total > incidences[index]);
  const getGroupRow = (_, index) => GROUP_COLUMNS.map((name) => Number(groups[name][index].toFixed(4)));
  return {
    counts: encodeRows([[observations], ...computeSpectrum(incidences)]),
    totals: areCounts ? encodeRows(computeSpectrum(totals)) : undefined,
    groups: groups ? encodeRows(groups.observations.map(getGroupRow)) : undefined,
  };
}

/** Decode those settings into `featureCount`, and {data, sampleSize} for each available unit. */
export function decodeCounts(texts) {
  if (COUNT_SETTINGS.some((name) => texts[name] && !PATTERNS[name].test(texts[name]))) throw makeCorruptLinkError();
  const [[observations], ...pairs] = decodeRows(texts.counts);
  const groups = texts.groups && decodeRows(texts.groups);
  const by_observation =
    groups && Object.fromEntries(GROUP_COLUMNS.map((name, index) => [name, groups.map((row) => row[index])]));
  // A spectrum has no limit on the number of features, but `by_observation` requires incidences.
  const counts = groups ? { incidences: expandSpectrum(pairs), by_observation } : { spectrum: decodeSpectrum(pairs) };
  const totals = texts.totals && decodeRows(texts.totals);
  return {
    featureCount: sum(getColumn(pairs, 0)),
    observations: { data: { observations, ...counts }, sampleSize: observations },
    individuals: totals && {
      data: { spectrum: decodeSpectrum(totals) },
      sampleSize: sum(totals.map(([count, total]) => count * total)),
    },
  };
}
