// One incident: what happened, the evidence, and what the analyst makes of it.

import { get, patiently, send, site } from "./api.js";
import { chart } from "./chart.js";
import { choropleth, classOf, limitsOf, mapLegend } from "./choropleth.js";
import { card, empty, facts, fill, h, note, table } from "./dom.js";
import { downloadButton, expectationLayers, locked, postList, redefinitions, told } from "./parts.js";
import { link } from "./route.js";
import { ailmentName, capital, fine, iso, measure, mixStep, number, percent, period, places, regionName, signalName, step, when, windowName } from "./words.js";

const SYMBOLS = { critical: "▲", warning: "◆", info: "●" };
const NAMED_REGIONS = 8;

export const severityTag = ({ severity }) =>
  h(`span.tag.${severity}`, null, h("span", { "aria-hidden": "true" }, SYMBOLS[severity]), capital(severity));

const leading = (alert) => alert.shifts.toSorted((a, b) => b.after - b.before - (a.after - a.before))[0];

export function headline(alert) {
  if (alert.kind === "outage") return `Outage of ${alert.signal}`;
  const ailment = !alert.signal.includes(":") && leading(alert) && ailmentName(leading(alert).ailment);
  if (alert.kind === "change") return ailment ? `Ailments shift to ${ailment}` : "Ailments shift";
  return `Surge in ${ailmentName(alert.signal.split(":").at(-1))}${ailment ? ` (${ailment})` : ""}`;
}

export function size(alert) {
  if (alert.kind === "change" && leading(alert)) return `${percent(leading(alert).before)} → ${percent(leading(alert).after)}`;
  return alert.kind === "surge" && alert.expected >= 1 ? `${number(alert.observed / alert.expected)}×` : "";
}

function actions(alert, review) {
  const disabled = site.status.access !== "granted";
  const toggle = (id, text, field, on, off, title) => {
    const pressed = alert[field] === on;
    const onclick = () => review({ [field]: pressed ? off : on });
    return h("button", { id, disabled, title: disabled ? "This needs the token" : title, "aria-pressed": `${pressed}`, onclick }, text);
  };
  return h("div.row.actions", null,
    h("div.choice", { role: "group", "aria-label": "Was it real?" },
      toggle("true", "✓ True", "verdict", true, null, "It was real"),
      toggle("false", "✕ False", "verdict", false, null, "It was a false alarm")),
    toggle("acknowledge", "Acknowledge", "acknowledged", true, false, "Take it off the list to review"),
    toggle("silence", "Silence", "silenced", true, false, "Send subscribers no more about it"),
  );
}

function figures(alert) {
  const counted = alert.kind === "surge" ? [["Observed", number(alert.observed)], ["Expected", number(alert.expected)]] : [];
  return facts([...counted, ["Began", when(alert.onset)], ["Raised", when(alert.raised)], alert.resolved ? ["Ended", when(alert.resolved)] : ["State", "Ongoing"]]);
}

const chips = (words) => h("ul.chips", null, words.map((word) => h("li", { dir: "auto" }, word)));

function themeList(id) {
  const element = h("div", null, locked() ?? note("Finding themes…"));
  if (locked()) return element;
  patiently(`alerts/${id}/themes`, {}, "themes", element).then(
    (themes) => fill(element, themes.length ? h("ol.themes", null, themes.map((words) => h("li", { dir: "auto" }, words.join(", ")))) : note("Too few posts to find themes in.")),
    (error) => fill(element, note(`No themes: ${error.message}`)),
  );
  return element;
}

// The window of the incident in which the most stood above the expected.
function peak(alert, { windows, observed, expected }) {
  const excess = (at) => observed[at] - expected[at];
  const during = [...windows.keys()].filter((at) => windows[at] >= alert.onset && windows[at] < alert.updated && observed[at] != null);
  return windows[during.sort((a, b) => excess(b) - excess(a))[0]] ?? alert.onset;
}

function whereCard(first) {
  const named = first.kind === "change" && leading(first) && `${first.signal}:${leading(first).ailment}`;
  const signal = site.status.signals.some((it) => it.name === named) ? named : first.signal;
  const trends = (region) => link(first.kind === "change" ? "ailments" : "trends", { signal, region });
  const map = choropleth(`Map of ${places(first.regions)}`, (region) => (location.hash = trends(region)));
  const [about, below] = [h("span"), h("div")];
  let outline;
  map.focusOn(first.regions.includes("all") ? [] : first.regions);

  async function update(alert, window) {
    outline = outline?.scale ? outline : await get("outline", { signal });
    const data = await get("map", { signal, window });
    const [limits, { name, write }] = [limitsOf(outline.scale ?? [1, 2]), measure(data.exposure)];
    const thin = data.regions.filter((_, at) => data.thin[at]);
    map.paint({
      classes: new Map(data.regions.map((code, at) => [code, classOf(data.intensity[at], limits)])),
      thin,
      ring: alert.regions,
      about: (code) => [[name, write(data.intensity[data.regions.indexOf(code)])]],
    });
    fill(about, `${signalName(signal)}${alert.kind === "surge" ? " at its height" : ""}, `, h("a", { id: "to-map", href: link("map", { signal, window }) }, windowName(window)));
    const links = alert.regions.slice(0, NAMED_REGIONS).map((code) => h("li", null, h("a", { id: `to-${code}`, href: trends(code) }, regionName(code))));
    const others = alert.regions.length - NAMED_REGIONS;
    fill(below, outline.scale && mapLegend(name, limits, write, "Uncertain"), h("ul.chips", null, links, others > 0 && h("li", null, `and ${others} more`)));
  }
  return { element: card("Where", about, map, below), update };
}

function showEvidence(figure, alert, evidence) {
  const length = alert.kind === "change" ? mixStep() : step();
  const during = { at: Date.parse(alert.onset), until: Date.parse(alert.resolved ?? alert.updated), name: "incident" };
  figure.show({
    xs: evidence.windows.map(Date.parse),
    length,
    layers: expectationLayers(evidence),
    marks: [during, ...redefinitions(alert.signal)],
    write: evidence.ailment ? percent : fine,
    name: (time) => windowName(time, length),
  });
}

function aboutEvidence(alert, { ailment, regions }) {
  const unit = capital(site.status.unit);
  if (alert.kind === "outage") return `${unit} seen each ${period()}, from all sources. A gap is missing time, not zero.`;
  if (alert.kind === "surge") return `${unit} each ${period()} in ${regions.includes("all") ? "all regions" : places(regions)}`;
  return ailment && `The share of ${ailmentName(ailment)} among ailments each ${period(mixStep())}, against its share before`;
}

export function incidentView(id, back, refresh) {
  const [head, words, about] = [h("header.card.head"), h("div"), h("span")];
  const figure = chart("evidence", "Observed against expected", 200);
  const toInbox = () => h("a.back", { id: "back", href: back }, "← Inbox");
  const element = h("article.incident");
  let where, built;
  const review = told(async (change) => {
    await send("PATCH", `alerts/${id}`, change);
    await refresh();
  });

  function build(alert) {
    const ofPosts = alert.kind !== "outage";
    const [rows, length] = alert.kind === "change" ? ["ailments", mixStep()] : ["counts", step()];
    const around = () => ({
      signal: ofPosts ? alert.signal : null,
      since: iso(Date.parse(alert.onset) - 48 * length),
      until: alert.resolved && iso(Date.parse(alert.resolved) + 12 * length),
    });
    const evidence = card(ofPosts ? "Observed against expected" : "Volume", about, figure);
    evidence.firstChild.append(downloadButton("CSV", rows, around));
    fill(element, toInbox(), head, evidence, rest(alert));
  }

  function rest(alert) {
    if (alert.kind === "outage") return h("p", null, h("a", { href: link("sources") }, "See how the sources are doing"));
    if (site.status.unit === "counts") return alert.regions.some((code) => code !== "all") && (where = whereCard(alert)).element;
    where = whereCard(alert);
    return [
      h("div.columns", null, where.element, card("What people say", null, words, h("h3", null, "Themes"), themeList(id))),
      card("Example posts", "Your answers train the classifier.", postList(`alerts/${id}/posts`)),
    ];
  }

  async function update() {
    let alert, evidence;
    try {
      [alert, evidence] = await Promise.all([get(`alerts/${id}`), get(`alerts/${id}/evidence`)]);
    } catch (error) {
      if (built) throw error;
      return fill(element, toInbox(), empty("This incident cannot be shown", capital(error.message)));
    }
    if (!built) build(alert);
    built = true;
    fill(head,
      h("div.row.spread", null, h("div.row", null, h("h2", null, headline(alert)), severityTag(alert)), actions(alert, review)),
      h("p.summary", null, alert.summary),
      figures(alert),
    );
    fill(about, aboutEvidence(alert, evidence));
    showEvidence(figure, alert, evidence);
    const shifts = alert.shifts.map((it) => [ailmentName(it.ailment), percent(it.before), percent(it.after)]);
    fill(words,
      h("h3", null, "Rising words"), alert.words.length ? chips(alert.words) : note("No word rose clearly."),
      shifts.length > 0 && [h("h3", null, "Ailments that moved"), table(["Ailment", "#Usual share", "#During"], shifts)],
    );
    await where?.update(alert, peak(alert, evidence));
  }

  return { element, update };
}
