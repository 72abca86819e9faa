// A prediction and its reasons, as Try it and Review both show them.

import { bars, h, percent, quiet } from "./dom.js";
import { phraseTree } from "./tree.js";

export const nameOf = (model, label) => model.byLabel.get(label)?.title ?? label;
export const guessOf = (prediction) => prediction.labels ?? (prediction.label === null ? null : [prediction.label]);

export function namesOf(model, answer) {
  if (typeof answer === "number") return String(answer);
  const names = Array.isArray(answer) ? answer.map((label) => nameOf(model, label)) : Object.values(answer).filter(Boolean);
  return names.join(", ") || "no label";
}

// A multi-label model's choice is added to its guess, or taken out of it.
export function withChoice(prediction, label) {
  const { labels } = prediction;
  if (!labels) return [label];
  return labels.includes(label) ? labels.filter((other) => other !== label) : [...labels, label];
}

export function highlighted({ text, explanation }) {
  // Offsets count code points, where a string's own indices count halves of an emoji.
  const points = Array.from(text);
  const all = explanation?.contributions ?? [];
  const strongest = Math.max(...all.map(({ weight }) => Math.abs(weight)));
  // Phrases can nest. They come strongest first, and the strongest is the one to show.
  const spans = [];
  for (const span of all) {
    const free = spans.every(({ start, end }) => end <= span.start || span.end <= start);
    if (free && Math.abs(span.weight) >= 0.08 * strongest) spans.push(span);
  }
  spans.sort((a, b) => a.start - b.start);
  const parts = [];
  let at = 0;
  for (const { start, end, weight } of spans) {
    const side = weight > 0 ? "for" : "against";
    const mark = h("mark", { class: side, title: `${side}: ${weight.toFixed(2)}` }, points.slice(start, end).join(""));
    mark.style.setProperty("--strength", percent(0.12 + 0.3 * Math.abs(weight) / strongest));
    parts.push(points.slice(at, start).join(""), mark);
    at = end;
  }
  return h("p", { class: "text", dir: "auto", tabindex: points.length > 600 && 0 }, parts, points.slice(at).join(""));
}

function reasons({ contributions }, side, sign) {
  const words = contributions.filter(({ weight }) => sign * weight > 0.005).slice(0, 3);
  const listed = words.map(({ text }, at) => [at > 0 && " · ", h("bdi", {}, text)]);
  return words.length > 0 && h("span", {}, h("mark", { class: side.toLowerCase() }, side), " ", listed);
}

function showFields(prediction) {
  const found = Object.entries(prediction.fields);
  const rows = found.map(([name, field]) => ({ name: `${name}: ${field?.value ?? "not found"}`, value: field?.confidence ?? 0 }));
  return [highlighted(prediction), bars(rows), prediction.reason && quiet(prediction.reason)];
}

function showUses(model, { text, uses }) {
  const points = Array.from(text);
  const around = ({ start, end }) => `…${points.slice(Math.max(0, start - 24), end + 24).join("")}…`;
  return bars(uses.map((use) => ({ name: `${around(use)} ${nameOf(model, use.label) ?? ""}`, value: use.probability ?? 0 })));
}

export function showPrediction(model, prediction) {
  const { label, path, top, explanation, review, labels, uses } = prediction;
  if (prediction.fields) return showFields(prediction);
  if (prediction.value != null) return [highlighted(prediction), h("h2", { class: "verdict" }, prediction.value.toLocaleString("en"))];
  if (label === null) return [highlighted(prediction), h("h2", {}, "value" in prediction ? "No value" : "No label"), quiet(prediction.reason)];
  const step = (each) => h("li", {}, h("bdi", {}, each.name === each.label ? each.name : `${each.label} ${each.name}`), ` ${percent(each.probability)}`);
  return [
    highlighted(prediction),
    h("p", { class: "legend" }, reasons(explanation, "For", 1), reasons(explanation, "Against", -1)),
    h("h2", { class: "verdict" }, h("bdi", {}, namesOf(model, labels ?? [label])), review && h("span", { class: "badge" }, "unsure")),
    prediction.reason && quiet(prediction.reason),
    path && h("ol", { class: "path", "aria-label": "Topic path" }, path.map(step)),
    bars(top.map((each) => ({ name: nameOf(model, each.label), value: each.probability }))),
    uses?.length > 1 && [h("h3", {}, "Each use"), showUses(model, prediction)],
    explanation.tree && phraseTree(prediction, (each) => nameOf(model, each)),
  ];
}
