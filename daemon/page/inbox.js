// The ranked list of incidents, beside the one that is open.

import { get, site } from "./api.js";
import { choice, empty, fill, h, select } from "./dom.js";
import { headline, incidentView, severityTag, size } from "./incident.js";
import { downloadButton, nothingYet } from "./parts.js";
import { go, link } from "./route.js";
import { number, places, plural, when } from "./words.js";

const PAGE = 50;

function marks(alert) {
  const said = [alert.verdict === true && "✓ True", alert.verdict === false && "✕ False", alert.acknowledged && "Acknowledged", alert.silenced && "Silenced"];
  return said.filter(Boolean);
}

function row(alert, current, values) {
  const said = marks(alert);
  const attributes = { id: `row-${alert.id}`, href: link(`incident/${alert.id}`, values), "aria-current": current && "true" };
  return h("li", null, h(`a.item.${said.length ? "" : "unread"}`, attributes,
    h("span.line-1", null, h("strong", null, headline(alert)), h("b", null, size(alert))),
    alert.kind !== "outage" && h("span", null, places(alert.regions)),
    h("span.line-3", null, severityTag(alert), h("span.muted", null, [when(alert.raised), alert.resolved ? "over" : "ongoing", ...said].join(" · "))),
  ));
}

function whyEmpty(state) {
  const { signals, last_window: last, incidents } = site.status;
  if (!last) return nothingYet();
  if (incidents) return empty(state === "open" ? "Nothing is going on now" : "All caught up", `${plural(incidents, "incident")} can be found under All.`);
  const ready = signals.filter((it) => !it.name.includes(":")).map((it) => it.warming_until).sort();
  if (ready.length && ready.every(Boolean)) {
    return empty("Warming up", `The detectors are learning what is usual, and can alert from ${when(ready[0])}. The map and trends work already.`);
  }
  return empty("No incidents", "Nothing has risen beyond what its own past leads one to expect.");
}

export function inboxView({ id, values }, refresh) {
  const { state = "all", order = "rank" } = values;
  const [list, pane] = [h("div.items"), h("div.pane")];
  let [limit, detail] = [PAGE, null];
  const side = h("section.side", { "aria-label": "Incidents" },
    h("div.row.spread", null, h("h1", null, "Inbox"), downloadButton("CSV", "alerts", () => ({}))),
    h("div.row.spread", null,
      choice("state", "Show", [["all", "All"], ["review", "To review"], ["open", "Ongoing"]], state, (value) => go({ state: value })),
      select("order", h("span.unseen", null, "Order"), [["rank", "Ranked"], ["newest", "Newest"]], order, (value) => go({ order: value })),
    ),
    list,
  );
  const element = h(`div.inbox.${id ? "reading" : ""}`, null, side, pane);

  async function update() {
    const { alerts, total } = await get("alerts", { state, order, limit });
    // The first incident opens by itself, and then stays whatever arrives above it.
    if (!detail && (id ??= alerts[0]?.id)) fill(pane, (detail = incidentView(id, link("", values), refresh)).element);
    const more = () => { limit = Math.min(2 * limit, 1000); refresh(); };
    fill(list,
      alerts.length ? h("ol", null, alerts.map((alert) => row(alert, alert.id === id, values))) : whyEmpty(state),
      total > limit && limit < 1000 && h("button", { id: "more", onclick: more }, `Show more of ${number(total)}`),
      site.status.notes.map((text) => h("p.banner", null, text)),
      alerts.length > 1 && h("p.muted.keys", null, h("kbd", null, "j"), " and ", h("kbd", null, "k"), " move between incidents"),
    );
    element.classList.toggle("bare", !detail);
    await detail?.update();
  }

  function press(key) {
    const rows = [...list.querySelectorAll("a.item")];
    const next = rows[rows.findIndex((it) => it.ariaCurrent) + { j: 1, k: -1 }[key]];
    next?.focus();
    next?.click();
  }

  return { element, update, press, title: "Inbox" };
}
