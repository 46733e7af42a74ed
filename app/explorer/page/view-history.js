// The last state of each view, and the settings that views share.

import { makeFragment } from "./url-state.js";

const lastStates = new Map();
const sharedState = {};

/** Record `state` as the last state of `view`. */
export function saveViewState(view, state) {
  lastStates.set(view, state);
  for (const name of view.sharedSettings ?? []) sharedState[name] = state[name];
}

/** Return the fragment that restores `view`, with the latest shared settings. */
export function getViewFragment(view) {
  const sharedEntries = (view.sharedSettings ?? []).map((name) => [name, sharedState[name]]);
  return makeFragment(view.name, { ...lastStates.get(view), ...Object.fromEntries(sharedEntries) });
}
