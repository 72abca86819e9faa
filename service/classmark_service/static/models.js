import { get, segment } from "./api.js";
import { bars, card, count, h, percent, quiet } from "./dom.js";

const day = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
const figure = (value, name) => h("div", {}, h("dt", {}, name), h("dd", {}, value));

function feedbackCard(counts) {
  if (!counts) return card(h("h2", {}, "Feedback"), quiet("The database cannot be read just now."));
  const { labelled, pool, set_aside: aside, compared, agreed } = counts;
  return card(h("h2", {}, "Feedback"),
    h("dl", { class: "figures" }, figure(labelled.toLocaleString("en"), "labelled"), figure(pool.toLocaleString("en"), "in the pool"),
      figure(aside.toLocaleString("en"), "set aside"), figure(compared ? percent(agreed / compared) : "–", "agreement")),
    quiet("Agreement is how often production matches the latest feedback. Feedback is mostly corrections, so it is not accuracy."));
}

function versionTable(model, versions) {
  const state = ({ version, refused }) =>
    version === model.production ? h("span", { class: "badge live" }, "production")
      : [version === model.candidate && "candidate", refused && "refused by the gate"].filter(Boolean).join(", ");
  const cells = (each) => [each.version, day(each.created), each.accuracy === null ? "–" : `${percent(each.accuracy, 1)} of ${count(each.rows, "row")}`,
    each.feedback.toLocaleString("en"), state(each)];
  return h("div", { class: "scroll", tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, ["Version", "Made", "Held-out accuracy", "Feedback", "State"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, versions.toReversed().map((each) => h("tr", {}, cells(each).map((cell) => h("td", {}, cell)))))));
}

export async function models(model) {
  const { versions, promotions, retraining, feedback } = await get(`models/${segment(model.name)}/history`);
  const latest = promotions.at(-1);
  const scored = versions.filter(({ accuracy }) => accuracy !== null).slice(-12);
  return [
    card(h("h2", {}, `Version ${latest.version} of ${model.name} is in production`),
      h("p", {}, latest.reason, " ", h("span", { class: "quiet" }, day(latest.time))),
      model.description && quiet(model.description) || null,
      model.manifest.about.licence && quiet("Licence: ", model.manifest.about.licence) || null,
      retraining && retraining !== latest.reason && quiet("The last retraining: ", retraining)),
    feedbackCard(feedback),
    scored.length > 0 && card(h("h2", {}, "Held-out accuracy over time"),
      bars(scored.map(({ version, accuracy }) => ({ name: `Version ${version}`, value: accuracy, note: percent(accuracy, 1) })))),
    card(h("h2", {}, "Versions"), versionTable(model, versions)),
  ];
}
