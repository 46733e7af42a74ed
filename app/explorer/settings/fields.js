// Fields that several views share. settings.js documents the field schema.

import { parseNumber } from "../formatting.js";
import { readUrlState } from "../page/url-state.js";
import { defineField } from "./settings.js";

const POSITIVE = { exclusiveMin: 0, slider: { low: 0.1, high: 100 } };

export const MASS_FIELD = defineField("/process/mass", "Mass", "10", { ...POSITIVE, errorPointers: "/process" });

export const CONCENTRATION_FIELD = defineField("/process/concentration", "Concentration", "5", {
  slider: POSITIVE.slider,
  hint: "Higher values give more, smaller atoms.",
  when: ({ kind }) => kind !== "gamma",
});

export const DISCOUNT_FIELD = defineField("/process/discount", "Discount", "0", {
  exclusiveMax: 1,
  slider: { low: 0, high: 0.95, step: 0.05 },
  hint: "Above 0, small weights follow a power law.",
});

export const PROCESS_FIELDS = [
  defineField("/process/kind", "Kind", "beta", { options: { beta: "Beta process", gamma: "Gamma process" } }),
  MASS_FIELD,
  CONCENTRATION_FIELD,
  defineField("/process/scale", "Scale", "1", {
    ...POSITIVE,
    hint: "The scale of the largest weights.",
    when: ({ kind }) => kind === "gamma",
  }),
  DISCOUNT_FIELD,
];

/** Return the text of `seed` plus 1. */
export const incrementSeed = (seed = "0") => String((parseNumber(seed) || 0) + 1);

export const SEED_FIELD = defineField("/seed", "Seed", "1", {
  integer: true,
  min: 0,
  action: {
    label: "Draw again",
    className: "primary",
    changes: () => ({ seed: incrementSeed(readUrlState().state.seed ?? SEED_FIELD.initial) }),
  },
});

export const LEVEL_FIELD = defineField("/level", "Interval level", "95%", {
  fraction: true,
  slider: { low: 0.5, high: 0.99, step: 0.01 },
});
