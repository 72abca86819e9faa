import { explain, saveLabels } from "./api.js";
import { button, card, failure, fill, h } from "./dom.js";
import { answerForm, isTyped } from "./form.js";
import { pickLabel } from "./picker.js";
import { guessOf, nameOf, namesOf, showPrediction, withChoice } from "./prediction.js";

const BILLS = [
  "To amend the Higher Education Act of 1965 to forgive the student loans of nurses who work in rural hospitals",
  "To require grants for restoring coastal wetlands and reducing water pollution",
  "To raise the minimum wage and protect overtime pay",
];
const EXAMPLES = {
  "bill-topics": BILLS,
  "policy-areas": BILLS,
  joy: ["What a lovely day, thank you all! 🎉", "I am not happy about this", "Oh my Gaga!!!"],
};

// A model keeps no texts, so another model's examples are what its codebook says.
function examplesFor(model) {
  if (isTyped(model)) return []; // The name of a field or a value is no text to try.
  const word = model.answer_field === "uses" ? ` ${model.manifest.settings.words[0]}` : "";
  return EXAMPLES[model.name] ?? [...model.byLabel.values()].slice(0, 3).map((each) => (each.description.split("\n")[0] || each.name) + word);
}

export function tryIt(model) {
  const examples = examplesFor(model);
  const input = h("textarea", { id: "text", rows: 3, dir: "auto", oninput: () => later() });
  const result = card();
  let timer, latest = 0;

  function later() {
    latest += 1;
    // What is shown belongs to the text before, and must not be confirmed for this one.
    result.inert = true;
    clearTimeout(timer);
    timer = setTimeout(update, 150);
  }

  async function update() {
    const mine = ++latest;
    const shown = await explain(model, input.value).then(
      (prediction) => [showPrediction(model, prediction), prediction.text.trim() !== "" && corrections(prediction)],
      (error) => failure(error, update));
    if (mine === latest) fill(result, shown).inert = false;
  }

  function corrections(prediction) {
    const status = h("div", { role: "status" });
    const guess = guessOf(prediction);
    let queue = Promise.resolve();
    // In turn, so that the last click is the label that stays.
    const save = (labels) => queue = queue.then(async () => {
      fill(status, "Saving…");
      await saveLabels(model, prediction, labels, localStorage.getItem("coder") || "page").then(
        () => fill(status, h("span", { class: "saved" }, "✓ Saved as ", h("bdi", {}, namesOf(model, labels)))),
        (error) => fill(status, failure(error, () => save(labels), "Not saved. ")));
    });
    if (isTyped(model)) return [answerForm(model, prediction, save), status];
    const choose = (label) => label !== undefined && save(withChoice(prediction, label));
    const others = prediction.top.filter(({ label }) => !guess?.includes(label)).slice(0, 2);
    return [
      h("div", { class: "row actions" },
        guess && button("✓ That's right", () => save(guess), { class: "primary" }),
        others.map(({ label }) => button([prediction.labels ? "Add " : "It's ", h("bdi", {}, nameOf(model, label))], () => choose(label))),
        button("Another label…", async () => choose(await pickLabel(model, prediction)))),
      status,
    ];
  }

  function use(text) {
    input.value = text;
    update();
  }

  use(examples[0] ?? "");
  const chips = examples.map((text) => button(text, () => use(text), { class: "chip", title: text }));
  return [
    card(h("label", { for: "text", class: "title" }, "Type or paste a text"), input,
      chips.length > 0 && h("div", { class: "row examples" }, h("span", { class: "quiet" }, "Examples"), chips)),
    result,
  ];
}
