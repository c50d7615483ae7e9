// How prompts, versions and authors are named, here and in the views that tell of releases.
import { html } from "../../lib/html.js";
import { href } from "../../lib/router.js";
import { Badge, Time } from "../../ui/parts.js";

/** @typedef {{version: number, percent: number}} Share */

/** @param {string | undefined} scope Gives nothing for the base, which an address leaves out. */
export const layerOf = (scope) => (scope === "base" ? undefined : scope);

/**
 * @param {number | null | undefined} version
 * @param {Share[] | undefined} split
 */
export const serves = (version, split = undefined) =>
  split?.map((it) => `v${it.version}\u00a0${it.percent}%`).join(" · ") ?? (version ? `v${version}` : "nothing");

/**
 * What a label of a prompt's summary serves, as shares also if it is not split.
 * @param {any} prompt
 * @param {string} label
 * @returns {Share[]}
 */
export function sharesOf({ labels, splits = {} }, label) {
  if (Object.hasOwn(splits, label)) return splits[label];
  return Object.hasOwn(labels, label) ? [{ version: labels[label], percent: 100 }] : [];
}

/** @param {{name: string, scope?: string, version?: number, view?: string}} props */
export const PromptLink = ({ name, scope, version, view = "releases" }) =>
  html`<a href=${href(view, { name, scope: layerOf(scope), version })}>${name}</a>
    ${layerOf(scope) && html` <${Badge}>${scope}<//>`}`;

/** @param {{actor: string, time: string, revision: number}} props */
export const Byline = ({ actor, time, revision }) =>
  html`<span class="muted">
    ${actor} · <a class="plain-link" href=${href("audit", { revision })}><${Time} value=${time} /></a>
  </span>`;
