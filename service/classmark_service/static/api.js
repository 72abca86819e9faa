// The public API. Addresses are relative, so the page also works under a proxy's prefix.

const dialog = document.querySelector("#key");
let asking;

function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const input = dialog.querySelector("input");
    document.querySelector("#key-reason").textContent = reason;
    input.value = dialog.returnValue = "";
    dialog.addEventListener("close", () => {
      asking = undefined;
      if (dialog.returnValue) sessionStorage.setItem("key", input.value.trim());
      resolve(Boolean(dialog.returnValue));
    }, { once: true });
    dialog.showModal();
  });
  return asking;
}

export async function send(method, path, body, signal = AbortSignal.timeout(30000)) {
  const key = sessionStorage.getItem("key");
  let response;
  try {
    const content = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
    response = await fetch(path, { method, body: content, signal, headers: key ? { "X-API-Key": key } : {} });
  } catch {
    throw new Error("The service cannot be reached.");
  }
  if (response.ok) return response;
  const { status } = response;
  const { detail } = await response.json().catch(() => ({ detail: `The service answered ${status}.` }));
  // With no key, a 403 means that the service has none either, so asking would not help.
  if (status === 401 || (status === 403 && key)) {
    const reason = status === 403 ? detail : key ? "That key was not accepted." : "This service takes a key.";
    if (await askForKey(reason)) return send(method, path, body, body instanceof Blob ? signal : undefined);
  }
  throw Object.assign(new Error(detail), { status });
}

export const get = async (path) => (await send("GET", path)).json();
export const post = async (path, body) => (await send("POST", path, body)).json();
export const segment = encodeURIComponent;

export async function explain(model, text) {
  const reply = await post("explain", { model: model.name, text, top_k: 5, max_contributions: 40 });
  return { ...reply.predictions[0], text, version: reply.version };
}

// Resolves to the item's id, once the service has stored it.
export async function saveLabels(model, prediction, labels, source) {
  const given = ["labels", "fields", "value"].includes(model.answer_field) ? { [model.answer_field]: labels } : { label: labels[0] };
  const { text, version } = prediction;
  return (await post("feedback", { model: model.name, text, version, source, ...given })).ids[0];
}
