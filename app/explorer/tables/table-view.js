// The behavior shared by the views of an uploaded table: file selection, simulation, per-file settings and questions.
//
// In addition to a view's name, title, question and intro, a definition has:
//   columns, details   the reader option fields, expanded and collapsed
//   requestFields      the fields of the request
//   modelFields        optional: rarely used fields of the request, collapsed
//   emptyState         {text, table, entries} for the card shown before a table is selected
//   simulations        [{name, label, text, file(seed, session), settings}]; the first is the default
//   analyze            (table, options, request, session) => cards
//   linked             optional: {names, has(state), analyze(state, request, session)}, for data stored in a link

import { getColumn } from "../arrays.js";
import { parseNumber } from "../formatting.js";
import {
  makeRemovals,
  makeStateReplacement,
  readUrlState,
  replaceUrlState,
  updateUrlState,
} from "../page/url-state.js";
import { ApiError, catchApiError, InputRequired } from "../requests/errors.js";
import { relabelMessage } from "../settings/messages.js";
import {
  applyExampleSettings,
  defineExampleField,
  getSimulation,
  makeExamplesCard,
  makeSimulationChanges,
  SIMULATED,
} from "./examples.js";
import { computeSignature, hashFileName, loadSettings, matchesSignature, saveSettings } from "./fingerprint.js";
import { makeQuestion } from "./questions.js";
import { CONTAINER_FIELDS, FORMAT_FIELDS } from "./reader-fields.js";
import { SOURCE_TITLE } from "./source-card.js";
import { Table } from "./table.js";

const FILE_REQUIRED_CARD = {
  title: "Choose the file again",
  text: "A link contains the settings, but not the table. Choose the same file, and these settings apply to it.",
};

/** Warnings about the table or the fit qualify the main result, so they are shown on the first card. */
function moveWarningsToFirstCard(cards, fields) {
  const warnings = cards.flatMap((card) => card.warnings ?? []).map((text) => relabelMessage(text, fields));
  return cards.map((card, index) => ({ ...card, warnings: index === 0 ? warnings : [] }));
}

class TableView {
  #definition;
  #readerFields;

  constructor(definition) {
    const { name, title, question, intro, columns, details = [], requestFields, modelFields = [], linked } = definition;
    Object.assign(this, { name, title, question, intro });
    this.#definition = definition;
    // Selecting another sheet, member or example resets the table's settings.
    const settingNames = getColumn(
      [...columns, ...details, ...FORMAT_FIELDS, ...requestFields, ...modelFields],
      "name",
    );
    const resets = settingNames.filter((item) => item !== "level");
    const containerFields = CONTAINER_FIELDS.map((field) => ({ ...field, resets }));
    const expanded = this.#requireTable([...containerFields, ...columns]);
    const collapsed = this.#requireTable([...details, ...FORMAT_FIELDS]);
    this.#readerFields = [...expanded, ...collapsed];
    this.groups = [
      {
        legend: "Table",
        fields: [this.#defineFileField(), defineExampleField(definition.simulations, resets)],
        pinned: true,
      },
      { legend: "Columns", fields: expanded },
      { legend: "Analysis", fields: this.#requireTable(requestFields, linked?.has) },
      { legend: "Model", fields: this.#requireTable(modelFields), collapsed: true },
      { legend: "File options", fields: collapsed, collapsed: true },
    ];
  }

  context(urlState) {
    const isSimulated = urlState.table === SIMULATED;
    const { settings } = getSimulation(this.#definition.simulations, urlState);
    const state = isSimulated ? applyExampleSettings(urlState, settings, this.#readerFields) : urlState;
    const table = Table.fromToken(isSimulated ? this.#getSimulationToken(state) : state.table);
    return { state, table, isSimulated, preview: table?.preview ?? {} };
  }

  /** Remove the data stored in the URL, which a state change may have invalidated. */
  prepare() {
    const { table, isSimulated } = this.context(readUrlState().state);
    if (table || isSimulated) replaceUrlState(makeRemovals(this.#definition.linked?.names ?? []));
  }

  accept(file) {
    const { state } = readUrlState();
    const fileHash = hashFileName(file);
    const settings = state.file === fileHash ? state : loadSettings(this.name, fileHash);
    return makeStateReplacement({ ...settings, table: new Table(file).token, file: fileHash });
  }

  async run(settings, session) {
    const { emptyState, linked, simulations } = this.#definition;
    const { state, table: loadedTable, isSimulated } = this.context(readUrlState().state);
    const isOption = (name) => this.#readerFields.some((field) => field.name === name);
    const [options, request] = [true, false].map((expected) =>
      Object.fromEntries(Object.entries(settings).filter(([name]) => isOption(name) === expected)),
    );
    if (isSimulated) {
      const [token, simulation] = [this.#getSimulationToken(state), getSimulation(simulations, state)];
      const table = loadedTable ?? new Table(await simulation.file(parseNumber(state.seed ?? "1"), session), token);
      const sourceContent = { text: `A simulated table. ${simulation.text}`, data: () => table.file };
      const cards = await this.#analyze(table, options, request, session);
      return cards.map((card) => (card.title === SOURCE_TITLE ? { ...card, ...sourceContent } : card));
    }
    if (loadedTable) return this.#runOnFile(loadedTable, options, request, session);
    if (linked?.has(state)) return linked.analyze(state, request, session);
    if (state.table) throw new InputRequired(FILE_REQUIRED_CARD);
    return [{ title: "Start with a table", ...emptyState, variant: "empty" }, makeExamplesCard(simulations)];
  }

  async #runOnFile(table, options, request, session) {
    const { file, columns: signature } = readUrlState().state;
    if (signature && !table.preview) {
      // An unreadable file keeps its settings, so that they apply once it is corrected.
      const isReadable = await table.loadPreview(session, options);
      if (isReadable && !matchesSignature(table.preview.columns ?? [], signature)) {
        updateUrlState(makeStateReplacement({ table: table.token, file }), { replace: true });
        return [];
      }
    }
    try {
      return await this.#analyze(table, options, request, session);
    } finally {
      if (!session.cancelled) {
        if (table.preview?.columns) replaceUrlState({ columns: computeSignature(table.preview.columns) });
        saveSettings(this.name, readUrlState().state);
      }
    }
  }

  async #analyze(table, options, request, session) {
    const fields = this.groups.flatMap((group) => group.fields);
    const outcome = await this.#definition.analyze(table, options, request, session).catch(catchApiError);
    if (!(outcome instanceof ApiError)) return moveWarningsToFirstCard(outcome, fields);
    if (!table.preview) await table.loadPreview(session, options);
    throw makeQuestion(outcome, fields, this.context(readUrlState().state).state, table.preview) ?? outcome;
  }

  #getSimulationToken(state) {
    return [SIMULATED, this.name, getSimulation(this.#definition.simulations, state).name, state.seed ?? "1"].join(" ");
  }

  /** Hide `fields` until a table is selected, and disable them while it is not loaded. */
  #requireTable(fields, hasData = () => false) {
    return fields.map((field) => ({
      ...field,
      when: (texts, context) =>
        Boolean(context.state.table || hasData(context.state)) && (field.when?.(texts, context) ?? true),
      disabled: (_, { table, isSimulated, state }) => !(table || isSimulated || hasData(state)),
    }));
  }

  #defineFileField() {
    return {
      name: "table",
      type: "file",
      label: "Choose or drop a file",
      messageLabel: "Table",
      hint: "CSV, Excel, Parquet, SPSS, Stata or SAS. The file is sent to this server, which stores nothing.",
      fileName: (_, { table, isSimulated }) => table?.file.name ?? (isSimulated ? "Simulated table" : undefined),
      errorPointers: ["/file", "/data", "/seed"],
      accept: (file) => this.accept(file),
      action: { label: "Simulate a table", changes: makeSimulationChanges },
    };
  }
}

/** Create a view from its `definition`. */
export const createTableView = (definition) => new TableView(definition);
