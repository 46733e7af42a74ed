// The axes of the Occurrence view. A covariate is numeric, a date or categorical.

import { getExtent, getUnique, makeIndices } from "../../arrays.js";
import { abbreviateNames, formatDate, formatNumber, MILLISECONDS_PER_DAY } from "../../formatting.js";

const getCoordinate = (point, index) => [point].flat()[index];

function describeCategoricalAxis(values) {
  const levels = getUnique(values);
  // Numeric positions keep user text out of the traces, where Plotly would parse it as markup or dates.
  const layout = {
    tickvals: makeIndices(levels.length),
    ticktext: abbreviateNames(levels),
    range: [-0.5, levels.length - 0.5],
  };
  return { isCategorical: true, format: String, getPosition: (value) => levels.indexOf(value), layout };
}

function describeDateAxis(values) {
  const getPosition = (days) => new Date(days * MILLISECONDS_PER_DAY).toISOString().slice(0, -1);
  const layout = { type: "date", range: getExtent(values).map(getPosition) };
  return { format: formatDate, getPosition, serialize: getPosition, layout };
}

function describeNumericAxis(values) {
  const [low, high] = getExtent(values);
  // Extra digits distinguish values whose range is small relative to their magnitude.
  const extraDigits = high > low ? Math.round(Math.log10(Math.max(-low, high) / (high - low))) : 0;
  const digitCount = 3 + Math.min(Math.max(extraDigits, 0), 10);
  // The API continues longitudes past 180 if the sites lie on both sides of the antimeridian.
  const isUnwrapped = low > 0 && low < 180 && high > 180 && high <= 360;
  return {
    // A coordinate can be a year, so it has no thousands separator.
    format: (value) => formatNumber(value, digitCount).replaceAll(",", ""),
    getPosition: (value) => (isUnwrapped && value < 0 ? value + 360 : value),
    layout: {
      range: high > low ? [low, high] : undefined,
      separatethousands: false,
      hoverformat: `.${digitCount + 1}~r`,
    },
  };
}

/**
 * Return an axis for each covariate of `source`, given the response's prediction `points`.
 *
 * An axis has `name`, `isCategorical`, Plotly's `layout`, and these functions: `getValue(point)`,
 * `getPositions(points)` for a trace, `format(value)` for display and `serialize(value)` for a download.
 */
export function makeCovariateAxes({ covariate_columns: names, date_covariates: dateNames = [] }, points) {
  return names.map((name, index) => {
    const getValue = (point) => getCoordinate(point, index);
    const values = points.map(getValue);
    const describeQuantitativeAxis = dateNames.includes(name) ? describeDateAxis : describeNumericAxis;
    const axis = typeof values[0] === "string" ? describeCategoricalAxis(values) : describeQuantitativeAxis(values);
    return {
      serialize: (value) => value,
      ...axis,
      name,
      layout: { title: name, ...axis.layout },
      getValue,
      getPositions: (tracePoints) => tracePoints.map((point) => axis.getPosition(getValue(point))),
    };
  });
}
