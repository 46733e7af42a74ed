// The settings form of a view.

import { createButton, createElement, selectElement } from "../page/dom.js";
import { setEdited } from "../page/status.js";
import { createControl } from "./controls.js";
import { resolveFields } from "./settings.js";

const formNode = selectElement("#settings");
// The style sheet needs the height to position the sticky form.
new ResizeObserver(() => formNode.style.setProperty("--height", `${formNode.offsetHeight}px`)).observe(formNode);

/**
 * Renders `groups` of fields, with each error next to its field.
 *
 * A group has a `legend` and `fields`. It may be `collapsed` at first, or `pinned` above the narrow screen's toggle.
 */
export class SettingsForm {
  #fields;
  #controls;
  /** Shown only on a narrow screen, where the settings would push the results out of the viewport. */
  #toggle = createButton("Settings", () => this.#setExpanded(this.#toggle.ariaExpanded !== "true"), {
    className: "toggle",
    ariaExpanded: false,
  });

  constructor(groups) {
    this.#fields = groups.flatMap((group) => group.fields);
    this.#controls = new Map(this.#fields.map((field) => [field.name, createControl(field)]));
    const renderGroups = (pinned) =>
      groups.filter((group) => Boolean(group.pinned) === pinned).map((group) => this.#renderGroup(group));
    const panel = createElement("div", { className: "panel" }, renderGroups(false));
    formNode.replaceChildren(...(groups.length ? [...renderGroups(true), this.#toggle, panel] : []));
    formNode.oninput = () => this.#reportEdits();
    formNode.onchange = formNode.oninput;
    formNode.onsubmit = (event) => event.preventDefault();
  }

  /** Render the fields for `context`, and return the active ones, resolved. */
  show(context) {
    const activeFields = resolveFields(this.#fields, context);
    for (const [name, control] of this.#controls) control.show(activeFields.find((field) => field.name === name));
    this.#reportEdits();
    return activeFields;
  }

  /** Show each of `fieldErrors` {field, text, choice}, and expand whatever hides its field. */
  showErrors({ fieldErrors = [] }) {
    for (const fieldError of fieldErrors) {
      const { node, showError } = this.#controls.get(fieldError.field.name);
      showError(fieldError);
      node.closest("details")?.setAttribute("open", "");
      if (node.closest(".panel")) this.#setExpanded(true);
    }
  }

  /** Collapse the settings of a narrow screen. */
  collapse() {
    this.#setExpanded(false);
  }

  #setExpanded(isExpanded) {
    this.#toggle.ariaExpanded = isExpanded;
  }

  #reportEdits() {
    setEdited([...this.#controls.values()].some((control) => control.isEdited()));
  }

  #renderGroup({ legend, fields, collapsed }) {
    const nodes = fields.map(({ name }) => this.#controls.get(name).node);
    const heading = createElement(collapsed ? "summary" : "legend", {}, legend);
    return createElement(
      collapsed ? "details" : "fieldset",
      {},
      heading,
      createElement("div", { className: "fields" }, nodes),
    );
  }
}
