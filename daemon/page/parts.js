// Pieces that several views share.

import { download, get, send, site } from "./api.js";
import { choice, empty, fill, h, note, select, toast } from "./dom.js";
import { go } from "./route.js";
import { number, period, regionName, signalName, when } from "./words.js";

// Wraps what a click sets off, so that a failure is told.
export const told = (work) => (...values) => work(...values).catch((error) => toast(`That did not work: ${error.message}`));

export function chosenSignal(name) {
  const { signals } = site.status;
  return signals.find((it) => it.name === name) ?? signals.find((it) => it.name === "health") ?? signals[0];
}

export function signalPicker(chosen) {
  const options = site.status.signals.map(({ name }) => [name, signalName(name)]);
  return select("signal", "Signal", options, chosen, (signal) => go({ signal }));
}

export function regionPicker(chosen) {
  const [all, ...others] = site.names;
  const options = [all, ...others.sort((a, b) => a[1].localeCompare(b[1]))];
  return select("region", "Region", options, chosen, (region) => go({ region }));
}

// `values` is a function, since a slider may move before the click.
export const downloadButton = (text, name, values) =>
  h("button.download", { id: `download-${name}`, onclick: told(() => download(name, values())) }, text);

export function nothingYet() {
  const { records, live } = site.status;
  if (!records) return empty("No posts yet", live ? "The sources have sent nothing so far. Sources shows how each is doing." : "This store is empty.");
  return empty("Waiting for the first window", `${number(records)} records have been read. Results appear when the first window, of one ${period()}, has closed.`);
}

export async function incidentMarks(values) {
  const { alerts } = await get("alerts", { ...values, order: "newest" });
  return alerts.map((alert) => ({ at: Date.parse(alert.onset), until: Date.parse(alert.resolved ?? alert.updated), name: alert.kind }));
}

export function redefinitions(name) {
  const signal = site.status.signals.find((it) => it.name === name);
  return (signal?.redefined ?? []).map((time) => ({ at: Date.parse(time), name: "redefined" }));
}

export const expectationLayers = ({ observed, expected }) => [
  { shape: "bars", tone: "main", name: "Observed", values: observed },
  { shape: "line", tone: "expected", name: "Expected", values: expected },
];

export function locked() {
  if (site.status.access === "refused") return note("Posts are not shown: this server is open to the network and has no token set.");
  return site.status.access === "granted" ? null : note("Enter the token, at the top of the page, to read posts.");
}

function postItem(post, signal) {
  const buttons = h("div.label");
  const label = told(async (value) => {
    await send("POST", "labels", { signal, post: post.id, label: value === "yes" });
    draw(value);
    toast(`Saved. ${signal} learns from it ${site.status.live ? "for its next window" : "in the daemon that runs on this store"}.`);
  });
  const draw = (value) =>
    fill(buttons, h("span.muted", null, `Belongs in ${signal}?`), choice(`label-${post.id}`, `Belongs in ${signal}?`, [["yes", "Yes"], ["no", "No"]], value, label));
  draw({ true: "yes", false: "no" }[post.label]);
  const about = [when(post.time, 60e3), post.region && regionName(post.region)].filter(Boolean).join(" · ");
  return h("li.post", null, h("p", { dir: "auto" }, post.text), h("small.muted", null, about), buttons);
}

// It loads once and stays still, since someone may be reading it.
export function postList(path, values = {}) {
  const list = h("ul.posts");
  const more = h("button", { hidden: true, onclick: told(load) }, "Show more posts");
  const element = h("div", null, list, more);
  async function load() {
    const offset = list.children.length;
    const { posts, total, signal } = await get(path, { ...values, offset, limit: offset ? 20 : 5 });
    const unseen = posts.filter((post) => !document.getElementById(`label-${post.id}-yes`));
    list.append(...unseen.map((post) => postItem(post, signal)));
    more.hidden = offset + posts.length >= total;
    if (!total) fill(element, note("No texts are stored for this. Either there were none, or they are past their retention."));
  }
  if (locked()) return locked();
  load().catch((error) => fill(element, note(`The posts could not be read: ${error.message}`)));
  return element;
}
