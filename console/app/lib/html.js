import { h, htm } from "../vendor/preact.js";

export * from "../vendor/preact.js";

/** @typedef {import("preact").ComponentChildren} Children */

/** Builds elements. What it interpolates is always text, never markup. */
export const html = htm.bind(h);

/**
 * For a view's own style sheet: `await loadStyle(new URL("./view.css", import.meta.url))`.
 * @param {URL} url
 */
export function loadStyle(url) {
  return new Promise((onload, onerror) => {
    const fields = { rel: "stylesheet", href: url.href, onload, onerror };
    document.head.append(Object.assign(document.createElement("link"), fields));
  });
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
