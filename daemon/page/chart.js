// Charts over time or hours, drawn at the width that they get, and read by pointer or arrow keys.

import { fill, h, svg } from "./dom.js";
import { DAY, HOUR, clock, date, month } from "./words.js";

const TOP = 22;
const BOTTOM = 24;

function valueTicks(most) {
  const rough = (most || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.ceil((most || 1) / gap - 1e-6) + 1 }, (_, at) => at * gap);
}

function timeTicks(from, to, room, length) {
  const least = Math.max((to - from) / room, Math.min(length, DAY));
  const gaps = [10e3, 60e3, 300e3, 900e3, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
  const gap = gaps.find((each) => each >= least);
  const ticks = [];
  if (gap) {
    const monday = 4 * DAY;
    for (let time = Math.ceil((from - monday) / gap) * gap + monday; time <= to; time += gap) {
      ticks.push([time, time % DAY ? clock(time, gap) : date(time)]);
    }
    return ticks;
  }
  const months = [1, 2, 3, 6, 12, 24, 60].find((each) => each * 31 * DAY >= least) ?? 240;
  const year = new Date(from).getUTCFullYear();
  for (let at = 0, time; (time = Date.UTC(year, at)) <= to; at += months) {
    if (time >= from) ticks.push([time, `${month(time)} ${year + Math.floor(at / 12)}`]);
  }
  return ticks;
}

// The stretches of positions that have a value, since a missing window is a gap and not a zero.
function runs(values) {
  const found = [];
  values.forEach((value, at) => {
    if (value == null) return;
    if (values[at - 1] == null) found.push([]);
    found.at(-1).push(at);
  });
  return found;
}

const point = (x, y) => `${x.toFixed(1)} ${y.toFixed(1)}`;

export const SHAPES = {
  line: ({ values }, x, y) =>
    runs(values).map((run) => `M${run.map((at) => point(x(at), y(values[at]))).join("L")}h0`).join(""),
  dots: ({ values }, x, y) => runs(values).flat().map((at) => `M${point(x(at), y(values[at]))}h0`).join(""),
  band: ({ values, from }, x, y, width) =>
    runs(values).map((run) => {
      const spread = run.length > 1 ? [0] : [-width / 2, width / 2];
      const edge = (side) => run.flatMap((at) => spread.map((by) => point(x(at) + by, y(side[at]))));
      return `M${[...edge(values), ...edge(from).reverse()].join("L")}Z`;
    }).join(""),
  bars: ({ values, from }, x, y, width) => {
    const thick = width > 4 ? width - Math.min(0.18 * width, 4) : width;
    const one = (at) => `M${point(x(at) - thick / 2, y(from?.[at] ?? 0))}V${y(values[at])}h${thick}V${y(from?.[at] ?? 0)}Z`;
    return runs(values).flat().map(one).join("");
  },
};

function key({ shape, tone, name }) {
  const d = { line: "M1 7h20", dots: "M5 7h0M11 7h0M17 7h0" }[shape] ?? "M3 1h16v12h-16Z";
  const sample = svg("svg", { width: 22, height: 14, "aria-hidden": "true" }, svg(`path.${shape}.${tone}`, { d }));
  return h("span", null, sample, name);
}

// A layer is { shape, tone, name, values, from?, read?, clipped? }. `xs` are the starts of steps of `length`.
// Marks are { at, until?, name, tone }. Returns an element whose `show(spec)` draws it again.
export function chart(id, label, height = 220) {
  const plot = h("div.plot", { id, tabindex: 0, role: "img", "aria-label": `${label}. Arrow keys read its values.` });
  const tip = h("div.tip", { role: "status" });
  const legend = h("figcaption.legend");
  const cursor = svg("path.cursor");
  const figure = h("figure.chart", null, plot, tip, legend);
  let spec, x, at = null;
  plot.style.height = `${height}px`;

  function draw() {
    const width = plot.clientWidth;
    if (!spec?.xs.length || !width) return plot.replaceChildren();
    const { xs, length, layers, write, marks = [] } = spec;
    const tallest = (some) => some.reduce((most, layer) => layer.values.reduce((a, b) => Math.max(a, b), most), 0);
    // One wild raw value or interval must not flatten the estimate.
    const firm = tallest(layers.filter((layer) => !layer.clipped));
    const ticks = valueTicks(spec.most ?? Math.min(tallest(layers), firm ? 2.2 * firm : Infinity));
    const left = 12 + 7 * Math.max(...ticks.map((tick) => write(tick).length));
    const [from, to, floor] = [xs[0], xs.at(-1) + length, height - BOTTOM];
    const place = (time) => left + ((Math.min(Math.max(time, from), to) - from) / (to - from)) * (width - left - 4);
    const y = (value) => floor - Math.min(value / ticks.at(-1), 1) * (floor - TOP);
    x = (position) => place(xs[position] + length / 2);
    const stride = (width - left) / xs.length;
    const shown = marks.filter((mark) => (mark.until ?? mark.at) >= from && mark.at <= to);
    let labelled = -Infinity;
    const names = shown.toSorted((a, b) => a.at - b.at).map((mark) => {
      const start = Math.min(place(mark.at), width - 7.5 * mark.name.length);
      if (start < labelled) return null;
      labelled = start + 7.5 * mark.name.length + 6;
      return svg("text.mark-name", { x: start, y: TOP - 8 }, mark.name);
    });
    plot.replaceChildren(svg("svg", { width, height, "aria-hidden": "true" },
      shown.filter((mark) => mark.until).map((mark) => svg("path.during", {
        d: `M${place(mark.at)} ${TOP - 4}H${Math.max(place(mark.until), place(mark.at) + 2)}V${floor}H${place(mark.at)}Z`,
      })),
      ticks.map((tick) => [
        svg("path.grid", { d: `M${left} ${y(tick)}H${width}` }),
        svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, write(tick)),
      ]),
      (spec.ticks ?? timeTicks(from, to, Math.max((width - left) / 78, 2), length)).map(([time, text]) => [
        svg("path.grid", { d: `M${place(time)} ${floor}v5` }),
        svg("text", { x: Math.max(Math.min(place(time), width - 3.6 * text.length), 3.6 * text.length), y: height - 5, "text-anchor": "middle" }, text),
      ]),
      layers.map((layer) => {
        const values = layer.shape === "dots" ? layer.values.map((it) => (it > ticks.at(-1) ? null : it)) : layer.values;
        return svg(`path.${layer.shape}.${layer.tone}`, { d: SHAPES[layer.shape]({ ...layer, values }, x, y, stride) });
      }),
      shown.filter((mark) => !mark.until).map((mark) => svg("path.mark", { d: `M${place(mark.at)} ${TOP - 4}V${floor}` })),
      names,
      cursor,
    ));
    read(at);
  }

  function read(position) {
    at = position == null || !x ? null : Math.min(Math.max(position, 0), spec.xs.length - 1);
    cursor.setAttribute("d", at == null ? "" : `M${x(at)} ${TOP}V${height - BOTTOM}`);
    if (at == null) return tip.replaceChildren();
    const rows = spec.layers.filter((layer) => layer.values[at] != null).toReversed();
    const value = (layer) => (layer.read ? layer.read(at) : spec.write(layer.values[at]));
    const lines = rows.map((layer) => h("div", null, key(layer), h("b", null, value(layer))));
    fill(tip, h("strong", null, spec.name(spec.xs[at])), lines.length ? lines : "No data");
    const beside = x(at) > plot.clientWidth / 2 ? x(at) - tip.offsetWidth - 12 : x(at) + 12;
    tip.style.left = `${Math.max(Math.min(beside, plot.clientWidth - tip.offsetWidth), 0)}px`;
  }

  plot.addEventListener("pointermove", (event) => {
    if (!x) return;
    const [offset, last] = [event.clientX - plot.getBoundingClientRect().left, spec.xs.length - 1];
    read(last && Math.round(((offset - x(0)) / (x(last) - x(0))) * last));
  });
  for (const name of ["pointerleave", "blur"]) plot.addEventListener(name, () => read(null));
  plot.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
    if (!by || !x) return;
    event.preventDefault();
    read((at ?? spec.xs.length) + by);
  });
  new ResizeObserver(draw).observe(plot);

  figure.show = (next) => {
    spec = next;
    fill(legend, spec.layers.filter((layer) => layer.values.some((value) => value != null)).map(key));
    draw();
  };
  return figure;
}

export function sparkline(values, width = 120, height = 24, marks = []) {
  const most = Math.max(...values) || 1;
  // It shows a shape and has no axis, so it may leave out zero, but never so that noise fills it.
  const least = Math.min(...values.filter((value) => value != null), 0.7 * most);
  const x = (at) => ((at + 0.5) / values.length) * width;
  const y = (value) => height - 2 - ((value - least) / (most - least)) * (height - 4);
  return svg("svg.spark", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    marks.map(([from, to]) => svg("rect.during", { x: from * width, width: Math.max((to - from) * width, 2), height })),
    svg("path.line.main", { d: SHAPES.line({ values }, x, y) }),
  );
}
