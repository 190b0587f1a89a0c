// Where the posts come from, what became of each record, and how ready each signal is.

import { get, site } from "./api.js";
import { bar, card, facts, fill, h, note, table } from "./dom.js";
import { downloadButton } from "./parts.js";
import { link } from "./route.js";
import { capital, number, percent, period, signalName, when } from "./words.js";

const OUTCOMES = {
  counted: "Posts in the results",
  repost: "Reposts, which count on neither side",
  notice: "Deletions and other messages that are no posts",
  filtered: "Left out by a filter",
  late: "Came after their window was final",
  rejected: "Could not be read",
};

function stateTag({ state }) {
  if (state === "down") return h("span.tag.critical", null, "▲ Down");
  if (state === "reading" && site.status.live) return h("span.tag.good", null, "● Reading");
  return h("span.tag", null, { reading: "Stored", ended: "Ended", unused: "Not in use" }[state]);
}

function sourceCard(source) {
  const spoken = Object.entries(source.languages).filter(([code]) => code).sort((a, b) => b[1] - a[1]).slice(0, 3);
  return h("section.card.head", null,
    h("div.row", null, h("h2", null, source.name), stateTag(source)),
    source.cause && h("p.error", null, source.cause),
    facts([
      ["Last record read", source.heard ? when(source.heard, 1000) : "Never"],
      ["Posts have reached", source.reached ? when(source.reached, 60e3) : "–"],
      ["Posts", number(source.posts)],
      ["Located", percent(source.posts ? source.located / source.posts : null)],
      ["Languages", spoken.map(([code, posts]) => `${code} ${percent(posts / source.posts)}`).join(", ") || "–"],
    ]),
  );
}

function signalRow({ name, exposure, warming_until: ready, redefined }) {
  return [
    h("a", { id: `to-${name}`, href: link("trends", { signal: name }) }, signalName(name)),
    exposure === "population" ? "Population" : site.status.unit === "counts" ? "The total" : `All ${site.status.unit}`,
    ready ? `Warming up until ${when(ready)}` : "Ready",
    redefined.length ? when(redefined.at(-1)) : "–",
  ];
}

export function sourcesView() {
  const body = h("div.page");

  async function update() {
    const { sources, ledger, rejects } = await get("sources");
    const { records, signals, notes, regions } = site.status;
    const outcomes = Object.entries(ledger).map(([outcome, count]) => [
      [h("b", null, capital(outcome)), h("small.muted.under", null, OUTCOMES[outcome])], number(count), bar(count / (records || 1)),
    ]);
    const rejected = rejects.map((it) => [it.source, it.reason, number(it.records), h("code", null, it.sample)]);
    fill(body,
      notes.map((text) => h("p.banner", null, text)),
      sources.length ? sources.map(sourceCard) : note("No source has been read yet."),
      h("div.columns", null,
        card("Ledger", `Each of the ${number(records)} records read has one outcome.`, table(["Outcome", "#Records", "Share"], outcomes)),
        card("Signals", `Each ${period()}, over ${regions}`, signals.length
          ? table(["Signal", "Measured against", "Alerts", "Last redefined"], signals.map(signalRow))
          : note("Signals appear with their first counts."))),
      rejected.length > 0 && card("Rejected records", null, table(["Source", "Reason", "#Records", "Shape"], rejected)),
    );
  }

  const tools = h("div.row.end", null, h("a", { href: "api/v1/openapi.json" }, "OpenAPI"), downloadButton("Ledger", "ledger", () => ({})));
  return { element: h("div.page", null, h("div.controls", null, h("h1", null, "Sources"), tools), body), update, title: "Sources", restless: true };
}
