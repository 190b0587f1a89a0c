// A region's ailments: the mix and its change points, the forecast, and what turns into what.

import { get, site } from "./api.js";
import { chart, sparkline } from "./chart.js";
import { classOf } from "./choropleth.js";
import { card, empty, fill, h, note, table } from "./dom.js";
import { downloadButton, regionPicker } from "./parts.js";
import { go, link } from "./route.js";
import { ailmentName, fine, iso, mixStep, number, percent, period, plural, regionName, when, windowName } from "./words.js";

const COLOURED = 6;
const IN_MATRIX = 10;
const RARE = 0.005; // of the commonest ailment: below it, weights are noise
const WEIGHT_LIMITS = [0.02, 0.05, 0.1, 0.2, 0.4, 0.7];
const sum = (values) => values.reduce((total, value) => total + value, 0);

function stack(ranked, shares) {
  const named = ranked.filter((name) => name !== "other").slice(0, COLOURED);
  const rest = ranked.filter((name) => !named.includes(name));
  let from = shares[ranked[0]].map(() => 0);
  return [...named.map((name, at) => [ailmentName(name), `s${at}`, [name]]), ["the rest", "rest", rest]].map(([name, tone, parts]) => {
    const own = shares[ranked[0]].map((share, at) => (share == null ? null : sum(parts.map((part) => shares[part][at]))));
    const layer = { shape: "bars", tone, name, from, values: own.map((share, at) => (share == null ? null : from[at] + share)), read: (at) => percent(own[at]) };
    from = from.map((below, at) => below + own[at]);
    return layer;
  });
}

function forecastTable(ranked, { shares, posts }, outlook, region, until) {
  const last = posts.findLastIndex((count) => count != null);
  const named = (name) => {
    const signal = site.status.signals.find((it) => it.name.endsWith(`:${name}`))?.name;
    return signal ? h("a", { id: `to-${name}`, href: link("trends", { signal, region }) }, ailmentName(name)) : ailmentName(name);
  };
  const share = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
  const rows = ranked.map((name) => [named(name), sparkline(shares[name]), share(shares[name][last]), h("b", null, share(outlook.shares[name]))]);
  const { skill } = outlook;
  return [
    table(["Ailment", "Trend", until ? "#Last shown" : "#Latest", "#Forecast"], rows),
    skill != null && note(`Lately, over all regions, forecasts have had ${percent(Math.abs(skill))} ${skill >= 0 ? "less" : "more"} error than assuming no change.`),
  ];
}

function matrix(found, ranked) {
  if (!found) return note("There are too few mix windows without a change to fit transitions yet.");
  const order = ranked.map((name) => found.ailments.indexOf(name)).filter((at) => at >= 0).slice(0, IN_MATRIX);
  const name = (at) => ailmentName(found.ailments[at]);
  const notable = new Set(found.notable.map(String));
  const cell = (from, to) => {
    const weight = found.weights[from][to];
    const title = `${name(from)} to ${name(to)}: ${fine(weight)}`;
    return h(`td.${classOf(weight, WEIGHT_LIMITS)}.${notable.has(`${from},${to}`) ? "notable" : ""}`, { title }, weight >= 0.005 && Math.round(100 * weight));
  };
  const said = (stable) => found.notable.filter(([from, to]) => (from === to) === stable).map(([from, to]) => (stable ? name(from) : `${name(from)} → ${name(to)}`));
  return [
    h("div.scroll", null, h("table.matrix", null,
      h("tr", null, h("th.muted", null, "from ↓ to →"), order.map((at) => h("th", { scope: "col" }, h("span", null, name(at))))),
      order.map((from) => h("tr", null, h("th", { scope: "row" }, name(from)), order.map((to) => cell(from, to)))))),
    [["Stable", said(true)], ["One-way", said(false)]].map(([kind, list]) => h("p", null, h("b", null, `${kind}: `), list.join(", ") || "none")),
    note(`The period from ${when(found.start, mixStep())}: ${plural(found.windows, "step")} and ${number(found.posts)} posts. Boxed cells stand out from chance.`),
  ];
}

export function ailmentsView({ values }) {
  const region = site.names.has(values.region) ? values.region : "all";
  const until = Date.parse(values.until) ? iso(values.until) : null;
  const [mix, moves, test] = [chart("mix", "The mix of ailments", 280), chart("moves", "Distances", 160), chart("test", "The test for change", 160)];
  const [body, forecast, about, transitions, pager] = ["div.page", "div", "span", "div", "div.choice"].map((tag) => h(tag));
  const place = region === "all" ? "all regions" : regionName(region);
  const cards = [
    card(`The mix of ailments in ${place}`, `Shares each ${period(mixStep())}. Where posts are few, a region borrows from the whole.`, mix),
    h("div.columns", null, card("Distance", "How far the mix moved from the one before", moves),
      card("Test for change", "A change is found where the score crosses the threshold.", test)),
    h("div.columns", null, card("Forecast", about, forecast),
      card("Transitions", "Fitted weights from one step to the next, in hundredths", transitions)),
  ];

  async function update() {
    const [mixes, outlook, found, { alerts }] = await Promise.all([
      get("mixes", { region, until }), get("forecast", { region }), get("transitions", { region, until }), get("alerts", { kind: "change", region, order: "newest" }),
    ]);
    fill(pager,
      h("button", { id: "earlier", disabled: !mixes.earlier, onclick: () => go({ until: mixes.earlier }) }, "← Earlier"),
      h("button", { id: "latest", disabled: !until, onclick: () => go({ until: null }) }, "Latest"),
    );
    const ranked = Object.keys(mixes.shares).sort((a, b) => sum(mixes.shares[b]) - sum(mixes.shares[a]));
    if (!ranked.length) {
      const why = mixes.windows.length ? `No post from ${place} named an ailment in this time.` : `A mix appears after one ${period(mixStep())} of posts about illness. Ready-made counts have none.`;
      return fill(body, empty("No ailments to show", why));
    }
    if (!cards[0].parentNode) fill(body, cards);
    const marks = alerts.map((alert) => ({ at: Date.parse(alert.onset), name: "change" }));
    const shared = { xs: mixes.windows.map(Date.parse), length: mixStep(), marks };
    const name = (time) => `${windowName(time, mixStep())}: ${plural(Math.round(mixes.posts[shared.xs.indexOf(time)]), "post")}`;
    mix.show({ ...shared, name, most: 1, write: percent, layers: stack(ranked, mixes.shares) });
    moves.show({ ...shared, name, write: fine, layers: [{ shape: "bars", tone: "main", name: "Distance", values: mixes.distance }] });
    test.show({ ...shared, name, write: fine, layers: [
      { shape: "line", tone: "main", name: "Score", values: mixes.score.map((score) => score && Math.max(score, 0)) },
      { shape: "line", tone: "expected", name: "Threshold", values: mixes.threshold },
    ] });
    fill(about, outlook.window ? windowName(outlook.window, mixStep()) : "There is none for this region yet.");
    fill(forecast, forecastTable(ranked, mixes, outlook, region, until));
    fill(transitions, matrix(found, ranked.filter((each) => sum(mixes.shares[each]) > RARE * sum(mixes.shares[ranked[0]]))));
  }

  const downloads = [["Mix", "ailments"], ["Forecasts", "forecasts"], ["Transitions", "transitions"]];
  const element = h("div.page", null,
    h("div.controls", null, h("h1", null, "Ailments"), regionPicker(region), pager,
      h("div.row.end", null, downloads.map(([text, name]) => downloadButton(text, name, () => ({ region }))))),
    body,
  );
  return { element, update, title: "Ailments" };
}
