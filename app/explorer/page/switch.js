// Display settings that a card's buttons switch. They are stored in the URL, and cause no request.

import { readUrlState } from "./url-state.js";

/** Return {value, choices} for the setting `name`. `options` is [[value, label]], and the first is the default. */
export function makeSwitch(name, options) {
  const text = readUrlState().state[name];
  const [value] = options.find(([candidate]) => candidate === text) ?? options[0];
  const choices = options.map(([candidate, label]) => ({
    label,
    changes: { [name]: candidate },
    selected: candidate === value,
  }));
  return { value, choices: options.length > 1 ? choices : [] };
}
