// A view's address is in the fragment, as `#/chart?id=…`, so the server needs to know none of them.

/** @param {Query} query */
export function encode(query) {
  const pairs = Object.entries(query).flatMap(([key, values]) =>
    [values].flat().flatMap((value) => (value == null || value === "" ? [] : `${key}=${encodeURIComponent(value)}`)),
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}

/** @param {string} view @param {Query} query */
export const address = (view, query) => `#/${view}${encode(query)}`;

export function current() {
  const [view, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, query: new URLSearchParams(query.join("?")) };
}

/** @param {URLSearchParams} query @param {string} key */
export function integer(query, key) {
  const text = query.get(key) ?? "";
  return /^-?\d{1,14}$/.test(text) ? Number(text) : null;
}
