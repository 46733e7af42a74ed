// The truncation fields, and their conversion to the API's `truncation`.

import { quoteName } from "../formatting.js";
import { defineField, getValueAt } from "./settings.js";

export const METHODS = {
  rounds: "Rounds",
  ranked: "Ranked",
  stick_breaking: "Stick breaking",
  finite: "Finite",
  finite_ibp: "Finite IBP",
};
export const FINITE_METHODS = ["finite", "finite_ibp"];
const SIZE_FIELD_NAMES = {
  rounds: ["rounds"],
  ranked: ["threshold", "atom_count"],
  stick_breaking: ["rounds"],
  finite: ["atom_count"],
  finite_ibp: ["atom_count"],
};
const RISK_OPTIONS = { fraction: true, slider: { low: 1e-6, high: 0.5 } };
const COUNT_OPTIONS = { integer: true, min: 1, slider: { low: 1, high: 1e6 } };

export const EXPECTED_ATOMS_FIELD = defineField("/truncation/expected_atoms", "Expected atoms", "500", {
  exclusiveMin: 0,
  slider: { low: 10, high: 5000 },
});

export const TARGET_FIELDS = [
  EXPECTED_ATOMS_FIELD,
  defineField("/truncation/tolerance", "Tolerance", "0.01%", {
    fraction: true,
    slider: { low: 1e-9, high: 0.5 },
    hint: "The fraction of the mass to discard.",
  }),
  defineField("/truncation/risk", "Exact risk", "1%", {
    ...RISK_OPTIONS,
    hint: ({ method }) =>
      method === "stick_breaking" ? "Stick breaking has no exact risk, so this applies to its bound." : "",
  }),
  defineField("/truncation/risk_bound", "Bound on the risk", "1%", RISK_OPTIONS),
];
const GOAL_FIELDS = [
  ...TARGET_FIELDS,
  defineField("/truncation/rounds", "Number of rounds", "100", COUNT_OPTIONS),
  defineField("/truncation/threshold", "Threshold", "1e-4", {
    exclusiveMin: 0,
    slider: { low: 1e-9, high: 0.5 },
    hint: "Smaller weights are discarded.",
  }),
  defineField("/truncation/atom_count", "Number of atoms", "200", {
    ...COUNT_OPTIONS,
    slider: EXPECTED_ATOMS_FIELD.slider,
  }),
];

const isFiniteMethod = (method) => FINITE_METHODS.includes(method);

/** Return the fields. A finite method has no target, unless `isComparison` keeps one for the other methods. */
export function makeTruncationFields({ isComparison }) {
  const getGoalFields = (method) =>
    GOAL_FIELDS.filter(
      (goal) =>
        SIZE_FIELD_NAMES[method].includes(goal.name) ||
        (TARGET_FIELDS.includes(goal) && (isComparison || !isFiniteMethod(method))),
    );

  function getGoalHint({ method }, { state }) {
    const requested = GOAL_FIELDS.find(({ name }) => name === state.goal);
    if (requested && !getGoalFields(method).includes(requested))
      return `${METHODS[method]} cannot be truncated by ${quoteName(requested.label)}.`;
    return isComparison && isFiniteMethod(method) ? `${METHODS[method]} takes no target, only a number of atoms.` : "";
  }
  return [
    defineField("/truncation/method", "Method", "rounds", { options: METHODS }),
    {
      name: "goal",
      label: "Truncate by",
      errorPointers: "/truncation",
      options: ({ method }) => Object.fromEntries(getGoalFields(method).map(({ name, label }) => [name, label])),
      hint: getGoalHint,
      read: (body) => GOAL_FIELDS.find(({ pointer }) => getValueAt(body, pointer) !== undefined)?.name,
    },
    ...GOAL_FIELDS.map((item) => ({
      ...item,
      when: ({ goal, method }) => goal === item.name || (item.name === "atom_count" && isFiniteMethod(method)),
    })),
    defineField("/truncation/observations", "Observations", "100", {
      ...COUNT_OPTIONS,
      hint: "The sample size for which the risk is computed.",
    }),
  ];
}

/** Convert settings to the API's `truncation`. Stick breaking applies a risk target to the risk's upper bound. */
export function makeTruncation({ method, observations, ...goals }) {
  if (isFiniteMethod(method)) return { method, atom_count: goals.atom_count, observations };
  const usesRiskBound = method === "stick_breaking" && goals.risk;
  return { method, ...(usesRiskBound ? { risk_bound: goals.risk } : goals), observations };
}
