// The navigation bar. Each link restores the last state of its view.

import { SECTIONS } from "../views/index.js";
import { createElement, selectElement } from "./dom.js";
import { getViewFragment, saveViewState } from "./view-history.js";

const links = new Map(
  SECTIONS.flatMap(({ views }) => views).map((view) => [
    view,
    createElement("a", { title: view.question }, view.title),
  ]),
);

const renderSection = ({ title, views }) =>
  createElement(
    "div",
    { role: "group", ariaLabel: title },
    views.map((view) => links.get(view)),
  );

selectElement("nav").append(...SECTIONS.map(renderSection));

/** Record the `state` of `activeView`, and update every link. */
export function renderNavigation(activeView, state) {
  saveViewState(activeView, state);
  for (const [view, link] of links) {
    link.href = getViewFragment(view);
    link.ariaCurrent = view === activeView ? "page" : null;
  }
}
