// Whether the cards match the visible settings. Every download and copy goes through `waitForOutcome`.
//
// The phases are loading, done, question, invalid and failed. Uncommitted text overrides them with editing.

import { selectElement } from "./dom.js";
import { renderProgressBar } from "./progress-bar.js";

const EDITING = { phase: "editing", message: "Apply the change with Enter, or by leaving the field." };
let latestOutcome = { phase: "loading", message: "" };
let isEdited = false;
const pendingResolvers = [];

function renderStatus() {
  const { phase, message, fraction } = isEdited ? EDITING : latestOutcome;
  const isStale = phase === "loading" || phase === "editing";
  const [results, status] = ["#results", "#status"].map(selectElement);
  selectElement("#activity").dataset.phase = phase;
  results.classList.toggle("stale", isStale);
  // Assign only on change, because a screen reader announces every assignment.
  if (results.ariaBusy !== String(isStale)) results.ariaBusy = isStale;
  if (status.textContent !== message) status.textContent = message;
  renderProgressBar(fraction);
  if (!isStale) for (const resolve of pendingResolvers.splice(0)) resolve(latestOutcome);
}

/** Show `outcome`: a phase and a message, with `fraction` while loading and `cards` and `commands` afterwards. */
export function setPhase(outcome) {
  latestOutcome = outcome;
  renderStatus();
}

/** Record whether any field contains uncommitted text. */
export function setEdited(edited) {
  isEdited = edited;
  renderStatus();
}

/** Return a promise of the outcome of the visible settings. */
export function waitForOutcome() {
  return new Promise((resolve) => {
    pendingResolvers.push(resolve);
    renderStatus();
  });
}
