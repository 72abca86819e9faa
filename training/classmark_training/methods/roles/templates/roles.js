const data = JSON.parse(document.getElementById("profiles").textContent);
const rowOf = new Map(data.senders.map((person, row) => [data.names[person], row]));
const inputs = ["a", "b"].map((id) => document.getElementById(id));
const labels = { network: data.names, topic: data.topics };

function element(tag, text, ...children) {
  const made = document.createElement(tag);
  made.append(text, ...children);
  return made;
}

function shares(view, row) {
  const [columns, values] = data[view][row];
  return new Map(columns.map((column, at) => [column, values[at]]));
}

// 1 less the Jensen-Shannon divergence, in bits.
function similarity(first, second) {
  const term = (x) => (x ? x * Math.log2(x) : 0);
  let sum = 0;
  for (const [column, p] of first) {
    const q = second.get(column) ?? 0;
    sum += (term(p + q) - term(p) - term(q)) / 2;
  }
  return sum;
}

function largest(view, own) {
  const top = [...own].filter(([, share]) => share >= 0.005).sort((x, y) => y[1] - x[1]).slice(0, 5);
  const line = ([column, share]) =>
    element("p", element("small", `${(100 * share).toFixed(0)}%`), element("bdi", labels[view][column]));
  return top.map(line);
}

function show() {
  const rows = inputs.map((input) => rowOf.get(input.value.trim().toLowerCase()));
  rows.forEach((row, side) => {
    document.getElementById(`sent-${side}`).textContent =
      row === undefined ? "Choose a sender from the list." : `Messages sent: ${data.sent[row].toLocaleString("en")}`;
  });
  for (const view of ["network", "topic"]) {
    const both = rows.map((row) => (row === undefined ? new Map() : shares(view, row)));
    document.getElementById(view).textContent = rows.includes(undefined) ? "–" : similarity(...both).toFixed(3);
    both.forEach((own, side) => document.getElementById(`${view}-${side}`).replaceChildren(...largest(view, own)));
  }
}

document.getElementById("senders").append(...[...rowOf.keys()].map((name) => new Option("", name)));
inputs.forEach((input) => input.addEventListener("input", show));
for (const link of document.querySelectorAll("a[data-a]")) {
  link.addEventListener("click", () => {
    inputs.forEach((input) => (input.value = link.dataset[input.id]));
    show();
  });
}
show();
