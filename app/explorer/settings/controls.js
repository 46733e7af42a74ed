// The DOM of one field: label, input, hint and error message.

import { createButton, createElement } from "../page/dom.js";
import { makeRemovals, updateUrlState } from "../page/url-state.js";
import { createInput } from "./inputs.js";

/** Return {node, isEdited, show, showError} for `field`. */
export function createControl(field) {
  const { name, action, type, resets = [] } = field;
  const commit = (text, options) => updateUrlState({ ...makeRemovals(resets), [name]: text }, options);
  const { input, nodes, show, isEdited } = createInput(field, commit);
  const label = createElement("label", { htmlFor: `field-${name}` }, field.label);
  const hint = createElement("small", { id: `hint-${name}` });
  const errorMessage = createElement("div", { id: `error-${name}`, className: "field-error" });
  const actionButton =
    action && createButton(action.label, () => updateUrlState(action.changes()), { className: action.className ?? "" });
  input.id = label.htmlFor;
  input.setAttribute("aria-describedby", `${hint.id} ${errorMessage.id}`);
  const className = `field ${type ?? (field.options ? "choice" : "numeric")}`;
  const node = createElement("div", { className }, label, nodes, hint, errorMessage, actionButton);

  if (type === "file")
    node.ondrop = (event) => {
      const [file] = event.dataTransfer.files;
      if (!file || input.disabled) return;
      event.preventDefault();
      // The window's handler would load the file as the main table.
      event.stopPropagation();
      updateUrlState(field.accept(file));
    };

  function applyChoice({ changes }) {
    input.focus();
    updateUrlState(changes);
  }
  return {
    node,
    isEdited: () => !node.hidden && Boolean(isEdited?.()),
    /** `resolved` is the resolved field, or undefined if the field is inactive. */
    show(resolved) {
      node.hidden = !resolved;
      input.ariaInvalid = null;
      errorMessage.replaceChildren();
      if (!resolved) return;
      input.disabled = Boolean(resolved.disabled);
      node.classList.toggle("filled", Boolean(resolved.fileName));
      hint.textContent = resolved.fileName ?? resolved.hint ?? "";
      if (action?.needsText) actionButton.hidden = !resolved.text;
      show?.(resolved);
    },
    showError({ text, choice }) {
      input.ariaInvalid = "true";
      errorMessage.append(
        createElement("p", {}, text),
        choice ? createButton(choice.label, () => applyChoice(choice)) : "",
      );
    },
  };
}
