// The headline, the tables, and the words and posts behind a change.

import { choose, chosen, countryOf, isState, link } from "./choice.js";
import { $, change, count, html, margin, moment, period, side, signed } from "./dom.js";
import { FEWEST_POSTS, nameOf, shade, statesOf } from "./map.js";

const quiet = (...children) => html("span", { class: "quiet" }, ...children);
const isCountry = (region) => countryOf(region) === region;

export function drawHeadline(view) {
  const { region, watch } = chosen();
  const { mood } = view;
  const place = region ? nameOf(region) : "World";
  $("title").textContent = watch ? `${watch} · ${place}` : place;
  const above = [
    (region || watch) && ["World", { region: null, watch: null }],
    region && watch && [place, { watch: null }],
    isState(region) && [nameOf(countryOf(region)), { region: countryOf(region) }],
  ].filter(Boolean);
  $("trail").replaceChildren(...above.map(([name, to]) => html("a", { href: link(to) }, name)));

  const postsIn = (wanted) =>
    Object.entries(view.regions).reduce((sum, [code, m]) => sum + (wanted(code) ? m.posts : 0), 0);
  const unplaced = view.regions.unplaced?.posts ?? 0;
  const all = unplaced + postsIn(isCountry);
  const verdict = mood.clear ? "a clear change" : "within the noise";
  const figure = (name, value, note, colour = "") =>
    html(
      "div",
      {},
      html("dt", {}, name),
      html("dd", { class: `big ${colour}` }, value),
      html("dd", {}, quiet(note)),
    );
  $("figures").replaceChildren(
    figure("Mood", signed(mood.mean), `${margin(mood)} from ${count(mood.scored)} scored`),
    figure(
      "Focus against before",
      change(mood),
      mood.change == null ? "nothing to compare" : verdict,
      mood.clear ? side(mood.change) : "",
    ),
    figure("Original posts", count(mood.posts), `and ${count(mood.reposts)} reposts`),
    figure("Unplaced", all ? `${Math.round((100 * unplaced) / all)}%` : "–", "of posts worldwide"),
  );
}

// Whatever the order, rows with too few posts to judge come last.
const ORDERS = {
  scored: (mood) => -mood.scored,
  mood: (mood) => (mood.scored < FEWEST_POSTS ? 9 : mood.mean),
  change: (mood) => (mood.scored < FEWEST_POSTS ? 9 : -Math.abs(mood.change ?? 0) - 2 * mood.clear),
};

function drawTable(id, key, rows, label, empty) {
  const { sort, [key]: current } = chosen();
  const order = Object.hasOwn(ORDERS, sort) ? sort : "scored";
  const heading = (name) =>
    html(
      "th",
      { "aria-sort": name === order && "other" },
      html(
        "button",
        { id: `${id}-${name}`, onclick: () => choose({ sort: name }) },
        name[0].toUpperCase() + name.slice(1),
      ),
    );
  const row = ([name, mood]) =>
    html(
      "tr",
      { "aria-current": name === current },
      html(
        "td",
        {},
        html("i", { class: `dot ${shade(mood, "mean")}` }),
        html(
          "a",
          { id: `${id}:${name}`, href: link({ [key]: name === current ? null : name }) },
          label(name),
        ),
      ),
      html("td", { title: `of ${count(mood.posts)} originals` }, count(mood.scored)),
      html("td", {}, signed(mood.mean), html("small", { class: "quiet" }, ` ${margin(mood)}`)),
      html("td", { class: mood.clear ? side(mood.change) : "quiet" }, change(mood)),
    );
  rows.sort(([, a], [, b]) => ORDERS[order](a) - ORDERS[order](b));
  $(id).replaceChildren(
    ...(rows.length
      ? [html("tr", {}, html("th", {}, "Name"), Object.keys(ORDERS).map(heading)), ...rows.map(row)]
      : [html("tr", {}, html("td", {}, quiet(empty)))]),
  );
}

export function drawTables(view) {
  const { region, watch } = chosen();
  const country = countryOf(region);
  const states = watch ? [] : statesOf(country);
  const wanted = (code) => (states.length ? states.includes(code) : !isState(code));
  $("regions-title").textContent = states.length ? `In ${nameOf(country)}` : "Regions";
  const regions = Object.entries(view.regions).filter(([code]) => wanted(code));
  drawTable("regions", "region", regions, nameOf, "No post has a known state.");
  $("watches-title").textContent = country ? `Watches in ${nameOf(country)}` : "Watches";
  const hint = "No post here matches a watch. The worker reads watches from --watches FILE.";
  drawTable("watches", "watch", Object.entries(view.watches), (name) => name, hint);
}

export function drawReasons({ reasons, focus, step }) {
  const { word: current } = chosen();
  $("sample").textContent =
    `A sample of ${count(reasons.sample)} posts from ${period(...focus, step)}` +
    (reasons.before ? `, against ${count(reasons.before)} before` : "");
  const word = ({ text, posts, mean }) =>
    html(
      "a",
      {
        class: "word",
        id: `word:${text}`,
        href: link({ word: text === current ? null : text }),
        title: `${posts} posts, mood ${signed(mean)}`,
        "aria-current": text === current,
      },
      html("bdi", {}, text),
      html("small", {}, posts),
    );
  const post = ({ text, score, time, region }) =>
    html(
      "li",
      { class: "post" },
      html("b", { class: side(score) }, signed(score)),
      html("p", { dir: "auto" }, text),
      quiet(`${moment(time)} · ${nameOf(region?.state ?? region?.country ?? "unplaced")}`),
    );
  const half = (title, colour, words, posts) =>
    html(
      "div",
      {},
      html("h3", { class: colour }, title),
      html(
        "div",
        { class: "words" },
        words.length ? words.map(word) : quiet("No word stands out."),
      ),
      html("ol", {}, posts.map(post)),
    );
  $("reasons").replaceChildren(
    half("▼ Pulling the mood down", "down", reasons.falling, reasons.negative),
    half("▲ Lifting it", "up", reasons.lifting, reasons.positive),
  );
}
