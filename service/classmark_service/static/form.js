// Answers that are typed, not chosen from the labels: a page's fields, or a value.

import { h } from "./dom.js";

export const isTyped = (model) => ["fields", "value"].includes(model.answer_field);

// `save` gets what /feedback takes in the model's `answer_field`.
export function answerForm(model, prediction, save) {
  const numeric = model.answer_field === "value";
  const shape = (name) => numeric ? { type: "number", step: "any", required: true, value: prediction.value } : { value: prediction.fields?.[name]?.value };
  const inputs = model.labels.map((name) => h("input", { name, dir: "auto", ...shape(name) }));
  const onsubmit = (event) => {
    event.preventDefault();
    save(numeric ? inputs[0].valueAsNumber : Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim() || null])));
  };
  return h("form", { class: "answer", onsubmit },
    inputs.map((input) => h("label", {}, h("bdi", {}, input.name), input)),
    h("button", { class: "primary" }, numeric ? "Save this" : "Save these"));
}
