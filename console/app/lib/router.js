// An address is `#/view?query`. Names go in the query, since they hold slashes.
import { Store } from "./store.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

function current() {
  const [, view = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = new Store(current());
addEventListener("hashchange", () => route.set(current()));

/**
 * Leaves out what is empty, null or undefined.
 * @param {Query} query
 */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  const text = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return text && `?${text.replaceAll("%2F", "/")}`;
}

/**
 * The address of a view. It keeps the moment that the console shows, unless `query` has its own `at`.
 * @param {string} view
 * @param {Query} query
 */
export const href = (view, query = {}) => `#/${view}${queryString({ at: route.value.query.at, ...query })}`;

/**
 * The present address with these parameters changed.
 * @param {Query} changes
 */
export const here = (changes) => href(route.value.view, { ...route.value.query, ...changes });

/**
 * @param {string} address From `href` or `here`.
 * @param {{replace?: boolean}} options `replace` adds no step to the browser's history.
 */
export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  route.set(current());
}

/** A hook: the revision or time that the whole console shows, if that is not the present. */
export const useAsOf = () => /** @type {string | undefined} */ (route.use().query.at || undefined);
