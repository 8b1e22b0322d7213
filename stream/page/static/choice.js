// What the reader has chosen. It lives in the address, so that Back and bookmarks work.

export const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function link(changes) {
  const next = { ...chosen(), word: null, ...changes };
  // Watches are totalled by country, and no finer.
  if (next.watch && next.region?.startsWith("custom:")) next.region = null;
  if (next.watch && isState(next.region)) next.region = next.region.slice(0, 2);
  return `#${new URLSearchParams(Object.entries(next).filter(([, value]) => value != null))}`;
}

export const choose = (changes) => location.assign(link(changes));
export const isState = (region) => /^[A-Z]{2}-/.test(region ?? "");
export const countryOf = (region) => region?.match(/^[A-Z]{2}(?=-|$)/)?.[0];
