// The scopes that one project, agent and user go through, and their names for people.
import { html } from "../../lib/html.js";

/** @typedef {{project?: string, agent?: string, user?: string}} Audience */

/**
 * @param {string} scope
 * @returns {Audience & {tool?: string}}
 */
export const idsOf = (scope) =>
  Object.fromEntries(
    scope.split("/").flatMap((part) => {
      const [, level, id] = part.match(/^(\w+):(.*)$/s) ?? [];
      return level ? [[level, id]] : [];
    }),
  );

/** @param {string} scope */
export const levelOf = (scope) => Object.keys(idsOf(scope)).at(-1) ?? scope;

/** @param {string} scope */
export function titleOf(scope) {
  const [level, id] = Object.entries(idsOf(scope)).at(-1) ?? [scope === "base" ? "deployment" : scope];
  return `${level[0].toUpperCase()}${level.slice(1)}${id ? ` ${id}` : ""}`;
}

/**
 * The layers' scopes, widest first.
 * @param {Audience} audience
 * @param {string} [tool]
 */
export function chainOf({ project, agent, user }, tool) {
  const ofAgent = project && agent && `project:${project}/agent:${agent}`;
  const scopes = ["server", project && `project:${project}`, ofAgent, ofAgent && tool && `${ofAgent}/tool:${tool}`];
  return /** @type {string[]} */ ([...scopes, user && `user:${user}`].filter(Boolean));
}

/** @param {{scope: string, children?: unknown}} props */
export const Level = ({ scope, children }) =>
  html`<span class="badge level ${levelOf(scope)}" title=${scope}>${titleOf(scope)}${children}</span>`;
