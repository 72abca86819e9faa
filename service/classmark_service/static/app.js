import { get, segment } from "./api.js";
import { codeFile } from "./code.js";
import { failure, fill, h } from "./dom.js";
import { models } from "./models.js";
import { review } from "./review.js";
import { tryIt } from "./try.js";

// A view takes the model and a signal that it is being left, and gives its elements.
const VIEWS = new Map(Object.entries({ "#try": tryIt, "#code": codeFile, "#review": review, "#models": models }));
const view = document.querySelector("#view");
const select = document.querySelector("#model");
let visit = new AbortController();

async function loadModel() {
  if (!select.options.length) {
    const names = (await get("models")).models.map(({ name }) => name);
    if (!names.length) throw new Error("No model is loaded yet.");
    fill(select, names.map((name) => h("option", { selected: name === localStorage.getItem("model") }, name)));
  }
  const model = await get(`models/${segment(select.value)}`);
  const byLabel = new Map(model.manifest.labels.map((entry) => [entry.label, entry]));
  const byName = Map.groupBy(model.manifest.labels, ({ name }) => name);
  // A name such as "Other" says little without its parent's.
  for (const entry of byLabel.values()) {
    const vague = entry.parent && byName.get(entry.name).length > 1;
    entry.title = vague ? `${byLabel.get(entry.parent).name}: ${entry.name}` : entry.name;
  }
  return { ...model, byLabel };
}

async function show() {
  visit.abort();
  const { signal } = visit = new AbortController();
  const hash = VIEWS.has(location.hash) ? location.hash : "#try";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === hash ? "page" : null;
  view.inert = true;
  const shown = await loadModel().then((model) => VIEWS.get(hash)(model, signal)).catch((error) => failure(error, show));
  if (!signal.aborted) fill(view, shown).inert = false;
}

select.addEventListener("change", () => {
  localStorage.setItem("model", select.value);
  if (location.hash === "#review") select.blur(); // Or its keys would go to this menu.
  show();
});
addEventListener("hashchange", show);
show();
