// The progress bar of the current run.
//
// The status message names the stage, and a screen reader announces it. The percentage changes every second, so it
// stays outside that live region; the <progress> element exposes it on request.

import { createElement, selectElement } from "./dom.js";

// Any other stage is displayed by its own name.
const STAGE_LABELS = {
  computing: "Fitting the model",
  bandwidths: "Selecting bandwidths",
  process: "Fitting the process",
  stacking: "Combining the models",
  regression: "Fitting the regression",
  restarts: "Searching for factors",
  validation: "Validating on held-out entries",
  "final fit": "Estimating the scores",
  forecasts: "Estimating sample coverage",
  curves: "Computing the curves",
};

const progress = selectElement("progress");
const percentage = createElement("span", { id: "percentage", ariaHidden: true });
progress.after(percentage);

/** Return the [label, fraction] to display for a progress event of the request named `label`. */
export function describeProgress(label, { stage, fraction }) {
  if (stage === "reading") return [label, undefined];
  return [STAGE_LABELS[stage] ?? stage[0].toUpperCase() + stage.slice(1), fraction || undefined];
}

/** Show the completed `fraction`, or an indeterminate bar if it is undefined. */
export function renderProgressBar(fraction) {
  percentage.hidden = fraction === undefined;
  if (fraction === undefined) return progress.removeAttribute("value");
  progress.value = fraction;
  percentage.textContent = `${Math.floor(100 * fraction)}%`;
}
