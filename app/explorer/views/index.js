// The view registry and the start page.
//
// A view has a `name` in the URL, a `title`, a `question`, an `intro`, `groups` of fields, and `run(request, session)`,
// which returns cards. Optional: `sharedSettings` (names kept across views), `context(state)` for its fields,
// `prepare()`, called synchronously on a URL change, and `accept(file)`.

import { getViewFragment } from "../page/view-history.js";
import diversity from "./diversity/view.js";
import draw from "./draw/view.js";
import factors from "./factors/view.js";
import forecast from "./forecast/view.js";
import kernel from "./kernel/view.js";
import occurrence from "./occurrence/view.js";
import survival from "./survival/view.js";
import truncate from "./truncate/view.js";
import wear from "./wear/view.js";

export const SECTIONS = [
  {
    title: "Analyze a table",
    text: "Upload a CSV file or a workbook, or try a simulated example.",
    views: [forecast, diversity, occurrence, factors, survival, wear],
  },
  {
    title: "Explore the processes",
    text: "The beta, gamma and kernel beta processes on which those models are built.",
    views: [draw, truncate, kernel],
  },
];

const makeViewLink = (view) => ({
  label: view.title,
  detail: `${view.question}\n${view.intro}`,
  href: getViewFragment(view),
});

const START_VIEW = {
  name: "start",
  title: "Start",
  question: "What would you like to know?",
  intro: "Bayesian nonparametric models for counts, lifetimes and degradation, each with its uncertainty.",
  groups: [],
  run: () => SECTIONS.map(({ title, text, views }) => ({ title, text, choices: views.map(makeViewLink) })),
};

/** Return the view with this `name`, or the start page. */
export const getView = (name) =>
  SECTIONS.flatMap(({ views }) => views).find((view) => view.name === name) ?? START_VIEW;
