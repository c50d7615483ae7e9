// What a preview or a run is for: variables, a context and scopes.
import { html, useState } from "../../lib/html.js";
import { kept } from "../../lib/store.js";
import { Field } from "../../ui/parts.js";
import { parse, stringify, toKey } from "./exact.js";

/** @typedef {{name: string, type: string, needed: boolean, default?: unknown, description?: string}} Variable */
/** @typedef {{values: [string, string][], context: string, project: string, agent: string, user: string}} Inputs */

/**
 * Kept for the tab only, since people paste real conversations here.
 * @param {string} name
 * @returns {[Inputs, (changes: Partial<Inputs>) => void]}
 */
export function useInputs(name) {
  const empty = { values: [], context: "chat", project: "", agent: "", user: "" };
  const [inputs, setInputs] = useState(() => kept.get(`inputs:${name}`, "sessionStorage") ?? empty);
  const change = (/** @type {Partial<Inputs>} */ changes) => {
    kept.set(`inputs:${name}`, { ...inputs, ...changes }, "sessionStorage");
    setInputs({ ...inputs, ...changes });
  };
  return [inputs, change];
}

/**
 * @param {string} text
 * @param {string} type
 */
function valueOf(text, type) {
  try {
    return type === "str" ? text : parse(text);
  } catch {
    return text;
  }
}

/**
 * The body of a render or run.
 * @param {string} subject Its `ref` or `draft` as JSON members.
 * @param {Inputs} inputs
 * @param {Variable[]} variables
 * @param {object} more
 */
export function requestOf(subject, { values, context, project, agent, user }, variables, more) {
  const texts = new Map(values);
  const given = variables.filter(({ name }) => texts.get(name));
  const sent = Object.fromEntries(given.map(({ name, type }) => [toKey(name), valueOf(texts.get(name) ?? "", type)]));
  const scopes = { project: project || undefined, agent: agent || undefined, user: user || undefined };
  return `{${subject},${stringify({ variables: sent, context, scopes, ...more }).slice(1)}`;
}

/**
 * @param {{inputs: Inputs, onChange: (changes: Partial<Inputs>) => void, variables: Variable[], turns: string[],
 *   layers: {scope: string}[]}} props `turns` names the variables that hold messages.
 */
export function InputsForm({ inputs, onChange, variables, turns, layers }) {
  const texts = new Map(inputs.values);
  const [showsAll, setShowsAll] = useState(false);
  const field = (/** @type {Variable} */ { name, type, needed, default: preset, description }) => {
    const usual = typeof preset === "string" ? preset : stringify(preset);
    const example = turns.includes(name) ? '[{"role": "user", "content": "Hello"}]' : needed ? "Needed" : "Optional";
    return html`<${Field} key=${name} label=${name} rows="1" title=${description} value=${texts.get(name) ?? ""}
      placeholder=${usual.slice(0, 80) || (["str", "any"].includes(type) ? example : `${example}, ${type}`)}
      onValue=${(/** @type {string} */ text) => onChange({ values: [...new Map(texts).set(name, text)] })} />`;
  };
  const scope = (/** @type {"project" | "agent" | "user"} */ level, /** @type {string} */ label) => {
    const known = layers.flatMap((layer) => layer.scope.match(`(?:^|/)${level}:([^/]+)`)?.[1] ?? []);
    return html`<${Field} label=${label} placeholder="None" suggestions=${[...new Set(known)]} value=${inputs[level]}
      onValue=${(/** @type {string} */ value) => onChange({ [level]: value })} />`;
  };
  const shown = variables.filter((it, index) => showsAll || index < 4 || it.needed || texts.get(it.name));
  return html`<div class="inputs" role="group" aria-label="Inputs">
    <div class="scopes">
      <${Field} label="Context" options=${["chat", "workflow"]} value=${inputs.context}
        onValue=${(/** @type {string} */ context) => onChange({ context })} />
      ${scope("project", "Project")}${scope("agent", "Agent")}${scope("user", "User")}
    </div>
    ${variables.length > 0 && html`<div class="values">${shown.map(field)}</div>`}
    ${
      shown.length < variables.length &&
      html`<button type="button" class="button quiet" onClick=${() => setShowsAll(true)}>
        Show ${variables.length - shown.length} more
      </button>`
    }
  </div>`;
}
