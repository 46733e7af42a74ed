// The state in the URL fragment: #view?name=text. Browsers do not send a fragment to the server.

const stateEvents = new EventTarget();
let lastCoalesceKey;

/** Return the current {view, state}. `state` maps setting names to text. */
export function readUrlState() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view, state: Object.fromEntries(new URLSearchParams(query)) };
}

/** Return the URL fragment for a view name and its state. Undefined settings are omitted. */
export function makeFragment(view, state) {
  const query = new URLSearchParams(Object.entries(state).filter(([, text]) => text !== undefined)).toString();
  return `#${view}${query && "?"}${query}`;
}

/** Return the state changes that remove the settings `names`. */
export const makeRemovals = (names) => Object.fromEntries(names.map((name) => [name, undefined]));

/** Return the changes that replace the state with `settings`. `level` is independent of the table and is kept. */
export function makeStateReplacement(settings) {
  const { state } = readUrlState();
  return { ...makeRemovals(Object.keys(state)), ...settings, level: state.level };
}

function writeHistory(changes, replace) {
  const { view, state } = readUrlState();
  const fragment = makeFragment(view, { ...state, ...changes });
  if (fragment !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", fragment);
}

/** Apply `changes` and render. Consecutive changes with one `coalesceKey` share a history entry. */
export function updateUrlState(
  changes,
  { coalesceKey, replace = coalesceKey !== undefined && coalesceKey === lastCoalesceKey } = {},
) {
  writeHistory(changes, replace);
  lastCoalesceKey = coalesceKey;
  stateEvents.dispatchEvent(new Event("change"));
}

/** Store derived values in the current history entry, without rendering. */
export const replaceUrlState = (changes) => writeHistory(changes, true);

/** Call `listener` after every state change and history navigation. */
export function addUrlStateListener(listener) {
  stateEvents.addEventListener("change", listener);
  // hashchange fires late enough for a superseded run to read the new URL; popstate does not.
  addEventListener("popstate", () => {
    lastCoalesceKey = undefined;
    listener();
  });
}
