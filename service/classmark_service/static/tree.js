// An autoencoder's tree: each phrase is a bar over its two parts, tinted by one label's probability.

import { h, percent, quiet } from "./dom.js";

// A larger tree is not readable, and a browser limits how deeply elements nest.
const MAX_NODES = 199;

export function phraseTree({ text, explanation: { tree, label } }, nameOf) {
  if (tree.length > MAX_NODES) return quiet("The text is too long to draw its tree.");
  const points = Array.from(text);
  const even = 1 / Object.keys(tree[0].probabilities).length;
  const boxes = [];
  // Children come before their parents, and the root is last.
  for (const { start, end, children, probabilities } of tree) {
    const share = probabilities[label];
    const words = points.slice(start, end).join("");
    const shares = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, 5);
    const title = [words, ...shares.map(([each, value]) => `${nameOf(each)} ${percent(value)}`)].join("\n");
    const parts = children.length ? children.map((at) => boxes[at]) : h("bdi", {}, words);
    const figure = h("span", { class: share >= even ? "for" : "against" }, percent(share));
    figure.style.setProperty("--strength", percent(0.5 * Math.abs(share - even) / (share >= even ? 1 - even : even)));
    boxes.push(h("div", { class: "phrase", title }, figure, h("div", { class: "parts" }, parts)));
  }
  const caption = h("figcaption", { class: "quiet" }, "Each phrase's probability of ", h("bdi", {}, nameOf(label)));
  return h("figure", { class: "tree" }, caption, h("div", { tabindex: 0 }, boxes.at(-1)));
}
