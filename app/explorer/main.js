// The entry point. Every change is written to the URL, and the page is rendered from the URL.

import { waitForClick } from "./page/click-guard.js";
import { selectElement } from "./page/dom.js";
import { describeError } from "./page/error-outcomes.js";
import { renderNavigation } from "./page/navigation.js";
import { renderResults } from "./page/results.js";
import { setPhase } from "./page/status.js";
import { addUrlStateListener, readUrlState, updateUrlState } from "./page/url-state.js";
import { RequestSession } from "./requests/session.js";
import { SettingsForm } from "./settings/form.js";
import { buildRequest } from "./settings/settings.js";
import { getView } from "./views/index.js";

let view, form, activeSession, renderedSource;

function openView(nextView) {
  view = nextView;
  form = new SettingsForm(view.groups);
  document.title = `${view.title} · levy-api`;
  selectElement("h1").textContent = view.question;
  selectElement("#intro").textContent = view.intro;
}

/** Called before and after a run, because a response can change the fields' suggestions. */
function renderSettings() {
  const { state } = readUrlState();
  renderNavigation(view, state);
  return form.show(view.context?.(state) ?? { state });
}

/** Remove the cards of another view or table, and bring the position of the next ones into the viewport. */
function clearResults() {
  renderResults({ cards: [] });
  form.collapse();
  scrollTo(0, 0);
}

async function runView(fields, session) {
  try {
    const cards = await view.run(buildRequest(fields), session);
    return { phase: "done", message: `The ${view.title} view is up to date.`, cards, commands: session.commands };
  } catch (error) {
    return describeError(error, view, fields);
  }
}

async function refresh() {
  activeSession?.cancel();
  const session = new RequestSession((label, fraction) =>
    setPhase({ phase: "loading", message: `${label}…`, fraction }),
  );
  activeSession = session;
  setPhase({ phase: "loading", message: "Working…" });
  const nextView = getView(readUrlState().view);
  nextView.prepare?.();
  const { state } = readUrlState();
  // A link that is being clicked must already include the text that its mousedown committed.
  renderNavigation(nextView, state);
  await waitForClick();
  if (session.cancelled) return;

  const source = [nextView.name, state.table, state.example].join();
  if (nextView !== view) openView(nextView);
  if (source !== renderedSource) clearResults();
  renderedSource = source;
  const outcome = await runView(renderSettings(), session);
  await waitForClick();
  if (!session.cancelled) await renderOutcome(outcome, session);
}

async function renderOutcome(outcome, session) {
  session.abortRequests();
  renderSettings();
  form.showErrors(outcome);
  // If Plotly throws, the other cards are still valid and the run must end.
  await renderResults(outcome).catch(reportError);
  if (session === activeSession) setPhase(outcome);
}

function handleFileDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  // By default, the browser would navigate to the dropped file.
  event.preventDefault();
  const [file] = event.dataTransfer.files;
  if (event.type === "drop" && file && view.accept) updateUrlState(view.accept(file));
}

selectElement("#retry").onclick = refresh;
selectElement("#stop").onclick = async () => {
  activeSession.cancel();
  await renderOutcome(describeError(new Error("Stopped.")), activeSession);
  selectElement("#retry").focus();
};
addEventListener("dragover", handleFileDrag);
addEventListener("drop", handleFileDrag);
addUrlStateListener(refresh);
refresh();
