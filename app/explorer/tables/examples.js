// The selection of a view's simulated examples. The URL state names one by `example` and `seed`.

import { makeStateReplacement, readUrlState } from "../page/url-state.js";
import { incrementSeed } from "../settings/fields.js";

/** The value of the setting `table` while an example is shown. */
export const SIMULATED = "simulated";

/** Return the one of `simulations` that the state selects; by default the first. */
export const getSimulation = (simulations, { example }) =>
  simulations.find(({ name }) => name === example) ?? simulations[0];

/** Return `state` with the example's `settings` as defaults, except those that a change to one of `fields` resets. */
export function applyExampleSettings(state, settings, fields) {
  const isChanged = ({ name }) => name in state && state[name] !== settings[name];
  const resetNames = fields.filter(isChanged).flatMap(({ resets = [] }) => resets);
  return { ...Object.fromEntries(Object.entries(settings).filter(([name]) => !resetNames.includes(name))), ...state };
}

/** Return the state changes that simulate the current example with the next seed. */
export function makeSimulationChanges() {
  const { example, seed } = readUrlState().state;
  return makeStateReplacement({ table: SIMULATED, example, seed: incrementSeed(seed) });
}

/** Return the card with a button for each of `simulations`. */
export const makeExamplesCard = (simulations) => ({
  title: "Or try a simulated example",
  choices: simulations.map(({ name, label, text }) => ({
    label,
    detail: text,
    changes: makeStateReplacement({ table: SIMULATED, example: name }),
  })),
});

/** Return the menu of `simulations`. A selection removes the settings named in `resets`. */
export const defineExampleField = (simulations, resets) => ({
  name: "example",
  label: "Example",
  options: Object.fromEntries(simulations.map(({ name, label }) => [name, label])),
  when: (_, { isSimulated }) => isSimulated && simulations.length > 1,
  resets,
});
