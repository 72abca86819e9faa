import { send } from "./api.js";
import { bars, button, card, count, failure, fill, h, percent, quiet } from "./dom.js";
import { nameOf } from "./prediction.js";

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done;) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

function shareChart(model, { proportions, corrected, reason }) {
  const rows = Object.entries(proportions)
    .filter(([, { estimate }]) => estimate >= 0.0005)
    .sort(([, a], [, b]) => b.estimate - a.estimate)
    .map(([label, { estimate, low, high }]) => ({ name: nameOf(model, label), value: estimate, low, high, note: percent(estimate, 1) }));
  return [
    h("h2", {}, "Label shares"),
    quiet(corrected ? "Corrected for the model's errors. The lines are 95% intervals." : reason),
    bars(rows, Math.max(...rows.map(({ value, high }) => high ?? value))),
  ];
}

export function codeFile(model, signal) {
  const [setup, result] = [h("div"), h("div")];
  const input = h("input", { type: "file", accept: ".csv,.tsv,.xlsx,.xls,.ods,.jsonl,.parquet,.gz", onchange: () => open(input.files[0]) });
  let job = new AbortController();

  // Only the latest file or click goes on.
  function upload(path, file, query) {
    job.abort();
    job = new AbortController();
    const own = AbortSignal.any([signal, job.signal]);
    return [own, send("POST", `${path}?${new URLSearchParams({ name: file.name, ...query })}`, file, own)];
  }

  async function open(file) {
    if (!file) return;
    fill(result);
    fill(setup, quiet("Reading ", file.name, "…"));
    const [own, response] = upload("sheets/columns", file);
    try {
      const { columns, rows } = await (await response).json();
      const likely = [...model.manifest.settings.text_columns ?? [], "text", "title", "html"].map((name) => name.toLowerCase());
      const guess = likely.map((name) => columns.find((column) => column.trim().toLowerCase() === name)).find(Boolean);
      const select = h("select", {}, columns.map((value) => h("option", { value, selected: value === guess }, value)));
      fill(setup, h("div", { class: "row actions" }, h("strong", {}, file.name), h("span", { class: "quiet" }, count(rows, "row")),
        h("label", {}, "Text column ", select), button("Code it", () => code(file, select.value), { class: "primary" })));
    } catch (error) {
      if (!own.aborted) fill(setup, failure(error, () => open(file)));
    }
  }

  async function code(file, column) {
    const progress = h("progress", { "aria-label": "Progress" });
    const parts = [];
    fill(result, card(h("h2", {}, "Coding…"), progress));
    const [own, response] = upload("sheets/code", file, { model: model.name, text_column: column });
    try {
      for await (const line of lines(await response)) {
        if ("error" in line) throw new Error(line.error);
        if ("progress" in line) progress.value = line.progress;
        else if ("part" in line) parts.push(Uint8Array.from(atob(line.part), (char) => char.charCodeAt(0)));
        else return finish(file, new Blob(parts), line);
      }
      throw new Error("The service stopped half way.");
    } catch (error) {
      if (!own.aborted) fill(result, failure(error, () => code(file, column)));
    }
  }

  function finish(file, blob, { rows, review, version, suffix, shares }) {
    const href = URL.createObjectURL(blob);
    signal.addEventListener("abort", () => URL.revokeObjectURL(href));
    const download = `${file.name.replace(/\.\w+(\.gz)?$/i, "")}-coded${suffix}`;
    fill(result,
      card(h("div", { class: "row spread", role: "status" },
        h("span", {}, `✓ Coded ${count(rows, "row")} with version ${version}. Marked for review: ${review.toLocaleString("en")}.`),
        h("a", { class: "button primary", href, download }, "Download"))),
      shares && card(shareChart(model, shares)));
  }

  const drop = (event) => {
    event.preventDefault();
    if (event.type === "drop") open(event.dataTransfer.files[0]);
  };
  const zone = h("label", { class: "drop", ondragover: drop, ondrop: drop },
    h("span", { class: "title" }, "Drop a sheet here, or choose one"),
    h("span", { class: "quiet" }, "CSV, TSV, Excel, JSON Lines or Parquet. The service does not keep it."), input);
  return [card(zone, setup), result];
}
