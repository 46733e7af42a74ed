// Explicit tick positions, for axes whose automatic ticks do not suffice.

import { makeIndices } from "../arrays.js";
import { formatNumber, roundSignificant } from "../formatting.js";

const MAX_TICK_COUNT = 8;

/** Return evenly spaced round values from `start` to `end`. */
export function computeLinearTicks(start, end, maxCount = MAX_TICK_COUNT) {
  if (start === end) return [start];
  const minStep = (end - start) / maxCount;
  const step = [1, 2, 5, 10]
    .map((digit) => digit * 10 ** Math.floor(Math.log10(minStep)))
    .find((size) => size >= minStep);
  const ticks = makeIndices(maxCount + 1).map((index) =>
    roundSignificant((Math.ceil(start / step) + index) * step, 12),
  );
  return ticks.filter((tick) => tick <= end);
}

function computeLogTicks(low, high) {
  const decadeCount = Math.log10(high / low);
  if (decadeCount < 0.9) return computeLinearTicks(low, high);
  const stride = Math.ceil(decadeCount / MAX_TICK_COUNT);
  const digits = decadeCount < 2.5 ? [1, 2, 5] : [1];
  const firstPower = stride * Math.floor(Math.log10(low) / stride);
  const ticks = makeIndices(MAX_TICK_COUNT + 2).flatMap((step) =>
    digits.map((digit) => digit * 10 ** (firstPower + step * stride)),
  );
  return ticks.map((tick) => roundSignificant(tick));
}

/** Return a logarithmic axis from `low` to `high`, with round ticks labeled by `format`. */
export function makeLogAxis(low, high, format = formatNumber) {
  const [logLow, logHigh] = [low, high].map(Math.log10);
  const margin = 0.08 * (logHigh - logLow) || 0.1;
  const range = [logLow - margin, logHigh + margin];
  const tickvals = computeLogTicks(...range.map((power) => 10 ** power));
  return { type: "log", range, tickvals, ticktext: tickvals.map((tick) => format(tick)) };
}
