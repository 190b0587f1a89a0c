// One signal in one region: its series, its counts against the expected, its daily rhythm and its posts.

import { patiently, readSeries, site } from "./api.js";
import { chart } from "./chart.js";
import { card, choice, fill, h, note } from "./dom.js";
import { chosenSignal, downloadButton, expectationLayers, incidentMarks, postList, redefinitions, regionPicker, signalPicker } from "./parts.js";
import { go } from "./route.js";
import { DAY, HOUR, capital, fine, iso, measure, period, regionName, signalName, step, when, windowName } from "./words.js";

const RANGES = [["1h", HOUR, "Hour"], ["1d", DAY, "Day"], ["7d", 7 * DAY, "Week"], ["30d", 30 * DAY, "Month"], ["90d", 90 * DAY, "Quarter"], ["1y", 365 * DAY, "Year"], ["5y", 1826 * DAY, "5 years"]];
const [FEWEST, USUAL, MOST] = [12, 100, 9000]; // windows in a range

const intervalLayers = (estimate, low, high, write) => [
  { shape: "band", tone: "main", name: "95% interval", values: high, from: low, clipped: true, read: (at) => `${write(low[at])} – ${write(high[at])}` },
  { shape: "line", tone: "main", name: "Recovered", values: estimate },
];

function rhythm(signal, region, write) {
  const element = h("div", null, note("Fitting the rhythm…"));
  const hour = (at) => `${`${at}`.padStart(2, "0")}:00`;
  patiently("rhythm", { signal, region }, "hours", element).then((hours) => {
    if (!hours.length) return fill(element, note("There are no counts to fit a rhythm to."));
    const [xs, ...columns] = [0, 1, 2, 3].map((column) => hours.map((row) => row[column]));
    const figure = chart("rhythm", "Daily rhythm");
    fill(element, figure);
    figure.show({ xs, length: 1, layers: intervalLayers(...columns, write), write, name: hour, ticks: [0, 6, 12, 18, 24].map((at) => [at, hour(at)]) });
  }, (error) => fill(element, note(`No rhythm: ${error.message}`)));
  return element;
}

export function trendsView({ values }) {
  const { name: signal, exposure } = chosenSignal(values.signal);
  const region = site.names.has(values.region) ? values.region : "all";
  const ranges = RANGES.filter(([, span]) => span >= FEWEST * step() && span <= MOST * step());
  const [range, span] = ranges.find(([key]) => key === values.range) ?? ranges.find((it) => it[1] >= USUAL * step()) ?? ranges.at(-1);
  const until = Date.parse(values.until) ? iso(values.until) : null;
  const { name, write } = measure(exposure);
  const [recovered, tested] = [chart("series", `${name} over time`, 280), chart("tested", "Observed against expected")];
  const [pager, warming] = [h("div.choice"), h("span")];
  let series;

  async function update() {
    const wanted = Math.ceil(span / step());
    let marks;
    [series, marks] = await Promise.all([
      readSeries({ signal, region, until }, wanted),
      incidentMarks({ signal, kind: "surge", region: region === "all" ? null : region }),
    ]);
    const shared = { xs: series.windows.map(Date.parse), length: step(), marks: [...marks, ...redefinitions(signal)], name: windowName };
    const raw = series.count.map((count, at) => (exposure === "authors" && series.total[at] ? count / series.total[at] : null));
    const read = (at) => `${write(raw[at])} (${fine(series.count[at])} of ${fine(series.total[at])})`;
    const [band, line] = intervalLayers(series.intensity, series.low, series.high, write);
    recovered.show({ ...shared, write, layers: [band, { shape: "dots", tone: "quiet", name: "Raw share", values: raw, clipped: true, read }, line] });
    const observed = series.observed.map((value, at) => value ?? series.count[at]);
    tested.show({ ...shared, write: fine, layers: expectationLayers({ ...series, observed }) });
    const later = until && Date.parse(until) + wanted * step();
    fill(pager,
      h("button", { id: "earlier", disabled: !series.earlier, onclick: () => go({ until: series.earlier }) }, "← Earlier"),
      h("button", { id: "later", disabled: !until, onclick: () => go({ until: later > Date.parse(site.status.last_window) ? null : iso(later) }) }, "Later →"),
    );
    const ready = chosenSignal(signal).warming_until;
    fill(warming, `${capital(site.status.unit)} each ${period()}.`, ready && ` Warming up: it can alert from ${when(ready)}.`);
  }

  const counts = card("Observed against expected", warming, tested);
  const shown = () => ({ signal, region, since: series.windows[0], until });
  const element = h("div.page", null,
    h("div.controls", null, h("h1", null, "Trends"), signalPicker(signal), regionPicker(region),
      choice("range", "Range", ranges.map(([key, , text]) => [key, text]), range, (value) => go({ range: value })), pager,
      h("div.row.end", null, downloadButton("Recovered", "intensity", shown),
        downloadButton("Counts", "counts", () => ({ ...shown(), region: region === "all" ? null : region })))),
    card(`${capital(signalName(signal))} in ${region === "all" ? "all regions" : regionName(region)}`, `${name}, each ${period()}`, recovered),
    step() > HOUR
      ? [counts, note("A daily rhythm needs windows of an hour or less.")]
      : h("div.columns", null, counts, card("Daily rhythm", `${name}, by local hour`, rhythm(signal, region, write))),
    site.status.unit !== "counts" && card("Latest posts", "Your answers train the classifier.", postList("posts", { signal, region, until })),
  );
  return { element, update, title: "Trends" };
}
