// Fetches the chosen view every few seconds, and draws it.

import { drawChart } from "./chart.js";
import { choose, chosen } from "./choice.js";
import { $, get, period } from "./dom.js";
import { drawMap } from "./map.js";
import { drawModels } from "./model.js";
import { drawHeadline, drawReasons, drawTables } from "./panels.js";

const VIEW_SECONDS = 4;
const MODEL_SECONDS = 20;

let view;
let changes = [];
let drawn;
let timer;

function notice(text) {
  $("notice").textContent = text;
  $("notice").hidden = !text;
}

function press(group, value) {
  for (const button of $(group).children) button.ariaPressed = button.value === value;
}

function draw() {
  const { span = "minute", measure, until, region = "", watch = "" } = chosen();
  const shown = measure === "change" ? "change" : "mean";
  press("spans", span);
  press("measures", shown);
  $("earlier").disabled = view?.earlier == null;
  $("later").disabled = view?.later == null;
  $("latest").disabled = !until;
  $("export").search = new URLSearchParams({ span, region, watch });
  $("mood").hidden = !view;
  if (!view) return;
  const live = view.until > Date.now() / 1000 - 60;
  $("period").textContent = (live ? "● Live · " : "") + period(view.since, view.until, view.step);
  const focused = document.activeElement.id;
  drawHeadline(view);
  drawMap(view, shown);
  drawTables(view);
  drawChart(view, changes);
  drawReasons(view);
  if (focused) $(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const asked = location.hash;
  try {
    if (document.hidden && view) return;
    const answer = await get("view", chosen());
    if (asked !== location.hash) return;
    view = answer;
    if (!view) notice("No posts yet. They will show here as they are scored.");
    else if (view.whole_from > view.since)
      notice("Redis lost data: the marked windows may lack posts.");
    else notice("");
    // Drawing the same again would only drop the reader's selection.
    const state = JSON.stringify([asked, view, changes]);
    if (state !== drawn) draw();
    drawn = state;
  } catch (error) {
    notice(`${error.message} Trying again…`);
  } finally {
    clearTimeout(timer);
    timer = setTimeout(refresh, VIEW_SECONDS * 1000);
  }
}

async function refreshModels() {
  try {
    const answer = await get("models");
    changes = answer.changes;
    drawModels(answer);
  } catch (error) {
    $("refit").textContent = error.message;
  }
  setTimeout(refreshModels, MODEL_SECONDS * 1000);
}

$("spans").onclick = ({ target }) => choose({ span: target.value, focus: null });
$("measures").onclick = ({ target }) => choose({ measure: target.value });
$("earlier").onclick = () => choose({ until: view.earlier, focus: null });
$("later").onclick = () => choose({ until: view.later, focus: null });
$("latest").onclick = () => choose({ until: null, focus: null });
addEventListener("hashchange", refresh);
addEventListener("resize", () => view && drawChart(view, changes));
refreshModels();
refresh();
