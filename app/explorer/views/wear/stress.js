// The acceleration models, and the fitted effect of stress on life. view.js describes the argument `result`.

import { getColumn, getExtent, getUnique, makeLinspace } from "../../arrays.js";
import { makeLogAxis } from "../../charts/ticks.js";
import {
  GREEN,
  makeErrorBars,
  makeLine,
  makeMarkers,
  ORANGE,
  PURPLE,
  ROSE,
  TEAL,
  TEXT_COLOR,
} from "../../charts/traces.js";
import { formatExact, formatInterval, formatList, formatNumber, quoteName } from "../../formatting.js";
import { getEstimateColumns, makeCsvFile } from "../../page/download.js";
import { appendUnit } from "../../tables/time-unit.js";

const CURVE_POINT_COUNT = 40;
// Orange is reserved for the selected unit.
const LEVEL_COLORS = [TEAL, GREEN, PURPLE, ROSE];
const [BOLTZMANN_EV, ZERO_CELSIUS] = [8.617333262e-5, 273.15];
// A stress x multiplies age by exp(coefficient · transform(x)).
export const MODELS = {
  arrhenius: {
    label: "Arrhenius",
    detail: "For a temperature in °C. It gives an activation energy.",
    coefficientName: "Activation energy",
    unit: "eV",
    transform: (celsius) => -1 / (BOLTZMANN_EV * (celsius + ZERO_CELSIUS)),
  },
  power: {
    label: "Power law",
    detail: "For a voltage, load or pressure.",
    coefficientName: "Power-law exponent",
    transform: Math.log,
  },
  log_linear: {
    label: "Log-linear",
    detail: "For humidity, or any other stress.",
    coefficientName: "Log-linear coefficient",
    transform: Number,
  },
};

const formatStress = ({ name, model }, value) =>
  model === "arrhenius" ? `${formatExact(value)} °C` : `${name} ${formatExact(value)}`;

/** Return text such as " at 80 °C", which is empty without stresses. */
export const describeUseStress = (stresses) =>
  stresses.length ? ` at ${formatList(stresses.map((stress) => formatStress(stress, stress.useValue)))}` : "";

/** Return the metric for an item of the response's `acceleration`. */
export const makeAccelerationMetric = ({ name, model, coefficient }, level) => ({
  label: MODELS[model].coefficientName,
  value: formatNumber(coefficient.estimate),
  unit: MODELS[model].unit,
  interval: formatInterval(coefficient, level),
  description: `${MODELS[model].label} model of ${quoteName(name)}.`,
});

/** Return a map from each unit's name to its value of `stress`. */
const getUnitStresses = ({ unit, stress }, { name }) =>
  new Map(unit.map((unitName, row) => [unitName, stress[name][row]]));

/** Return [{label, color, names}] for the tested levels of a single stress, if they are few enough to color. */
export function getStressLevels({ data, stresses }) {
  if (stresses.length !== 1) return [];
  const levels = [...Map.groupBy(getUnitStresses(data, stresses[0]), ([, value]) => value)].sort(([a], [b]) => a - b);
  if (levels.length > LEVEL_COLORS.length) return [];
  return levels.map(([value, pairs], index) => ({
    label: formatStress(stresses[0], value),
    color: LEVEL_COLORS[index],
    names: new Set(getColumn(pairs, 0)),
  }));
}

/** Return the life-stress plot, or undefined unless there is exactly one stress and a finite life. */
export function makeLifeStressCard({ response, data, units, stresses, timeUnit }) {
  const { life, acceleration } = response;
  if (stresses.length !== 1 || life.estimate === null) return undefined;
  const [[stress], [{ coefficient }]] = [stresses, acceleration];
  const { transform } = MODELS[stress.model];
  const computeMedianLife = (value) =>
    life.estimate * Math.exp(coefficient.estimate * (transform(stress.useValue) - transform(value)));
  const unitStresses = getUnitStresses(data, stress);
  const getStress = ({ unit }) => unitStresses.get(unit);
  const grid = makeLinspace(...getExtent([stress.useValue, ...getUnique(unitStresses.values())]), CURVE_POINT_COUNT);
  const medians = grid.map(computeMedianLife);
  const plottedUnits = units.filter(({ failure_time }) => failure_time.estimate > 0);
  const getLife = ({ failure_time }) => failure_time.estimate;
  function makeUnitMarkers(name, isFailed, symbol) {
    const members = plottedUnits.filter(({ failed }) => failed === isFailed);
    return {
      ...makeMarkers(name, members.map(getStress), members.map(getLife), TEAL, { symbol, size: 8 }),
      hovertext: getColumn(members, "unit"),
    };
  }
  const useMarker = {
    ...makeMarkers("New unit in use", [stress.useValue], [life.estimate], ORANGE, { size: 10 }),
    error_y: makeErrorBars([life], ORANGE),
  };
  const lives = [...medians, ...plottedUnits.map(getLife), life.low, life.high].filter((value) => value > 0);
  return {
    title: "Life against stress",
    text: `Each tested unit's age at failure, and the ${MODELS[stress.model].label} model's extrapolation to the use stress.`,
    chart: {
      traces: [
        makeLine("Median life", grid, medians, TEXT_COLOR, { width: 1.5 }),
        makeUnitMarkers("Failed", true, "circle"),
        makeUnitMarkers("Forecast", false, "circle-open"),
        useMarker,
      ],
      x: { title: stress.name, type: stress.model === "power" ? "log" : "linear" },
      y: { title: `${appendUnit("Life", timeUnit, " in ")} (log scale)`, ...makeLogAxis(...getExtent(lives)) },
    },
    data: () =>
      makeCsvFile("life-stress.csv", {
        unit: getColumn(units, "unit"),
        stress: units.map(getStress),
        failed: getColumn(units, "failed"),
        ...getEstimateColumns("failure_time", getColumn(units, "failure_time")),
      }),
  };
}
