// Builds elements and formats figures. A string always becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export async function get(path, query = {}) {
  const response = await fetch(`page/${path}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("The worker does not answer.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function signed(value) {
  if (value == null) return "–";
  const size = Math.abs(value).toFixed(2);
  return size === "0.00" ? size : (value < 0 ? "−" : "+") + size;
}

export const side = (value) => (value < 0 ? "down" : "up");
export const count = (number) => number.toLocaleString("en");
export const margin = (mood) => (mood.margin == null ? "" : `± ${mood.margin.toFixed(2)}`);
export const change = (mood) =>
  (mood.clear ? (mood.change < 0 ? "▼ " : "▲ ") : "") + signed(mood.change);

const utc = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (time) => format.format(typeof time === "number" ? time * 1000 : new Date(time));
};
export const date = utc({ dateStyle: "medium" });
export const day = utc({ day: "numeric", month: "short" });
export const clock = utc({ timeStyle: "short" });
export const moment = (time) => `${date(time)}, ${clock(time)}`;

export function period(since, until, step) {
  if (step >= 86400) return [...new Set([date(since), date(until - 1)])].join(" – ");
  return `${moment(since)} – ${date(since) === date(until - 1) ? clock(until) : moment(until)}`;
}
