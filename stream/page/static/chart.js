// The mood over time with its uncertainty, above the volume.

import { choose, chosen } from "./choice.js";
import { $, clock, count, day, margin, period, signed, svg } from "./dom.js";

const [LEFT, TOP, MOOD_BOTTOM, VOLUME_TOP, BOTTOM] = [42, 18, 150, 166, 210];
const CHANGES = { publish: "new model", use: "model chosen", rollback: "rollback" };
const LABEL_WIDTH = 80;

export function drawChart(view, changes) {
  const { since, until, step, focus } = view;
  const right = Math.max($("chart").clientWidth, 200);
  const width = ((right - LEFT) * step) / (until - since);
  const x = (time) => LEFT + ((time - since) / step) * width;
  const windows = Object.entries(view.series).map(([start, mood]) => ({ start: +start, ...mood }));
  const scored = windows.filter((window) => window.mean != null);

  const edge = (window, sign) =>
    Math.max(-1, Math.min(1, window.mean + sign * (window.margin ?? 1)));
  const [least, most] = [Math.min, Math.max].map((pick, i) =>
    pick(i ? 0.05 : -0.05, ...scored.map((window) => edge(window, i ? 1 : -1))),
  );
  const tick = most - least > 1 ? 0.5 : most - least > 0.5 ? 0.25 : 0.1;
  const [low, high] = [Math.floor(least / tick), Math.ceil(most / tick)];
  const y = (mood) => MOOD_BOTTOM - ((mood / tick - low) / (high - low)) * (MOOD_BOTTOM - TOP);
  const busiest = Math.max(1, ...windows.map((window) => window.posts + window.reposts));

  const parts = [];
  const add = (...element) => parts.push(svg(...element));
  const text = (at, level, words, anchor = "start") =>
    add("text", { x: at, y: level, "text-anchor": anchor }, words);
  const stretch = (name, from, to, more = {}, ...children) => {
    const box = { x: x(from), width: x(to) - x(from), y: 0, height: BOTTOM };
    add("rect", { class: name, ...box, ...more }, ...children);
  };

  stretch("focus", ...focus);
  text(Math.min(x(focus[0]) + 4, right - 30), 12, "focus");
  if (view.whole_from > since) {
    stretch("lost", since, Math.min(view.whole_from, until));
    text(LEFT + 4, 12, "incomplete");
  }
  for (let n = low; n <= high; n++) {
    add("path", { class: n ? "grid" : "zero", d: `M${LEFT},${y(n * tick)}H${right}` });
    text(LEFT - 6, y(n * tick) + 4, signed(n * tick), "end");
  }
  const short = busiest.toLocaleString("en", { notation: "compact" });
  text(LEFT - 6, VOLUME_TOP + 8, short, "end");
  text(LEFT - 6, BOTTOM, "posts", "end");
  const every = step * Math.ceil(90 / width);
  for (let time = since; time < until && x(time) < right - 36; time += every) {
    const label = { 60: clock(time), 3600: `${day(time)} ${clock(time)}` }[step] ?? day(time);
    text(x(time), BOTTOM + 15, label);
  }

  // A window without posts breaks the line.
  const runs = [];
  for (const window of scored) {
    if (runs.at(-1)?.at(-1).start === window.start - step) runs.at(-1).push(window);
    else runs.push([window]);
  }
  for (const run of runs) {
    const along = (sign) => run.map((w) => [x(w.start) + width / 2, y(edge(w, sign))]);
    add("path", { class: "band", d: `M${[...along(1), ...along(-1).reverse()].join("L")}Z` });
    add("path", { class: "line", d: `M${along(0).join("L")}` });
    for (const [cx, cy] of along(0)) add("circle", { class: "point", cx, cy, r: 2.5 });
  }
  // Newest first. Every change gets a line, and a label if there is room.
  let room = Infinity;
  for (const change of changes.toReversed()) {
    const at = x(Date.parse(change.time) / 1000);
    if (at < LEFT || at >= right) continue;
    add("path", { class: `model ${change.how}`, d: `M${at},${TOP}V${BOTTOM}` });
    if (at > room) continue;
    text(at - 4, MOOD_BOTTOM + 12, CHANGES[change.how], "end");
    room = at - LABEL_WIDTH;
  }

  const bar = Math.min(width * 0.7, 28);
  for (const window of windows) {
    const { start, posts, reposts } = window;
    for (const [name, total] of [
      ["reposts", posts + reposts],
      ["originals", posts],
    ]) {
      const height = (total / busiest) * (BOTTOM - VOLUME_TOP);
      const left = x(start) + (width - bar) / 2;
      add("rect", { class: name, x: left, width: bar, y: BOTTOM - height, height });
    }
    const label =
      `${period(start, start + step, step)}: ${signed(window.mean)} ${margin(window)}, ` +
      `${count(posts)} originals, ${count(reposts)} reposts`;
    const pick = () => choose({ focus: +chosen().focus === start ? null : start });
    const onkeydown = (event) => event.key === "Enter" && pick();
    const control = { role: "button", tabindex: 0, id: `at-${start}`, onclick: pick, onkeydown };
    stretch("window", start, start + step, control, svg("title", {}, label));
  }
  $("chart").replaceChildren(...parts);
}
