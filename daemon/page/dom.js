// Building elements. Strings only ever become text nodes, so a post cannot become markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// `tag` may carry classes, as in "p.muted.small".
function creator(create) {
  return (tag, attributes, ...children) => {
    const [name, ...classes] = tag.split(".");
    const element = build(create(name), attributes, children);
    for (const each of classes) if (each) element.classList.add(each);
    return element;
  };
}

export const h = creator((name) => document.createElement(name));
export const svg = creator((name) => document.createElementNS("http://www.w3.org/2000/svg", name));

// Replaces the children, and gives the focus back to the successor of the element that had it.
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...present(children));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export function card(title, about, ...children) {
  const head = h("header", null, h("h2", null, title), about && h("p.muted", null, about));
  return h("section.card", null, head, children);
}

export const empty = (title, ...text) => h("div.empty", null, h("strong", null, title), h("p", null, text));
export const note = (...text) => h("p.muted.note", null, text);

// A heading that starts with # is that of a column of numbers.
export function table(headings, rows) {
  const numeric = (at) => (headings[at].startsWith("#") ? ".number" : "");
  const head = headings.map((text, at) => h(`th${numeric(at)}`, { scope: "col" }, text.replace(/^#/, "")));
  const body = rows.map((row) => h("tr", null, row.map((cell, at) => h(`td${numeric(at)}`, null, cell))));
  return h("div.scroll", null, h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body)));
}

export const facts = (pairs) =>
  h("dl.facts", null, pairs.map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))));

export function choice(id, label, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    h("button", { id: `${id}-${value}`, "aria-pressed": `${value === chosen}`, onclick: () => choose(value) }, text),
  );
  return h("div.choice", { role: "group", "aria-label": label }, buttons);
}

export function select(id, label, options, chosen, choose) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("label.field", null, label, h("select", { id, onchange: (event) => choose(event.target.value) }, items));
}

export function bar(fraction) {
  const inner = h("i");
  inner.style.width = `${Math.min(100 * fraction, 100)}%`;
  return h("span.bar", { "aria-hidden": "true" }, inner);
}

let fading;
export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => element.replaceChildren(), 6000);
}
