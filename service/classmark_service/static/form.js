// Answers that are typed, not chosen from the labels: a page's fields.

import { h } from "./dom.js";

export const isTyped = (model) => model.task === "fields";

// `save` gets what /feedback takes for the model's task.
export function answerForm(model, prediction, save) {
  const inputs = model.labels.map((name) => h("input", { name, dir: "auto", value: prediction.fields?.[name]?.value }));
  const onsubmit = (event) => {
    event.preventDefault();
    save(Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim() || null])));
  };
  return h("form", { class: "answer", onsubmit },
    inputs.map((input) => h("label", {}, h("bdi", {}, input.name), input)),
    h("button", { class: "primary" }, "Save these"));
}
