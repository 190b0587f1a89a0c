// The address holds the whole view, so that a link shows the same thing to someone else.

import { query } from "./api.js";

export function route() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id] = path.split("/");
  return { path, view, id: id ? encodeURIComponent(id) : undefined, values: Object.fromEntries(new URLSearchParams(search)) };
}

export const link = (path, values = {}) => `#/${path}${query(values)}`;

const changed = (changes) => link(route().path, { ...route().values, ...changes });

export function go(changes) {
  location.hash = changed(changes);
}

// For a slider: no new view, and no trail in the history.
export function remember(changes) {
  history.replaceState(null, "", changed(changes));
}
