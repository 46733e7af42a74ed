// DOM helpers. Strings become text nodes and are never parsed as HTML.

/** Return the first element that matches `selector`. */
export const selectElement = (selector) => document.querySelector(selector);

/** Create an element with `properties`. Falsy children are skipped. */
export function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** Create a button that does not submit its form. */
export const createButton = (label, onclick, properties) =>
  createElement("button", { type: "button", onclick, ...properties }, label);

/** Make `nodes` the children of `parent`. Existing children are not moved, since that loses the focus. */
export function reconcileChildren(parent, nodes) {
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  for (const [index, node] of nodes.entries()) {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  }
}

/** Call `render`. If it removes the focused element, focus its namesake in `region`, or else `fallback`. */
export function preserveFocus(region, fallback, render) {
  const focused = document.activeElement;
  const result = render();
  if (!focused || focused.isConnected) return result;
  const getAccessibleName = (node) => node.ariaLabel ?? node.textContent;
  const replacement = [...region.querySelectorAll(focused.tagName)].find(
    (node) => getAccessibleName(node) === getAccessibleName(focused),
  );
  (replacement ?? fallback).focus({ preventScroll: true });
  return result;
}
