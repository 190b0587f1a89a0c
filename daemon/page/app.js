// The frame: it shows the view that the address names, and keeps it up to date.

import { ailmentsView } from "./ailments.js";
import { get, loadRegions, site } from "./api.js";
import { empty, fill, h } from "./dom.js";
import { inboxView } from "./inbox.js";
import { mapView } from "./map.js";
import { nothingYet } from "./parts.js";
import { link, route } from "./route.js";
import { sourcesView } from "./sources.js";
import { trendsView } from "./trends.js";
import { capital, step, when } from "./words.js";

const VIEWS = { inbox: inboxView, map: mapView, trends: trendsView, ailments: ailmentsView, sources: sourcesView };
const POLL = 3000;
const byId = (id) => document.getElementById(id);
let view, drawnFor, trouble, banners;
let updates = Promise.resolve();

// What results depend on. Records arrive all the time, and matter only to a restless view.
const version = () => JSON.stringify({ ...site.status, records: view.restless ? Date.now() : 0 });
const hasResults = () => Boolean(site.status.last_window && site.status.signals.length);

function drawFrame() {
  const { simulated, live, access, to_review: unread, last_window: last, sources_down: down } = site.status ?? {};
  byId("simulated").hidden = !simulated;
  byId("unlock").hidden = access !== "needs-token";
  Object.assign(byId("unread"), { hidden: !unread, textContent: unread, title: `${unread} to review` });
  byId("pulse").className = `pulse ${trouble ? "lost" : live ? "live" : ""}`;
  byId("pulse").textContent = trouble ? "Offline" : `${live ? "Live" : "Stored"}${last ? `, to ${when(Date.parse(last) + step())}` : ""}`;
  document.title = `${unread ? `(${unread}) ` : ""}${view ? `${view.title} · ` : ""}socioscope`;
  const warnings = trouble ? [`This page is not up to date (${trouble}). It keeps trying.`] : down.map((name) => `The source ${name} is down. Its time counts as missing.`);
  if (banners !== (banners = warnings.join())) fill(byId("banners"), warnings.map((text) => h("p.banner.alarm", null, text)));
}

// In turn, so that a slow answer never overwrites a later one.
function update() {
  const current = view;
  drawnFor = version();
  return (updates = updates.then(async () => {
    if (view !== current) return;
    try {
      await current.update();
    } catch (error) {
      if (view !== current) return;
      if (current.drawn) return void (drawnFor = null);
      view = { title: current.title, stale: () => true };
      fill(byId("view"), empty("This view cannot be shown", capital(error.message)));
    }
    current.drawn = true;
    byId("view").ariaBusy = "false";
  }));
}

async function show() {
  const place = route();
  const name = Object.hasOwn(VIEWS, place.view) ? place.view : "inbox";
  const [focused, scrolled] = [document.activeElement?.id, document.querySelector(".items")?.scrollTop];
  const waiting = !hasResults() && name !== "sources" && !site.status.incidents;
  const unmapped = !hasResults() && ["map", "trends"].includes(name);
  view = waiting || unmapped
    ? { element: h("div"), title: capital(name), restless: true, stale: hasResults, update: () => fill(byId("view"), nothingYet()) }
    : VIEWS[name](place, refresh);
  for (const tab of document.querySelectorAll("nav a")) {
    const { signal, region } = place.values;
    tab.ariaCurrent = tab.dataset.view === name ? "page" : null;
    if (["map", "trends", "ailments"].includes(tab.dataset.view)) tab.href = link(tab.dataset.view, { signal, region });
  }
  byId("view").ariaBusy = "true";
  fill(byId("view"), view.element);
  drawFrame();
  await update();
  document.querySelector(".items")?.scrollTo(0, scrolled);
  if (focused && document.activeElement === document.body) {
    byId(focused)?.focus({ preventScroll: true });
    if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
  }
}

async function refresh(always = true) {
  const before = site.status;
  try {
    site.status = await get("status");
    if (!site.features.length) await loadRegions();
    trouble = null;
  } catch (error) {
    trouble = error instanceof TypeError ? "the server does not answer" : error.message;
  }
  drawFrame();
  if (trouble) return;
  // Another store has come to this address.
  if (before && ["regions", "window_seconds"].some((key) => before[key] !== site.status[key])) return location.reload();
  if (!view || view.stale?.() || before.access !== site.status.access) await show();
  else if (always || drawnFor !== version()) await update();
}

async function poll() {
  try {
    if (!document.hidden || !view) await refresh(false);
  } finally {
    setTimeout(poll, POLL);
  }
}

addEventListener("hashchange", (event) => {
  if (event.oldURL.split("?")[0] !== event.newURL.split("?")[0]) scrollTo(0, 0);
  if (view) show();
});
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (!typing) view?.press?.(event.key);
});

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
byId("theme").addEventListener("click", () => {
  const now = root.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("theme", (root.style.colorScheme = now === "dark" ? "light" : "dark"));
});
byId("skip").addEventListener("click", () => byId("view").focus());
byId("unlock").addEventListener("click", () => byId("token-dialog").showModal());
byId("token-cancel").addEventListener("click", () => byId("token-dialog").close());
byId("token-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  await refresh();
  if (site.status.access === "granted") return byId("token-dialog").close();
  sessionStorage.removeItem("token");
  byId("token-error").textContent = "That is not this server's token.";
});

poll();
