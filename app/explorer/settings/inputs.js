// The input types. Each is {input, nodes, show(field)}; those that accept typing also have `isEdited`.

import { getUnique } from "../arrays.js";
import { createButton, createElement, preserveFocus } from "../page/dom.js";
import { updateUrlState } from "../page/url-state.js";
import { splitLines } from "./settings.js";
import { createSlider } from "./slider.js";

// A sentinel: no name contains a line break.
const CUSTOM_NAME_VALUE = "\n";

const SELECTION_KEYS = /^(Arrow\w+|Page\w+|Home|End|\S)$/;

// type=number is not used, because it discards text that is not a number.
const createTextBox = (properties) =>
  createElement("input", { type: "text", autocomplete: "off", spellcheck: false, ...properties });

/** Replacing the options would close an open menu, so unchanged options are kept. */
function setOptions(menu, options, value) {
  const current = [...menu.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(current) !== JSON.stringify(options)) {
    menu.replaceChildren(...options.map(([name, text]) => new Option(text, name)));
  }
  menu.value = value;
}

function createTextInput(field, commit) {
  const input =
    field.type === "lines"
      ? createElement("textarea", { rows: 2 })
      : createTextBox({ className: field.type ?? "number" });
  const slider = field.slider && createSlider(field, input, () => commit(input.value, { coalesceKey: field.name }));
  let stateText, committedText;
  input.onchange = () => commit(input.value);
  return {
    input,
    nodes: [input, slider?.range],
    isEdited: () => input.value !== committedText,
    show({ text, placeholder = "", disabled = false }) {
      input.placeholder = placeholder;
      if (slider) slider.range.disabled = disabled;
      // Preserve uncommitted text if the field's setting is unchanged.
      if (text === stateText) return;
      stateText = text;
      input.value = text;
      committedText = input.value;
      slider?.syncWithInput();
    },
  };
}

function createSelectInput(_, commit) {
  const input = createElement("select", { onchange: () => commit(input.value) });
  return { input, nodes: [input], show: ({ text, options }) => setOptions(input, Object.entries(options), text) };
}

/** Select one name or several. The suggestions can be truncated, so a name can also be typed. */
function createNameInput({ type, label, getKey = String }, commit) {
  const isMultiple = type === "names";
  const input = createElement("select");
  const customInput = createTextBox({ hidden: true, ariaLabel: `${label}: another name` });
  const chips = createElement("div", { className: "chips" });
  let selected = [];
  const addName = (name) =>
    commit(isMultiple ? [...selected.filter((item) => getKey(item) !== getKey(name)), name].join("\n") : name);
  function createChip(name, disabled) {
    const removeName = () => commit(selected.filter((item) => item !== name).join("\n"));
    return createButton(name, removeName, { disabled, ariaLabel: `Remove ${name} from ${label}` });
  }
  // On a closed menu these keys change the value, which would commit a name on every key press.
  input.onkeydown = (event) => {
    if (!SELECTION_KEYS.test(event.key) || event.ctrlKey || event.metaKey || event.altKey || !input.showPicker) return;
    event.preventDefault();
    input.showPicker();
  };
  input.onchange = () => {
    customInput.hidden = input.value !== CUSTOM_NAME_VALUE;
    if (customInput.hidden) addName(input.value);
    else customInput.focus();
  };
  customInput.onchange = () => {
    const name = customInput.value.trim();
    customInput.value = "";
    if (document.activeElement === customInput) input.focus();
    customInput.hidden = true;
    if (name) addName(name);
  };
  return {
    input,
    nodes: [input, customInput, chips],
    isEdited: () => customInput.value !== "",
    show({ text, suggestions = [], placeholder = isMultiple ? "Add…" : "Choose…", disabled = false }) {
      selected = splitLines(text);
      const names = isMultiple ? suggestions.filter((name) => !selected.includes(name)) : [...suggestions, text];
      const options = getUnique(names.filter(Boolean)).map((name) => [name, splitLines(name).join(" or ")]);
      setOptions(input, [["", placeholder], ...options, [CUSTOM_NAME_VALUE, "Type a name…"]], isMultiple ? "" : text);
      if (isMultiple)
        preserveFocus(chips, input, () => chips.replaceChildren(...selected.map((name) => createChip(name, disabled))));
    },
  };
}

function createFileInput({ accept }) {
  const input = createElement("input", { type: "file" });
  input.onchange = () => {
    if (input.files.length) updateUrlState(accept(input.files[0]));
    // Otherwise selecting the same file again, after editing it, would fire no change event.
    input.value = "";
  };
  return { input, nodes: [input] };
}

const INPUT_FACTORIES = { file: createFileInput, name: createNameInput, names: createNameInput };

/** Create the input for `field`. `commit(text, options)` applies its new text. */
export const createInput = (field, commit) =>
  (INPUT_FACTORIES[field.type] ?? (field.options ? createSelectInput : createTextInput))(field, commit);
