// The layout of an outcome's cards. Cards are keyed by title, so that focus and pending clicks survive a render.

import { createCard } from "./card.js";
import { renderCommandsCard } from "./commands.js";
import { preserveFocus, reconcileChildren, selectElement } from "./dom.js";

const results = selectElement("#results");
let currentCards = new Map();

/** Render an outcome's `cards` and `commands`. Resolves when every chart is drawn. */
export async function renderResults({ cards, commands = [], phase }) {
  const nextCards = new Map(cards.map(({ title }) => [title, currentCards.get(title) ?? createCard(title)]));
  for (const [title, card] of currentCards) if (!nextCards.has(title)) card.purgeChart();
  currentCards = nextCards;
  preserveFocus(results, results, () => {
    for (const content of cards) nextCards.get(content.title).show(content);
    const nodes = [...nextCards.values()].map(({ node }) => node);
    reconcileChildren(results, commands.length ? [...nodes, renderCommandsCard(commands)] : nodes);
  });
  // Expanded settings or a scrolled page would hide a question.
  if (phase === "question") results.firstChild.scrollIntoView({ block: "nearest" });
  return Promise.all(cards.map(async (content) => nextCards.get(content.title).draw(content)));
}
