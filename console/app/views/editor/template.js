// The two kinds of text that a version holds: templates, and JSON.
import { get } from "../../lib/api.js";
import { html, useRef } from "../../lib/html.js";
import { Sentence } from "../../ui/states.js";
import { Code } from "./code.js";
import { fromKey, isObject, parse, stringify, UNPARSED } from "./exact.js";

/**
 * What every part of the form is given.
 * @typedef {object} Form
 * @property {string} name
 * @property {import("./work.js").Content} content
 * @property {import("./work.js").Content} original The content before any edit.
 * @property {(fields: Record<string, unknown>) => void} set Replaces fields of the content. Undefined removes one.
 * @property {() => void} beforeRemoval Lets the next change be undone.
 * @property {boolean} readOnly
 * @property {boolean} overrides It is a layer or extends another prompt, so a field that it leaves out is inherited.
 * @property {"jinja" | "plain"} syntax
 * @property {import("./preview.js").Checked} checked
 */

/**
 * What tells a template from the others, as the daemon names it.
 * @param {{section?: string, field?: string}} place
 */
export const placeKey = ({ section, field }) => (section === undefined ? `field:${field}` : `section:${section}`);

/**
 * @param {Form} form
 * @returns {import("./code.js").CompletionSource}
 */
function completion({ name: own, content, checked }) {
  return async (context) => {
    const include = context.matchBefore(/(\{\{>\s*|\{%-?\s*include\s*["'])[^"'{}]*/);
    if (include) {
      const typed = include.text.replace(/^(\{\{>\s*|[^"']*["'])/, "");
      const query = { prefix: typed.split("@")[0], limit: 50 };
      /** @type {{prompts: any[]}} */
      const { prompts } = await get("prompts", query).catch(() => ({ prompts: [] }));
      const options = prompts
        .filter(({ name, labels }) => name !== own && Object.keys(labels).length)
        .flatMap(({ name, labels, default_label: usual }) =>
          typed.includes("@")
            ? Object.keys(labels).map((label) => ({ label: `${name}@${label}`, detail: `v${labels[label]}` }))
            : [{ label: name, detail: usual }],
        );
      return { from: context.pos - typed.length, options };
    }
    const word = context.matchBefore(/[\p{L}\p{N}_]*/u);
    const inTag = context.matchBefore(/(\{\{|\{%-?\s*\w+\s)([^{}]*[^{}.|\p{L}\p{N}_])?[\p{L}\p{N}_]*/u);
    if (!word || !inTag) return null;
    const details = new Map(checked.variables.map((it) => [it.name, it.description ?? it.type]));
    // Without declarations, the word that is being typed is itself inferred.
    if (!content.variables) for (const name of details.keys()) if (word.text.startsWith(name)) details.delete(name);
    for (const [field, detail] of Object.entries({ variables: "variable", settings: "setting", values: "fixed" })) {
      for (const name of Object.keys(content[field] ?? {}).map(fromKey)) details.set(name, details.get(name) ?? detail);
    }
    return { from: word.from, options: [...details].map(([label, detail]) => ({ label, detail, boost: 10 })) };
  };
}

/** @param {{form: Form, place: {section?: string, field?: string}}} props */
export function Tokens({ form, place }) {
  const tokens = form.checked.tokens.get(placeKey(place));
  return tokens
    ? html`<small class="tokens" title="An estimate">~${tokens.toLocaleString("en")}<span>${tokens === 1 ? " token" : " tokens"}</span></small>`
    : null;
}

/** @param {{findings: import("./code.js").Finding[]}} props */
const Findings = ({ findings }) =>
  findings.map(
    ({ line, message, severity }) => html`<p class="finding ${severity}">
      ${line && html`<b>Line ${line}: </b>`}<${Sentence} text=${message} />
    </p>`,
  );

/**
 * @param {{form: Form, place: {section?: string, field?: string}, label: string, placeholder?: string,
 *   value: string, onValue: (text: string) => void}} props
 */
export function Template({ form, place, ...rest }) {
  const findings = form.checked.findings.filter((it) => it.key === placeKey(place));
  return html`<${Code} language=${form.syntax} readOnly=${form.readOnly} findings=${findings}
      complete=${completion(form)} ...${rest} />
    <${Findings} findings=${findings} />`;
}

/**
 * Text for a JSON value, which stays as it was typed. Empty text is undefined.
 * @param {any} value
 * @param {(value: any) => void} onValue
 * @param {{object?: boolean, indent?: number}} options
 */
export function useJsonText(value, onValue, { object = false, indent } = {}) {
  const typed = useRef({ text: "", meaning: "" });
  const meaning = stringify(value);
  const unparsed = value?.[UNPARSED];
  const text = unparsed ?? (typed.current.meaning === meaning ? typed.current.text : stringify(value, indent));
  const onText = (/** @type {string} */ text) => {
    let next;
    try {
      next = text.trim() ? parse(text) : undefined;
      if (object && next !== undefined && !isObject(next)) next = { [UNPARSED]: text };
    } catch {
      next = { [UNPARSED]: text };
    }
    typed.current = { text, meaning: stringify(next) };
    onValue(next);
  };
  return { text, onText, fault: unparsed === undefined ? "" : `This is not ${object ? "a JSON object" : "JSON"} yet.` };
}

/** @param {{form: Form, label: string, value: any, onValue: (value: any) => void, object?: boolean, placeholder?: string}} props */
export function Json({ form, value, onValue, object, ...rest }) {
  const { text, onText, fault } = useJsonText(value, onValue, { object, indent: 2 });
  return html`<${Code} language="json" readOnly=${form.readOnly} value=${text} onValue=${onText} ...${rest} />
    ${fault && html`<p class="finding error">${fault}</p>`}`;
}
