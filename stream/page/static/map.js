// The map: the world by country, or one country by state.

import { choose, chosen, countryOf, isState } from "./choice.js";
import { $, change, count, get, html, margin, signed, svg } from "./dom.js";

const { names, shapes } = await get("map.json");
const [WIDTH, HEIGHT] = [800, 380];
const RADIANS = Math.PI / 180;
const STEPS = [0.05, 0.15, 0.3];
export const FEWEST_POSTS = 10;

export const nameOf = (region) =>
  names[region] ?? (region === "unplaced" ? "Unplaced" : region.replace(/^custom:/, ""));

export const statesOf = (country) =>
  Object.keys(shapes).filter((code) => code.startsWith(`${country}-`));

export function shade(mood, measure) {
  if (!mood || mood.scored < FEWEST_POSTS || mood[measure] == null) return "none";
  const value = measure === "change" && !mood.clear ? 0 : mood[measure];
  return `m${3 + Math.sign(value) * STEPS.filter((step) => Math.abs(value) >= step).length}`;
}

// Kavrayskiy's seventh projection.
const globe = (lon, lat) => [1.5 * lon * Math.sqrt(1 / 3 - (lat / 180) ** 2), -lat];

function flat(country) {
  const lats = statesOf(country).map((state) => shapes[state][0][1] / 100);
  const squeeze = Math.cos((lats.reduce((sum, lat) => sum + lat) / lats.length) * RADIANS);
  return (lon, lat, code) => {
    // Alaska and Hawaii move to insets, or they would leave little room for the other states.
    if (code === "US-AK") return [(lon > 0 ? lon - 360 : lon) * 0.19 - 63, -lat * 0.4 - 2];
    if (code === "US-HI") return [lon * 0.9 + 58.5, -lat - 4.5];
    return [lon * squeeze, -lat];
  };
}

function outlines(codes, project) {
  const drawn = codes.map((code) =>
    shapes[code].map((ring) =>
      Array.from({ length: ring.length / 2 }, (_, i) =>
        project(ring[2 * i] / 100, ring[2 * i + 1] / 100, code),
      ),
    ),
  );
  const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
    drawn
      .flat(2)
      .reduce(
        ([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])],
        [Infinity, -Infinity],
      ),
  );
  const scale = 0.98 * Math.min(WIDTH / (right - left), HEIGHT / (bottom - top));
  const place = ([x, y]) => [
    (WIDTH / 2 + (x - (left + right) / 2) * scale).toFixed(1),
    (HEIGHT / 2 + (y - (top + bottom) / 2) * scale).toFixed(1),
  ];
  return codes.map((code, i) =>
    svg("path", {
      d: drawn[i].map((ring) => `M${ring.map(place).join("L")}Z`).join(""),
      "data-region": code,
      onclick: () => choose({ region: code }),
    }),
  );
}

let drawnFor;

export function drawMap(view, measure) {
  const { region, watch } = chosen();
  const states = watch ? [] : statesOf(countryOf(region));
  const scope = states.length ? countryOf(region) : "world";
  if (scope !== drawnFor) {
    const countries = Object.keys(shapes).filter((code) => !isState(code));
    const paths = states.length ? outlines(states, flat(scope)) : outlines(countries, globe);
    $("map").replaceChildren(...paths);
    drawnFor = scope;
  }
  for (const path of [...$("map").children]) {
    const code = path.dataset.region;
    const mood = view.regions[code];
    const figures = mood
      ? `${signed(mood.mean)} ${margin(mood)}, change ${change(mood)}, ${count(mood.posts)} posts`
      : "no posts";
    path.setAttribute("class", shade(mood, measure) + (code === region ? " chosen" : ""));
    path.replaceChildren(svg("title", {}, `${nameOf(code)}: ${figures}`));
    // Drawn last, so that no neighbour covers its outline.
    if (code === region) $("map").append(path);
  }
  const swatch = (name) => html("i", { class: `swatch ${name}` });
  const label = (text) => html("span", {}, text);
  $("legend").replaceChildren(
    label(`≤ ${signed(-STEPS.at(-1))}`),
    ...[0, 1, 2, 3, 4, 5, 6].map((step) => swatch(`m${step}`)),
    label(`≥ ${signed(STEPS.at(-1))}`),
    swatch("none"),
    label("too few"),
  );
}
