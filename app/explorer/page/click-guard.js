// A mousedown on a button commits the focused field. Rendering immediately could move or remove the button before
// mouseup, and the click would be lost.

let pendingClick = Promise.resolve();
let resolveClick;

addEventListener("mousedown", ({ target, button }) => {
  if (button !== 0 || !target.closest?.("button, a, summary, label")) return;
  resolveClick?.();
  pendingClick = new Promise((resolve) => {
    resolveClick = resolve;
  });
});
// The click event follows mouseup within the same task.
for (const type of ["mouseup", "dragend", "contextmenu", "blur"])
  addEventListener(type, () => resolveClick && setTimeout(resolveClick));

/** Return a promise that resolves when no click is in progress. */
export const waitForClick = () => pendingClick;
