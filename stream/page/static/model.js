// The model's history, and the box to try a sentence.

import { $, count, get, html, moment, side, signed } from "./dom.js";

export function drawModels({ history, refit }) {
  $("refit").textContent = refit
    ? `Last refit, ${moment(refit.time)}: ${refit.outcome}. ${refit.reason}`
    : "No refit has run yet.";
  const item = ({ version, serving, created, posts, reason }) =>
    html(
      "li",
      {},
      html("b", {}, version),
      serving && html("span", { class: "up" }, " ● serving"),
      html("p", { class: "quiet" }, `${moment(created)}, ${count(posts)} posts. ${reason ?? ""}`),
    );
  $("models").replaceChildren(...history.map(item));
}

function verdict({ sentiment, explanation }) {
  const { label, score } = sentiment;
  if (score == null)
    return [html("p", {}, "Unknown: no words in a language that the model knows.")];
  const word = ([text, move]) =>
    html(
      "span",
      { class: `word ${side(move)}` },
      html("bdi", {}, text),
      html("small", {}, signed(move)),
    );
  const votes = Object.entries(explanation.members).map(
    ([name, probs]) => `${name} ${signed(probs.positive - probs.negative)}`,
  );
  return [
    html(
      "p",
      { class: `big ${label === "neutral" ? "" : side(score)}` },
      `${label} ${signed(score)}`,
    ),
    html("div", { class: "words" }, explanation.words.slice(0, 10).map(word)),
    html("p", { class: "quiet" }, `Members: ${votes.join(" · ")}`),
  ];
}

async function attempt() {
  const text = $("sentence").value;
  const parts = text.trim()
    ? await get("try", { text }).then(verdict, (error) => [error.message])
    : [];
  if (text === $("sentence").value) $("verdict").replaceChildren(...parts);
}

let typing;
$("sentence").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(attempt, 200);
};
