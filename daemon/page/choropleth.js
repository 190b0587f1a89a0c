// The regions as a map that can be coloured, hatched, outlined and zoomed.

import { site } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { bounds, layOut } from "./projection.js";
import { regionName } from "./words.js";

export const CLASSES = 7;
let layout;

// Class limits in equal ratios, rounded to what the legend will say.
export function limitsOf([low, high]) {
  const limit = (at) => Number((low * (high / low) ** ((at + 1) / CLASSES)).toPrecision(2));
  return Array.from({ length: CLASSES - 1 }, (_, at) => limit(at));
}

export const classOf = (value, limits) => (value == null ? "none" : `c${limits.filter((limit) => value >= limit).length}`);

const hatching = (id) =>
  svg("pattern", { id, width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("path.hatch-light", { d: "M1 0v6" }), svg("path.hatch-dark", { d: "M2 0v6" }));

export function mapLegend(title, limits, write, hatched) {
  const classes = ["", ...limits.map(write)].map((text, at) => h("span", null, h(`i.c${at}`), h("small", null, text)));
  const swatch = (...content) => svg("svg.swatch", { width: 20, height: 14, "aria-hidden": "true" }, content);
  const square = (tag, more) => svg(tag, { width: 20, height: 14, ...more });
  return h("div.map-legend", null,
    h("div", null, h("span.muted", null, title), h("div.ramp", null, classes)),
    h("div.legend", null,
      hatched && h("span", null, swatch(hatching("key-hatch"), square("rect.c2"), square("rect", { fill: "url(#key-hatch)" })), hatched),
      h("span", null, swatch(square("rect.none")), "No data"),
    ),
  );
}

// `open(code)` is called for a region that is clicked. Returns an element with `paint` and `focusOn`.
export function choropleth(label, open) {
  layout ??= layOut(site.features, site.status.regions);
  const { outlines, frames, width, height } = layout;
  const paths = new Map([...outlines].map(([code, { d }]) => [code, svg("path.none", { d, "data-region": code })]));
  const pattern = hatching("hatch");
  const hatched = svg("path.overlay", { fill: "url(#hatch)" });
  const [halo, ringed, pointed] = ["halo", "ringed", "pointed"].map((name) => svg(`path.overlay.${name}`));
  const picture = svg(`svg.${outlines.size > 400 ? "dense" : ""}`, { role: "img", "aria-label": label },
    pattern, frames.map(([x, y, across, down]) => svg("rect.frame", { x, y, width: across, height: down, rx: 4 })),
    svg("g.regions", null, [...paths.values()]), hatched, halo, ringed, pointed);
  const tip = h("div.tip");
  const button = (text, name, by) => h("button.icon", { "aria-label": name, title: name, onclick: () => look({ zoom: view.zoom * by }) }, text);
  const element = h("div.map", null, picture, tip, h("div.zoom", null, button("+", "Zoom in", 2), button("−", "Zoom out", 0.5)));
  let view = { x: width / 2, y: height / 2, zoom: 1 };
  let describe = () => [];
  let dragged = 0;

  function look(change) {
    const { x, y, zoom: wanted } = { ...view, ...change };
    const zoom = Math.min(Math.max(wanted, 1), 32);
    const [across, down] = [width / zoom, height / zoom];
    const within = (middle, seen, whole) => Math.min(Math.max(middle, seen / 2), whole - seen / 2);
    view = { x: within(x, across, width), y: within(y, down, height), zoom };
    picture.setAttribute("viewBox", `${view.x - across / 2} ${view.y - down / 2} ${across} ${down}`);
    pattern.setAttribute("patternTransform", `rotate(45) scale(${1 / (picture.getScreenCTM()?.a || 1)})`);
    element.classList.toggle("zoomed", zoom > 1);
  }

  picture.addEventListener("pointerdown", () => (dragged = 0));
  picture.addEventListener("pointermove", (event) => {
    if (event.buttons && view.zoom > 1) {
      const scale = picture.getScreenCTM().a;
      dragged += Math.hypot(event.movementX, event.movementY);
      look({ x: view.x - event.movementX / scale, y: view.y - event.movementY / scale });
    }
    const code = event.target.dataset.region;
    pointed.setAttribute("d", outlines.get(code)?.d ?? "");
    fill(tip, code && [h("strong", null, regionName(code)), describe(code).map(([name, value]) => h("div", null, name, h("b", null, value)))]);
    const box = element.getBoundingClientRect();
    tip.style.left = `${Math.max(Math.min(event.clientX - box.left + 14, box.width - tip.offsetWidth), 0)}px`;
    tip.style.top = `${event.clientY - box.top + 16}px`;
  });
  picture.addEventListener("pointerleave", () => {
    tip.replaceChildren();
    pointed.setAttribute("d", "");
  });
  picture.addEventListener("click", ({ target }) => target.dataset.region && dragged < 5 && open(target.dataset.region));
  look({});
  new ResizeObserver(() => look({})).observe(element); // hatching keeps its size on the screen

  const joined = (codes) => codes.map((code) => outlines.get(code)?.d ?? "").join("");
  element.paint = ({ classes, thin = [], ring = [], about }) => {
    for (const [code, path] of paths) path.setAttribute("class", classes.get(code) ?? "none");
    hatched.setAttribute("d", joined(thin));
    for (const path of [halo, ringed]) path.setAttribute("d", joined(ring));
    describe = about;
  };
  // Zooms only where the regions would otherwise be hard to see.
  element.focusOn = (codes) => {
    const boxes = codes.filter((code) => outlines.has(code)).map((code) => outlines.get(code).box);
    if (!boxes.length) return;
    const [x0, y0, x1, y1] = bounds(boxes.flatMap((box) => [box.slice(0, 2), box.slice(2)]));
    const zoom = Math.min(width / (x1 - x0), height / (y1 - y0)) / 4;
    if (zoom > 1.5) look({ x: (x0 + x1) / 2, y: (y0 + y1) / 2, zoom: Math.min(zoom, 8) });
  };
  return element;
}
