// Finds one label among hundreds, by its code, name, parent or description.

import { fill, h } from "./dom.js";
import { nameOf } from "./prediction.js";

const dialog = document.querySelector("#picker");
const input = dialog.querySelector("input");
const list = dialog.querySelector("ul");
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function matches(model, query, likely) {
  const words = plain(query).split(/\s+/).filter(Boolean);
  const has = (...fields) => words.every((word) => plain(fields.join(" ")).includes(word));
  const rank = ({ label, name, parent, description }) => {
    if (!words.length) return likely.includes(label) ? likely.indexOf(label) : likely.length;
    const hits = [[label, name].map(plain).includes(words.join(" ")), has(label, name), has(label, name, nameOf(model, parent), description)];
    return hits.indexOf(true);
  };
  const ranked = [...model.byLabel.values()].map((entry) => [rank(entry), entry]);
  return ranked.filter(([place]) => place >= 0).sort(([a], [b]) => a - b).map(([, entry]) => entry);
}

// Resolves to a label, or to undefined if the dialog is closed.
export function pickLabel(model, prediction) {
  let found, active, chosen;
  const choose = (entry) => {
    chosen = entry.label;
    dialog.close();
  };
  const activate = (place) => {
    active = Math.max(0, Math.min(found.length - 1, place));
    [...list.children].forEach((row, at) => row.setAttribute("aria-selected", at === active));
    input.setAttribute("aria-activedescendant", `choice-${active}`);
    list.children[active]?.scrollIntoView({ block: "nearest" });
  };
  const option = (entry, at) =>
    h("li", { role: "option", id: `choice-${at}`, onclick: () => choose(entry) },
      h("strong", {}, h("bdi", {}, entry.name)), entry.name !== entry.label && h("code", {}, entry.label),
      entry.parent && h("span", { class: "quiet" }, "in ", h("bdi", {}, nameOf(model, entry.parent))),
      entry.description && h("p", { dir: "auto" }, entry.description));
  input.oninput = () => {
    found = matches(model, input.value, prediction.top.map(({ label }) => label));
    fill(list, found.length ? found.map(option) : h("li", { class: "quiet" }, "No label matches."));
    activate(0);
  };
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && found.length) choose(found[active]);
    else if (event.key === "Escape") dialog.close();
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") activate(active + (event.key === "ArrowUp" ? -1 : 1));
    else return;
    event.preventDefault();
  };
  input.value = "";
  dialog.showModal();
  input.oninput();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(chosen), { once: true }));
}
