// From longitudes and latitudes to outlines in one frame. Both projections keep areas true.

const { sin, cos, sqrt, abs, min, max, acos, asin, atan2, hypot, PI } = Math;
const RADIAN = PI / 180;
const WIDTH = 960;
const TALLEST = 720;
const INSET = 110;
// By state code or county FIPS prefix: left, top, width and height, in the space that the mainland leaves.
const US_INSETS = [
  [/^(US-AK|02\d{3})$/, [0, 440, 225, 165]],
  [/^(US-HI|15\d{3})$/, [225, 520, 125, 85]],
  [/^(US-PR|72\d{3})$/, [865, 560, 90, 40]],
];

const vector = ([lon, lat]) => [cos(lat * RADIAN) * cos(lon * RADIAN), cos(lat * RADIAN) * sin(lon * RADIAN), sin(lat * RADIAN)];
const mean = (vectors) => [0, 1, 2].map((axis) => vectors.reduce((sum, each) => sum + each[axis], 0));
const degrees = (a, b) => acos(min((a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) / hypot(...a) / hypot(...b), 1)) / RADIAN;

function size(ring) {
  const twice = ring.reduce((sum, [x, y], at) => sum + x * ring.at(at - 1)[1] - y * ring.at(at - 1)[0], 0);
  return abs(twice) * cos(ring[0][1] * RADIAN);
}

function azimuthal([x, y, z]) {
  const [lon0, lat0] = [atan2(y, x), atan2(z, hypot(x, y))];
  return ([lon, lat]) => {
    const [turn, up] = [lon * RADIAN - lon0, lat * RADIAN];
    const scale = sqrt(2 / max(1 + sin(lat0) * sin(up) + cos(lat0) * cos(up) * cos(turn), 1e-6));
    return [scale * cos(up) * sin(turn), -scale * (cos(lat0) * sin(up) - sin(lat0) * cos(up) * cos(turn))];
  };
}

// Šavrič, Patterson and Jenny's Equal Earth.
function equalEarth([lon, lat]) {
  const [a, b, c, d] = [1.340264, -0.081106, 0.000893, 0.003796];
  const t = asin((sqrt(3) / 2) * sin(lat * RADIAN));
  const slope = a + 3 * b * t ** 2 + 7 * c * t ** 6 + 9 * d * t ** 8;
  return [(2 * lon * RADIAN * cos(t)) / sqrt(3) / slope, -(a * t + b * t ** 3 + c * t ** 7 + d * t ** 9)];
}

export function bounds(points) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) box.splice(0, 4, min(box[0], x), min(box[1], y), max(box[2], x), max(box[3], y));
  return box;
}

// A border along a parallel is a curve on the map, so long edges get points between their ends.
const densified = (ring) => ring.flatMap(([lon, lat], at) => {
  const [east, north] = ring[at + 1] ?? [lon, lat];
  const parts = max(Math.ceil(2 * hypot(east - lon, north - lat)), 1);
  return Array.from({ length: parts }, (_, part) => [lon + ((east - lon) * part) / parts, lat + ((north - lat) * part) / parts]);
});

// A far islet must not decide where a region is, or how large its map.
function describe(feature) {
  const polygons = feature.geometry.coordinates;
  const sizes = polygons.map(([outer]) => size(outer));
  const largest = max(...sizes);
  const core = polygons.filter((_, at) => sizes[at] >= largest / 40).flatMap(([outer]) => outer);
  const middle = mean(polygons[sizes.indexOf(largest)][0].map(vector));
  return { code: feature.id, polygons, core, size: largest, centre: middle.map((part) => part / hypot(...middle)) };
}

// Draws regions into a frame, and returns the height that they took. A loose frame shrinks to fit them.
function place(outlines, regions, [left, top, width, height], { project, loose } = {}) {
  project ??= azimuthal(mean(regions.map((region) => region.centre.map((part) => part * region.size))));
  const [x0, y0, x1, y1] = bounds(regions.flatMap((region) => region.core).map(project));
  const scale = min((width - 10) / (x1 - x0), (height - 10) / (y1 - y0));
  const used = loose ? scale * (y1 - y0) + 10 : height;
  const framed = (position) => {
    const [x, y] = project(position);
    return [left + width / 2 + scale * (x - (x0 + x1) / 2), top + used / 2 + scale * (y - (y0 + y1) / 2)];
  };
  const inside = ([x, y]) => x >= left && x <= left + width && y >= top && y <= top + used;
  for (const { code, polygons, core } of regions) {
    const rings = polygons.flat().map((ring) => densified(ring).map(framed)).filter((ring) => ring.some(inside));
    const d = rings.map((ring) => `M${ring.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join("L")}Z`).join("");
    outlines.set(code, { d, box: bounds(core.map(framed)) });
  }
  return used;
}

// Regions that are far from the rest and not joined to it by land, in groups: the Azores, say.
function farGroups(regions, middle, reach) {
  const squares = (region) => region.core.map(([lon, lat]) => `${Math.round(lon)} ${Math.round(lat)}`);
  const far = new Set(regions.filter((region) => degrees(region.centre, middle) > max(3 * reach, 6)));
  // Takes from `far` every region that shares a square degree with the group, or with one so taken.
  function grown(group) {
    const covered = new Set();
    for (let taken = [...group]; taken.length; group.push(...taken)) {
      for (const square of taken.flatMap(squares)) covered.add(square);
      taken = [...far].filter((region) => squares(region).some((square) => covered.has(square)) && far.delete(region));
    }
    return group;
  }
  grown(regions.filter((region) => !far.has(region)));
  const groups = [];
  for (const region of far) if (far.delete(region)) groups.push(grown([region]));
  return groups;
}

// Returns { outlines: Map of code to { d, box }, frames: the insets' boxes, width, height }.
export function layOut(features, set) {
  const regions = features.map(describe);
  const outlines = new Map();
  const without = (groups) => {
    const apart = new Set(groups.flat());
    return regions.filter((region) => !apart.has(region));
  };
  if (set === "us-states" || set === "us-counties") {
    const groups = US_INSETS.map(([pattern]) => regions.filter((region) => pattern.test(region.code)));
    place(outlines, without(groups), [0, 0, WIDTH, 605], { project: azimuthal(vector([-96, 38])) });
    groups.forEach((group, at) => place(outlines, group, US_INSETS[at][1]));
    return { outlines, frames: [], width: WIDTH, height: 605 };
  }
  const median = (values, part = 0.5) => values.toSorted((a, b) => a - b)[Math.floor(part * (values.length - 1))];
  const middle = [0, 1, 2].map((axis) => median(regions.map((region) => region.centre[axis])));
  const reach = median(regions.map((region) => degrees(region.centre, middle)), 0.7);
  const world = reach > 40;
  const groups = world ? [] : farGroups(regions, middle, reach);
  const top = place(outlines, without(groups), [0, 0, WIDTH, TALLEST], { project: world ? equalEarth : null, loose: true });
  const across = min(groups.length, 8);
  const frames = groups.map((_, at) => [
    (WIDTH - across * (INSET + 8)) / 2 + (at % across) * (INSET + 8), top + 8 + Math.floor(at / across) * (INSET + 8), INSET, INSET,
  ]);
  groups.forEach((group, at) => place(outlines, group, frames[at]));
  return { outlines, frames, width: WIDTH, height: frames.length ? frames.at(-1)[1] + INSET + 2 : top };
}
