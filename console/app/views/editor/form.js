// The form for a whole version. What it has no field for passes through unchanged.
import { useRead } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { Button, Check, Field } from "../../ui/parts.js";
import { Questions } from "./decision.js";
import { toKey } from "./exact.js";
import { Add, Controls, entriesOf, freeName, Group, NameInput, orNothing, replaced } from "./pieces.js";
import { Messages, SystemPrompt } from "./sections.js";
import { Json, placeKey, Template, Tokens, useJsonText } from "./template.js";

/** @typedef {import("./template.js").Form} Form */

const TYPES = ["any", "str", "int", "float", "bool", "list", "object"];
const PARAMETERS = { temperature: "Temperature", max_tokens: "Max tokens", top_p: "Top p" };

/** @param {{label: string, value: unknown, onValue: (value: unknown) => void, [attribute: string]: unknown}} props */
function JsonField({ value, onValue, ...rest }) {
  const { text, onText, fault } = useJsonText(value, onValue);
  return html`<${Field} value=${text} onValue=${onText} hint=${fault} aria-invalid=${!!fault} ...${rest} />`;
}

/** @param {{form: Form, field: "body" | "state", title: string, note: string}} props */
const OneTemplate = ({ form, field, title, note }) =>
  html`<${Group} title=${title} actions=${html`<${Tokens} form=${form} place=${{ field }} />`}>
    <div class="block" data-place=${placeKey({ field })}>
      <${Template} form=${form} place=${{ field }} label=${title} value=${form.content[field] ?? ""}
        onValue=${(/** @type {string} */ text) => form.set({ [field]: text })} />
    </div>
    <small>${note}</small>
  <//>`;

/** @param {{form: Form, item: ReturnType<typeof entriesOf>["items"][0], taken: string[]}} props */
function Variable({ form, item: { name, value, set, rename, remove }, taken }) {
  const field = (/** @type {string} */ key) => (/** @type {unknown} */ next) => set({ ...value, [key]: next });
  const text = (/** @type {string} */ key) => ({
    value: value[key] ?? "",
    onValue: (/** @type {string} */ next) => field(key)(next || undefined),
  });
  const preset = { bare: true, label: `Default of ${name}`, placeholder: "No default", class: "mono" };
  return html`<fieldset class="variable" disabled=${form.readOnly} aria-label="Variable ${name}">
    <${NameInput} form=${form} label="Variable name" value=${name} taken=${taken} onValue=${rename} />
    <${Field} bare label="Type of ${name}" options=${TYPES} value=${value.type ?? "any"} onValue=${field("type")} />
    <${Check} label="Required" checked=${!!value.required} onValue=${(/** @type {boolean} */ on) => field("required")(on || undefined)} />
    <span class="block-tools"><${Controls} form=${form} of="variable ${name}" onRemove=${remove} /></span>
    <div class="columns">
      ${
        value.type === "str" && typeof (value.default ?? "") === "string"
          ? html`<${Field} ...${preset} rows="1" placeholder=${value.default === "" ? "Empty text" : "No default"} ...${text("default")} />`
          : html`<${JsonField} ...${preset} placeholder="No default (JSON)" value=${value.default} onValue=${field("default")} />`
      }
      <${Field} bare rows="1" label="Description of ${name}" placeholder="Description" ...${text("description")} />
    </div>
  </fieldset>`;
}

/** @param {{form: Form}} props */
function Variables({ form }) {
  const { items, names, add } = entriesOf(form.content.variables, (variables) => form.set({ variables }));
  const used = form.checked.variables;
  if (!form.content.variables) {
    const declared = used.map(({ name, type, needed }) => [toKey(name), { type, required: needed || undefined }]);
    const declare = () => form.set({ variables: form.overrides ? {} : Object.fromEntries(declared) });
    return html`<${Group} title="Variables">
      <p class="muted">
        ${used.length ? (form.overrides ? "Inherited or inferred: " : "Inferred from the text: ") : "The text uses none."}
        ${used.map(({ name }, index) => [index > 0 && ", ", html`<code>${name}</code>`])}
      </p>
      <div class="row"><${Add} form=${form} onClick=${declare}>Declare types and defaults<//></div>
    <//>`;
  }
  const infer = html`<${Button} kind="quiet" onClick=${() => form.set({ variables: undefined })}>Infer instead<//>`;
  return html`<${Group} title="Variables" actions=${!form.readOnly && infer}>
    ${items.length > 0 && html`<div class="block">${items.map((item) => html`<${Variable} form=${form} item=${item} taken=${names} />`)}</div>`}
    <div class="row"><${Add} form=${form} onClick=${() => add("variable", { type: "str" })}>Add a variable<//></div>
  <//>`;
}

/** @param {{form: Form, kind: string}} props */
function Model({ form, kind }) {
  /** @type {any[]} */
  const models = useRead("models", {}, { live: (event) => !event.name }).data?.models ?? [];
  const { model = "", params = {} } = form.content;
  const setParams = (/** @type {object} */ next) => form.set({ params: orNothing(next) });
  const part = (/** @type {boolean} */ common) =>
    Object.fromEntries(Object.entries(params).filter(([key]) => Object.hasOwn(PARAMETERS, key) === common));
  const usable = models.filter((it) => it.usable && it.kind === kind).map((it) => it.slug);
  return html`<${Group} title="Model">
    <fieldset class="columns parameters" disabled=${form.readOnly}>
      <${Field} label="Model" suggestions=${usable} placeholder=${form.overrides ? "Inherited" : "None"} value=${model}
        onValue=${(/** @type {string} */ next) => form.set({ model: next || undefined })} />
      ${
        kind !== "decision" &&
        Object.entries(PARAMETERS).map(
          ([key, label]) => html`<${JsonField} label=${label} inputmode="decimal" value=${params[key]}
            onValue=${(/** @type {unknown} */ next) => setParams({ ...params, [key]: next })} />`,
        )
      }
    </fieldset>
    ${
      kind !== "decision" &&
      html`<${JsonBox} form=${form} object label="Other parameters" placeholder=${'For example {"stop_sequences": ["END"]}'}
        value=${orNothing(part(false))} onValue=${(/** @type {object} */ others) => setParams({ ...part(true), ...others })} />`
    }
  <//>`;
}

/** @param {Parameters<typeof Json>[0]} props */
const JsonBox = (props) =>
  html`<div class="field">
    <span class="field-label">${props.label}</span>
    <div class="boxed"><${Json} ...${props} /></div>
  </div>`;

/** @param {{form: Form}} props */
function Tools({ form }) {
  /** @type {any[]} */
  const tools = form.content.tools ?? [];
  const names = tools.map((tool, index) => String((tool.function ?? tool).name ?? `tool ${index + 1}`));
  const change = (/** @type {any[]} */ next) => form.set({ tools: orNothing(next) });
  const fresh = { name: freeName("tool", names), description: "", parameters: { type: "object", properties: {} } };
  if (form.readOnly && !tools.length) return null;
  return html`<${Group} title="Tools">
    ${tools.map((tool, index) => {
      const set = (/** @type {unknown} */ next) => change(replaced(tools, index, next));
      const enabled = tool.enabled !== false;
      return html`<div class="block ${enabled ? "" : "off"}">
        <div class="block-head">
          <b class="block-lead">${names[index]}</b>
          <span class="block-tools">
            <input type="checkbox" role="switch" class="switch" aria-label="Use ${names[index]}" checked=${enabled}
              disabled=${form.readOnly} onChange=${() => set({ ...tool, enabled: enabled ? false : form.overrides || undefined })} />
            <${Controls} form=${form} of=${names[index]} onRemove=${() => set(undefined)} />
          </span>
        </div>
        <${Json} form=${form} object label="Definition of tool ${index + 1}" value=${orNothing(tool)}
          onValue=${(/** @type {unknown} */ next) => set(next ?? {})} />
      </div>`;
    })}
    <div class="row"><${Add} form=${form} onClick=${() => change([...tools, fresh])}>Add a tool<//></div>
  <//>`;
}

/** @param {{form: Form, isLayer: boolean}} props */
function More({ form, isLayer }) {
  const { content } = form;
  const [open, setOpen] = useState(!!(content.extends || content.settings || content.values || content.config));
  const json = (/** @type {string} */ field, /** @type {string} */ label, placeholder = "") =>
    html`<${JsonBox} form=${form} label=${label} object=${field !== "config"} placeholder=${placeholder}
      value=${content[field]} onValue=${(/** @type {unknown} */ next) => form.set({ [field]: next })} />`;
  const set = (/** @type {string} */ field) => (/** @type {string} */ next) => form.set({ [field]: next || undefined });
  const syntaxes = [
    ["", form.overrides ? "Inherited" : "Default (Jinja)"],
    ["jinja", "Jinja"],
    ["plain", "Plain: only {{name}} and {{> include}}"],
  ];
  return html`<details class="group-more" open=${open} onToggle=${(/** @type {any} */ event) => setOpen(event.target.open)}>
    <summary>Syntax, settings and more</summary>
    ${
      open &&
      html`<div class="stack">
        <fieldset class="columns" disabled=${form.readOnly}>
          <${Field} label="Syntax" options=${syntaxes} value=${content.syntax ?? ""} onValue=${set("syntax")} />
          ${!isLayer && html`<${Field} label="Extends" placeholder="name@label" value=${content.extends ?? ""} onValue=${set("extends")} />`}
        </fieldset>
        ${json("settings", "Settings, which layers may change", 'For example {"language": {"value": "English"}}')}
        ${!isLayer && json("values", "Fixed values, which callers cannot set", 'For example {"team": "support"}')}
        ${!isLayer && json("config", "Config, for the consumer")}
        ${"preambles" in form.original && json("preambles", "Preambles, never rendered")}
        ${"extra" in form.original && json("extra", "Other keys of its file")}
      </div>`
    }
  </details>`;
}

/** @param {{form: Form, kind: string, isLayer: boolean, scope?: string}} props */
export function ContentForm({ form, kind, isLayer, scope }) {
  const { content } = form;
  if (isLayer) {
    return html`<${SystemPrompt} form=${form} inherits=${form.name} scope=${scope} /><${Tools} form=${form} /><${More} form=${form} isLayer />`;
  }
  const text =
    kind === "decision"
      ? html`<${OneTemplate} form=${form} field="state" title="State" note="Sent as JSON if it renders to an object or a list, and else as text." />
          <${Questions} form=${form} />`
      : content.body !== undefined
        ? html`<${OneTemplate} form=${form} field="body" title="Body" note="A line that holds only a role, such as user:, starts a message." />`
        : html`<${SystemPrompt} form=${form} inherits=${content.extends} /><${Messages} form=${form} />`;
  return html`${text}
    <${Variables} form=${form} />
    <${Model} form=${form} kind=${kind} />
    ${kind !== "decision" && html`<${Tools} form=${form} />`}
    <${More} form=${form} />`;
}
