// A range input that is bound to a text box.

import { formatExact, formatExactPercent, parseNumber, roundSignificant } from "../formatting.js";
import { createElement } from "../page/dom.js";

// Limits a drag to a few requests.
const DEBOUNCE_MS = 120;

/** Return {range, syncWithInput}. The slider writes to `textBox`, then calls the debounced `onCommit`. */
export function createSlider({ label, integer, fraction, slider: { low, high, step } }, textBox, onCommit) {
  const toPosition = step ? Number : Math.log10;
  const range = createElement("input", { type: "range", ariaLabel: `${label} slider`, step: step ?? 0.05 });
  // Aligning the bounds to the step keeps the powers of ten selectable.
  [range.min, range.max] = [low, high].map((bound) =>
    (Math.round(toPosition(bound) / range.step) * range.step).toFixed(2),
  );
  function formatValue() {
    const value = step ? range.valueAsNumber : roundSignificant(10 ** range.value, 2);
    return fraction ? formatExactPercent(value) : formatExact(integer ? Math.round(value) : value);
  }
  let timer;
  range.oninput = () => {
    textBox.value = formatValue();
    range.ariaValueText = textBox.value;
    clearTimeout(timer);
    timer = setTimeout(() => range.isConnected && onCommit(), DEBOUNCE_MS);
  };
  function syncWithInput() {
    if (formatValue() !== textBox.value) range.value = toPosition(parseNumber(textBox.value));
    range.ariaValueText = textBox.value;
  }
  return { range, syncWithInput };
}
