// Everything on the page is built here, from elements and strings. A string is always text.

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const quiet = (...children) => h("p", { class: "quiet" }, children);
export const card = (...children) => h("section", { class: "card" }, children);

export function button(text, onclick, { key, ...properties } = {}) {
  const hint = key && h("kbd", { "aria-hidden": "true" }, key);
  return h("button", { type: "button", onclick, "aria-keyshortcuts": key, ...properties }, text, hint);
}

export function failure(error, retry, lead = "") {
  return h("div", { class: "failure", role: "alert" }, h("span", {}, `⚠ ${lead}${error.message}`), retry && button("Retry", retry));
}

// Rows of {name, value, note, low, high}. `full` is the value that fills a bar.
export function bars(rows, full = 1) {
  const part = (kind, from, to) => {
    const element = h("span", { class: kind });
    element.style.left = percent(from / full, 2);
    element.style.width = percent((to - from) / full, 2);
    return element;
  };
  const row = ({ name, value, note, low, high }) =>
    h("li", {}, h("bdi", {}, name),
      h("span", { class: "track", "aria-hidden": "true" }, part("bar", 0, value), low != null && part("interval", low, high)),
      h("span", { class: "figure" }, note ?? percent(value)));
  return h("ul", { class: "bars" }, rows.map(row));
}
