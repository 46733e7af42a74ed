// The settings of each stress in an accelerated test, and the questions that fill them in.

import { makeIndices } from "../../arrays.js";
import { quoteName } from "../../formatting.js";
import { InputRequired } from "../../requests/errors.js";
import { defineField, splitLines } from "../../settings/settings.js";
import { MODELS } from "./stress.js";

const MAX_STRESS_COUNT = 4;

/** The settings of the stress in position `index` have this suffix in the URL. */
const getSuffix = (index) => (index ? `_${index + 1}` : "");

function defineStressFields(index) {
  const getColumnName = ({ stress_column }) => splitLines(stress_column)[index];
  const common = {
    when: (texts) => Boolean(getColumnName(texts)),
    hint: (texts) => `For ${quoteName(getColumnName(texts))}.`,
  };
  const [suffix, number] = [getSuffix(index), index ? ` ${index + 1}` : ""];
  const options = {
    "": "Choose…",
    ...Object.fromEntries(Object.entries(MODELS).map(([name, { label }]) => [name, label])),
  };
  return [
    defineField(`/acceleration${suffix}`, `Acceleration model${number}`, "", { ...common, options }),
    defineField(`/use_stress${suffix}`, `Use stress${number}`, "", { ...common, optional: true }),
  ];
}

export const STRESS_FIELDS = makeIndices(MAX_STRESS_COUNT).flatMap(defineStressFields);

/** Return [{name, model, useValue}] for the stress `columns`. Throws InputRequired for a missing setting. */
export function parseStresses(columns, settings) {
  return columns.slice(0, MAX_STRESS_COUNT).map((name, index) => {
    const [modelKey, useKey] = [`acceleration${getSuffix(index)}`, `use_stress${getSuffix(index)}`];
    const [model, useValue] = [settings[modelKey], settings[useKey]];
    if (!model) {
      const choices = Object.entries(MODELS).map(([key, { label, detail }]) => ({
        label,
        detail,
        changes: { [modelKey]: key },
      }));
      throw new InputRequired({ title: `How does ${quoteName(name)} accelerate wear?`, choices });
    }
    if (useValue === undefined) {
      throw new InputRequired({
        title: `What is ${quoteName(name)} in normal use?`,
        text: "The life of a new unit is extrapolated to this value, in the column's own units.",
        inputs: [{ name: useKey, label: "Use stress" }],
      });
    }
    return { name, model, useValue };
  });
}

/** Return the request's `acceleration` and `use_stress`. */
export function makeStressRequest(stresses) {
  const mapByName = (key) => Object.fromEntries(stresses.map((stress) => [stress.name, stress[key]]));
  return stresses.length ? { acceleration: mapByName("model"), use_stress: mapByName("useValue") } : {};
}
