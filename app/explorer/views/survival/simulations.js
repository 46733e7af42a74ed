// The simulated tables of the Survival view.

import { roundSignificant } from "../../formatting.js";
import { getColumns, makeCsvFile } from "../../page/download.js";
import { createGenerator, makeLabels, sampleExponential, sampleNormal } from "../../tables/simulation.js";

const STAGES = ["I", "II", "III"];

/** Return a two-arm trial with Weibull event times and uniform censoring. */
function simulateTrial(seed) {
  const random = createGenerator(seed);
  const patients = makeLabels("patient", 160).map((patient, index) => {
    const [arm, scale] = index % 2 ? ["treated", 44] : ["control", 26];
    const [relapseTime, censoringTime] = [scale * sampleExponential(random) ** 0.8, 25 + 55 * random()];
    return {
      patient,
      arm,
      weeks: roundSignificant(Math.min(relapseTime, censoringTime)),
      relapsed: relapseTime < censoringTime ? "yes" : "no",
    };
  });
  return makeCsvFile("simulated-trial.csv", getColumns(patients, ["patient", "arm", "weeks", "relapsed"]));
}

/** Return an observational cohort. Treatment has a hazard ratio of 0.6, and is likelier at a later stage. */
function simulateCohort(seed) {
  const random = createGenerator(seed);
  const patients = makeLabels("patient", 400).map((patient, index) => {
    const stageIndex = index % STAGES.length;
    const age = Math.round(62 + 9 * sampleNormal(random));
    const [isSmoker, isTreated] = [random() < 0.35, random() < 0.2 + 0.3 * stageIndex];
    const hazard = 0.012 * 2 ** stageIndex * 1.03 ** (age - 62) * (isSmoker ? 1.5 : 1) * (isTreated ? 0.6 : 1);
    const [deathTime, censoringTime] = [sampleExponential(random) / hazard, 36 + 48 * random()];
    return {
      patient,
      months: roundSignificant(Math.min(deathTime, censoringTime)),
      status: deathTime < censoringTime ? "dead" : "alive",
      therapy: isTreated ? "new" : "standard",
      age,
      stage: STAGES[stageIndex],
      smoker: isSmoker ? "yes" : "no",
    };
  });
  return makeCsvFile("simulated-cohort.csv", getColumns(patients, Object.keys(patients[0])));
}

/** Return transplants that end in relapse or in death without relapse. The donor affects only relapse. */
function simulateTransplants(seed) {
  const random = createGenerator(seed);
  const patients = makeLabels("patient", 240).map((patient, index) => {
    const [donor, relapseScale] = index % 2 ? ["unrelated", 110] : ["sibling", 50];
    const times = {
      relapse: relapseScale * sampleExponential(random),
      death: 120 * sampleExponential(random),
      censored: 30 + 40 * random(),
    };
    const [[outcome, time]] = Object.entries(times).sort((a, b) => a[1] - b[1]);
    return { patient, donor, months: roundSignificant(time), outcome };
  });
  return makeCsvFile("simulated-transplants.csv", getColumns(patients, Object.keys(patients[0])));
}

export const SIMULATIONS = [
  {
    name: "trial",
    label: "Two-arm trial",
    text: "A randomized trial in which treatment delays relapse.",
    file: simulateTrial,
    settings: { time_column: "weeks", event_column: "relapsed", group_column: "arm" },
  },
  {
    name: "cohort",
    label: "Cohort with covariates",
    text: "Sicker patients get the new therapy, so only the adjusted curves show its benefit.",
    file: simulateCohort,
    settings: {
      time_column: "months",
      event_column: "status",
      group_column: "therapy",
      covariate_column: "age\nstage\nsmoker",
      reference_group: "standard",
      reference_levels: "smoker: no",
    },
  },
  {
    name: "competing",
    label: "Competing risks",
    text: "Relapse and death after a transplant, by type of donor.",
    file: simulateTransplants,
    settings: { time_column: "months", event_column: "outcome", censored_value: "censored", group_column: "donor" },
  },
];
