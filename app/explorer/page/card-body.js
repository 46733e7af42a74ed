// The text, numbers and controls of a card. card.js documents the content schema.

import { renderTable } from "./card-table.js";
import { createButton, createElement, selectElement } from "./dom.js";
import { updateUrlState } from "./url-state.js";

const renderMetric = ({ value, unit, label, interval, description }) =>
  createElement(
    "div",
    {},
    createElement("dt", {}, label),
    createElement(
      "dd",
      { className: /\d/.test(value) ? "value" : "value verbal" },
      value,
      unit && createElement("span", {}, ` ${unit}`),
    ),
    interval && createElement("dd", { className: "interval" }, interval),
    description && createElement("dd", {}, description),
  );

const renderEntry = ([term, text]) =>
  createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, text));

function renderChoice({ label, detail, changes, href, fileField, selected }) {
  const content = [createElement("strong", {}, label), detail && createElement("span", {}, detail)];
  if (href) return createElement("a", { href }, content);
  const applyChoice = () => (fileField ? selectElement(`#field-${fileField}`).click() : updateUrlState(changes));
  return createButton(content, applyChoice, { ariaPressed: selected ?? null });
}

function renderInputs(inputs) {
  const renderInput = ({ name, label }) =>
    createElement(
      "label",
      {},
      label,
      createElement("input", { type: "text", name, required: true, autocomplete: "off" }),
    );
  function onsubmit(event) {
    event.preventDefault();
    updateUrlState(Object.fromEntries(new FormData(event.target)));
  }
  const submitButton = createElement("button", { className: "primary" }, "Apply");
  return createElement("form", { className: "inputs", onsubmit }, inputs.map(renderInput), submitButton);
}

/** Return the nodes of a card's `content`, other than its header and chart. */
export function renderBody({
  title,
  lead,
  text,
  metrics,
  entries,
  warnings = [],
  table,
  inputs,
  choices,
  switches = [],
}) {
  const switchNodes = switches
    .filter((group) => group.length)
    .map((group) => createElement("div", { role: "group" }, group.map(renderChoice)));
  return [
    lead && createElement("p", { className: "lead" }, lead),
    text && createElement("p", {}, text),
    metrics && createElement("dl", { className: "metrics" }, metrics.map(renderMetric)),
    ...(table ? renderTable(title, table) : []),
    entries && createElement("dl", { className: "entries" }, entries.filter(Boolean).map(renderEntry)),
    ...warnings.map((warning) => createElement("p", { className: "warning" }, warning)),
    switchNodes.length && createElement("div", { className: "switches" }, switchNodes),
    inputs && renderInputs(inputs),
    choices?.length && createElement("div", { className: "choices" }, choices.map(renderChoice)),
  ].filter(Boolean);
}
