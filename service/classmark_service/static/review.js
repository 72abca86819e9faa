import { explain, post, saveLabels, segment, send } from "./api.js";
import { button, card, count, failure, fill, h, quiet } from "./dom.js";
import { answerForm, isTyped } from "./form.js";
import { pickLabel } from "./picker.js";
import { guessOf, namesOf, showPrediction, withChoice } from "./prediction.js";

export function review(model, signal) {
  const view = h("div");

  function askName() {
    const input = h("input", { id: "coder", required: true, maxlength: 100, pattern: ".*\\S.*", value: localStorage.getItem("coder") });
    const onsubmit = (event) => {
      event.preventDefault();
      localStorage.setItem("coder", input.value.trim());
      start();
    };
    fill(view, card(h("form", { onsubmit }, h("label", { for: "coder", class: "title" }, "Who is labelling?"),
      quiet("Your name goes with your labels, and keeps other coders off your texts."),
      h("div", { class: "row" }, input, h("button", { class: "primary" }, "Start")))));
  }

  function start() {
    const stop = new AbortController();
    const leave = () => {
      stop.abort();
      askName();
    };
    fill(view, session(model, localStorage.getItem("coder"), AbortSignal.any([signal, stop.signal]), leave));
  }

  if (localStorage.getItem("coder")) start();
  else askName();
  return view;
}

function session(model, coder, signal, leave) {
  const [current, status, tally] = [card(), h("div", { role: "status" }), h("span", { class: "quiet" })];
  const steps = []; // What undo walks back: {item, id}, with no id for a skip.
  let queue = [], waiting = 0, prediction, busy = false;

  // One step at a time. A step that fails changes nothing here, so that it can be run again.
  async function attempt(step, lead = "") {
    if (busy) return;
    busy = true;
    current.setAttribute("aria-busy", true);
    try {
      await step();
      lead = "";
      step = async () => fill(status);
      await show();
    } catch (error) {
      fill(status, failure(error, () => attempt(step, lead), lead));
    }
    busy = false;
    current.removeAttribute("aria-busy");
  }

  async function show() {
    prediction = undefined;
    const labelled = () => steps.filter(({ id }) => id).length;
    try {
      if (!queue.length) {
        const skipped = steps.filter(({ id }) => !id).map(({ item }) => item.id);
        ({ texts: queue, waiting } = await post("review", { model: model.name, coder, skipped }));
      }
      if (queue.length) prediction = await explain(model, queue[0].text);
    } finally {
      fill(tally, `${labelled()} saved · ${count(waiting, "text")} waiting`);
      fill(current, prediction ? showPrediction(model, prediction) : quiet("No text is loaded."),
        prediction && isTyped(model) && answerForm(model, prediction, save), controls());
    }
    if (!prediction) fill(current, nothingLeft(), controls());
  }

  function nothingLeft() {
    const hint = waiting ? "Other coders hold the rest." : `To add texts to the pool: classmark feedback import ${model.name} FILE, with blank labels.`;
    return [h("h2", {}, "Nothing to review"), quiet(hint)];
  }

  function advance(id, message) {
    steps.push({ item: queue.shift(), id });
    waiting -= 1;
    fill(status, message);
  }

  const save = (labels) => attempt(async () => {
    fill(status, "Saving…");
    const id = await saveLabels(model, prediction, labels, coder);
    advance(id, h("span", { class: "saved" }, "✓ Last text: saved as ", h("bdi", {}, namesOf(model, labels))));
  }, "Not saved. ");

  async function undo() {
    const { item, id } = steps.at(-1);
    if (id) {
      await send("DELETE", `feedback/${segment(model.name)}/${segment(id)}?keep_pool=true`).catch((error) => {
        if (error.status !== 404) throw error;
      });
      // Where the label took the pool item's own id, the text went with it.
      await post("feedback", { model: model.name, ...item });
    }
    queue.unshift(steps.pop().item);
    waiting += 1;
    fill(status, "Undone.");
  }

  const actions = () => ({
    A: prediction && !isTyped(model) && guessOf(prediction) && ["Accept", () => save(guessOf(prediction))],
    C: prediction && !isTyped(model) && ["Choose…", async () => {
      const label = busy ? undefined : await pickLabel(model, prediction);
      if (label !== undefined) save(withChoice(prediction, label));
    }],
    S: prediction && ["Skip", () => attempt(async () => advance(undefined, "Skipped."))],
    U: steps.length > 0 && ["Undo", () => attempt(undo, "Not undone. ")],
  });

  function controls() {
    const offered = Object.entries(actions()).filter(([, action]) => action);
    return h("div", { class: "row actions" }, offered.map(([key, [text, run]]) => button(text, run, { key, class: key === "A" && "primary" })));
  }

  document.addEventListener("keydown", (event) => {
    const elsewhere = event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.closest("input, select, dialog");
    const action = !elsewhere && actions()[event.key.toUpperCase()];
    if (action) {
      event.preventDefault();
      action[1]();
    }
  }, { signal });

  attempt(async () => {});
  const who = h("span", {}, "Labelling as ", h("bdi", {}, h("strong", {}, coder)), " ", button("Change", leave, { class: "chip" }));
  return [h("div", { class: "row spread" }, who, tally), current, status];
}
