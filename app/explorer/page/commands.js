// The collapsed card that lists the equivalent shell commands.

import { createButton, createElement, reconcileChildren } from "./dom.js";
import { waitForOutcome } from "./status.js";

const TITLE = "Reproduce with curl";
const container = createElement("div");
const blocks = new Map();
const card = createElement(
  "details",
  { className: "card commands" },
  createElement("summary", {}, TITLE),
  createElement("p", {}, "These commands return the numbers on this page."),
  container,
);

async function getCommandBlob(label) {
  const command = (await waitForOutcome()).commands?.find((item) => item.label === label);
  if (!command) throw new Error("These settings have no such command.");
  return new Blob([command.text], { type: "text/plain" });
}

/** The clipboard API must be called during the user gesture, so it receives a promise of the text. */
const copyCommand = (label) =>
  navigator.clipboard.write([new ClipboardItem({ "text/plain": getCommandBlob(label) })]).then(
    () => "Copied",
    () => "Not copied",
  );

function createBlock(label) {
  const copyButton = createButton("Copy", async () => copyButton.replaceChildren(await copyCommand(label)), {
    ariaLabel: `Copy: ${label}`,
  });
  const code = createElement("pre", { tabIndex: 0, role: "group", ariaLabel: `Command: ${label}` });
  // The clipboard API is available only in secure contexts: HTTPS and localhost.
  const header = createElement(
    "div",
    { className: "card-header" },
    createElement("h3", {}, label),
    isSecureContext && copyButton,
  );
  return { node: createElement("div", { className: "command" }, header, code), copyButton, code };
}

function showBlock({ label, text }) {
  if (!blocks.has(label)) blocks.set(label, createBlock(label));
  const { node, copyButton, code } = blocks.get(label);
  copyButton.textContent = "Copy";
  code.textContent = text;
  return node;
}

/** Return the card's node, updated to show `commands` [{label, text}]. */
export function renderCommandsCard(commands) {
  reconcileChildren(container, commands.map(showBlock));
  return card;
}
