// Routing. The URL fragment holds the page and all its parameters, so every view has a link.

import { buildQueryString } from "./api.js";

/** The parameters that every link and API request includes: the selected community. */
export const scope = { community: null };

export function getCurrentRoute() {
  const [path, query = ""] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  return { pageName: path || "overview", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function buildHref(pageName, parameters = {}) {
  return `#/${pageName}${buildQueryString({ ...scope, ...parameters })}`;
}

export function navigateTo(pageName, parameters) {
  location.hash = buildHref(pageName, parameters);
}
