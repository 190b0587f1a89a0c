// A signal's map, window by window.

import { get, site } from "./api.js";
import { sparkline } from "./chart.js";
import { CLASSES, choropleth, classOf, limitsOf, mapLegend } from "./choropleth.js";
import { card, choice, fill, h, note, table } from "./dom.js";
import { chosenSignal, downloadButton, incidentMarks, signalPicker, told } from "./parts.js";
import { link, remember } from "./route.js";
import { capital, iso, measure, number, regionName, signalName, step, when, windowName } from "./words.js";

const RANKED = 12;
const FEW = 5; // a raw share of fewer matches than this is mostly chance
const FRAME = 500; // milliseconds, when playing

const ABOUT = {
  recovered: "Corrected for population and misplaced posts, and smoothed over neighbours and time.",
  share: "Matches over everyone seen in each region, with no correction.",
  count: "Matches as they were counted. This mostly shows where people live.",
};

// The values that a mode colours by, with their limits, and which of them are thin.
function reading(mode, data, scale) {
  if (mode === "count") {
    const most = Math.max(...data.count.slice(0, -2), 1);
    const limits = [1];
    while (limits.length < CLASSES - 1) limits.push(Math.max(limits.at(-1) + 1, Number(Math.round(most ** (limits.length / (CLASSES - 1))).toPrecision(2))));
    return { values: data.count, limits, name: `${capital(site.status.unit)} matched`, write: number, thin: () => false };
  }
  const shared = { ...measure(data.exposure), limits: scale && limitsOf(scale) };
  if (mode === "recovered") return { ...shared, values: data.intensity, thin: (at) => data.thin[at], hatched: "Thin data: uncertain" };
  const values = data.count.map((count, at) => (data.total[at] ? count / data.total[at] : null));
  return { ...shared, values, thin: (at) => data.count[at] < FEW, hatched: `Fewer than ${FEW} matches` };
}

export function mapView({ values }) {
  const signal = chosenSignal(values.signal).name;
  const modes = [["recovered", "Recovered"], ["share", "Raw share"], ["count", "Raw counts"]]
    .filter(([value]) => value !== "share" || chosenSignal(signal).exposure === "authors");
  const trends = (region) => link("trends", { signal, region });
  const map = choropleth(`Map of ${signalName(signal)}. The table beside it has the highest values.`, (region) => (location.hash = trends(region)));
  const [legend, ranking, spark, switcher, about, stamp, ends] = ["div", "div", "div", "div", "p.muted", "h2", "div.ends.muted"].map((tag) => h(tag));
  const slider = h("input", { id: "slider", type: "range", min: 0, "aria-label": "Window", oninput: () => move(slider.valueAsNumber) });
  const play = h("button.icon", { id: "play", "aria-label": "Play", "aria-pressed": "false", onclick: told(toggle) }, "▶");
  let mode = modes.some(([value]) => value === values.mode) ? values.mode : "recovered";
  let chosen = Date.parse(values.window) || null; // or the latest, as it moves
  let first, last, outline, data, loading, playing, settling;
  const shown = () => Math.min(Math.max(chosen ?? last, first), last);

  function draw() {
    const { values: figures, limits, name, write, thin, hatched } = reading(mode, data, outline.scale);
    const { write: rate } = measure(data.exposure);
    const position = new Map(data.regions.map((code, at) => [code, at]));
    const regions = [...data.regions.keys()].slice(0, -2).filter((at) => figures[at] != null);
    const interval = (at) => (data.low[at] == null ? "–" : `${rate(data.low[at])} – ${rate(data.high[at])}`);
    const matched = (at) => number(data.count[at]) + (data.exposure === "authors" ? ` of ${number(data.total[at])}` : "");
    const details = (at) => [["Recovered", rate(data.intensity[at])], ["95% interval", interval(at)], ["Matched", matched(at)]];
    map.paint({
      classes: new Map(regions.map((at) => [data.regions[at], classOf(figures[at], limits ?? [])])),
      thin: regions.filter(thin).map((at) => data.regions[at]),
      about: (code) => details(position.get(code)),
    });
    const row = (at) => [
      [h("a", { id: `to-${data.regions[at]}`, href: trends(data.regions[at]) }, regionName(data.regions[at])), thin(at) && h("small.muted.under", null, "uncertain")],
      [h("b", null, write(figures[at])), h("small.muted.under", null, mode === "recovered" ? interval(at) : matched(at))],
    ];
    const highest = regions.sort((a, b) => figures[b] - figures[a]).slice(0, RANKED - 1);
    const missing = data.exposure ? "This window is not mapped yet. Its raw counts are in." : "This window is missing: nothing was collected in it.";
    fill(ranking, highest.length || figures.at(-1) != null ? table(["Region", `#${name}`], [data.regions.length - 1, ...highest].map(row)) : note(missing));
    fill(legend, limits && mapLegend(name, limits, write, hatched));
    fill(stamp, windowName(data.window));
    fill(about, regions.length ? ABOUT[mode] : figures.at(-1) == null ? missing : "Nothing in this window has a region.");
    fill(switcher, choice("mode", "Colour by", modes, mode, (value) => { remember({ mode: (mode = value) }); draw(); }));
  }

  // One request at a time, so that a quick drag asks only for where it ends.
  function load() {
    return (loading ??= (async () => {
      try {
        for (let asked; asked !== shown(); draw()) data = await get("map", { signal, window: iso((asked = shown())) });
      } finally {
        loading = null;
      }
    })());
  }

  function place() {
    slider.max = (last - first) / step();
    slider.value = Math.floor((shown() - first) / step());
    slider.ariaValueText = windowName(shown());
  }

  const move = told(async (position) => {
    chosen = first + position * step();
    place();
    // Browsers refuse a page that rewrites its address too often.
    clearTimeout(settling);
    const window = iso(chosen);
    if (chosen >= last) chosen = null;
    settling = setTimeout(() => element.isConnected && remember({ window: chosen && window }), 150);
    await load();
  });

  async function toggle() {
    const run = (playing = playing ? null : {});
    play.ariaPressed = `${Boolean(run)}`;
    play.textContent = run ? "❚❚" : "▶";
    if (run && shown() === last) await move(Math.max(slider.max - 48, 0));
    while (run && playing === run && element.isConnected) {
      await new Promise((resolve) => setTimeout(resolve, FRAME));
      if (playing === run) await (shown() === last ? toggle() : move(slider.valueAsNumber + 1));
    }
  }

  async function update() {
    first = Date.parse(site.status.first_window);
    last = Date.parse(chosenSignal(signal).mapped_until ?? site.status.last_window);
    const [latest, marks] = await Promise.all([get("outline", { signal }), incidentMarks({ signal, kind: "surge" })]);
    outline = latest;
    const part = (time) => (time - first) / (last + step() - first);
    const late = outline.windows.length ? part(Date.parse(outline.windows[0])) : 0;
    const unmapped = Array(Math.min(Math.round((outline.windows.length * late) / (1 - late)), 5000)).fill(null);
    fill(spark, sparkline([...unmapped, ...outline.intensity], 800, 36, marks.map((mark) => [part(mark.at), part(mark.until)])));
    fill(ends, h("span", null, when(first)), h("span", null, when(last)));
    place();
    await load();
  }

  const thisWindow = () => ({ signal, since: iso(shown()), until: iso(shown() + step()) });
  const element = h("div.page", null,
    h("div.controls", null, h("h1", null, "Map"), signalPicker(signal), switcher,
      h("div.row.end", null, downloadButton("Recovered", "intensity", thisWindow), downloadButton("Counts", "counts", thisWindow))),
    h("div.columns.wide-left", null,
      h("section.card", null, h("header", null, stamp, about),
        h("div.timeline", null, play, h("div", null, spark, slider, ends)), map, legend),
      card("The whole, and the highest", null, ranking)),
  );
  return { element, update, title: "Map" };
}
