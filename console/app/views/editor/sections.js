// The system prompt's sections, and messages.
import { useRead } from "../../lib/data.js";
import { html, useLayoutEffect, useRef, useState } from "../../lib/html.js";
import { href } from "../../lib/router.js";
import { Badge, Button, Check, Field } from "../../ui/parts.js";
import { Failure } from "../../ui/states.js";
import { stringify, toNumber } from "./exact.js";
import { Add, Controls, freeName, Group, ID, moved, NameInput, orNothing, replaced } from "./pieces.js";
import { placeKey, Template, Tokens } from "./template.js";

/** @typedef {import("./template.js").Form} Form */

const LEVELS = ["server", "project", "agent", "user"];
const ROLES = ["user", "assistant", "system", "developer", "tool", "function"];
/** With more sections than this they start closed, since each open one is an editor. */
const OPEN_AT_MOST = 40;

/**
 * Sets flags. One that is back at its default leaves no trace, unless it was written out or overrides another.
 * @param {Form} form
 * @param {any} section
 * @param {Record<string, boolean>} flags
 */
function withFlags(form, section, flags) {
  const system = Array.isArray(form.original.system) ? form.original.system : [];
  const original = system.find((it) => it.name === section[ID]);
  const written = Object.entries(flags).map(([flag, value]) => {
    const isImplied = value === (flag === "enabled") && !form.overrides && original?.[flag] === undefined;
    return [flag, isImplied ? undefined : value];
  });
  return { ...section, ...Object.fromEntries(written) };
}

/** @param {{form: Form, section: any, onValue: (section: any) => void}} props */
function Options({ form, section, onValue }) {
  const text = (/** @type {string} */ field) => ({
    value: section[field] ?? "",
    onValue: (/** @type {string} */ value) => onValue({ ...section, [field]: value || undefined }),
  });
  const contexts = [
    ["", "Chat and workflow"],
    ["chat", "Chat only"],
    ["workflow", "Workflow only"],
  ];
  const setContext = (/** @type {string} */ only) =>
    onValue(withFlags(form, section, { chat_only: only === "chat", workflow_only: only === "workflow" }));
  /** @type {string[]} */
  const open = section.overridable ?? LEVELS.slice(0, 3);
  const allow = (/** @type {string} */ level, /** @type {boolean} */ on) =>
    onValue({ ...section, overridable: on ? [...open, level] : open.filter((it) => it !== level) });
  return html`<fieldset class="block-options stack" disabled=${form.readOnly}>
    <div class="columns">
      <${Field} label="Context" options=${contexts} onValue=${setContext}
        value=${section.chat_only ? "chat" : section.workflow_only ? "workflow" : ""} />
      <${Field} label="Leave out if this variable is blank" suggestions=${form.checked.variables.map((it) => it.name)}
        ...${text("skip_if_blank")} />
      ${
        form.overrides &&
        html`<${Field} label="Order" type="number" step="any" placeholder="Inherited" value=${stringify(section.order)}
          onValue=${(/** @type {string} */ order) => onValue({ ...section, order: order ? Number(order) : undefined })} />`
      }
    </div>
    <${Check} label="Cache break: the stable prefix ends before this section" checked=${!!section.cache_break}
      onValue=${(/** @type {boolean} */ on) => onValue(withFlags(form, section, { cache_break: on }))} />
    ${section.cache_break && html`<${Field} label="Why the cache breaks here" ...${text("cache_break_reason")} />`}
    ${
      !form.overrides &&
      html`<div class="row" role="group" aria-label="Layers that may override it">
        <span class="field-label">Layers that may override it:</span>
        ${LEVELS.map(
          (level) => html`<${Check} label=${level} checked=${open.includes(level)}
            onValue=${(/** @type {boolean} */ on) => allow(level, on)} />`,
        )}
      </div>`
    }
  </fieldset>`;
}

/**
 * @param {{form: Form, section: any, taken: string[], isOpen: boolean, onOpen: (open: boolean) => void,
 *   onValue: (section: any) => void, controls: object}} props
 */
function Section({ form, section, taken, isOpen, onOpen, onValue, controls }) {
  const [showsOptions, setShowsOptions] = useState(false);
  const { name, enabled = true } = section;
  const place = { section: name };
  const hasError = form.checked.findings.some((it) => it.key === placeKey(place) && it.severity === "error");
  return html`${section.cache_break && html`<p class="cache-break" title=${section.cache_break_reason}>cache break</p>`}
    <div class="block ${enabled ? "" : "off"}" role="group" aria-label="Section ${name}" data-place=${placeKey(place)}>
      <div class="block-head">
        <span class="fold">
          <${Button} kind="quiet" icon="chevron" label="Show ${name}" aria-expanded=${isOpen} onClick=${() => onOpen(!isOpen)} />
        </span>
        <${NameInput} form=${form} label="Section name" value=${name} taken=${taken}
          onValue=${(/** @type {string} */ name) => onValue({ ...section, name })} />
        ${hasError && !isOpen && html`<${Badge} tone="bad">error<//>`}
        ${section.chat_only && html`<${Badge}>chat only<//>`}
        ${section.workflow_only && html`<${Badge}>workflow only<//>`}
        ${section.skip_if_blank && html`<${Badge}>if ${section.skip_if_blank}<//>`}
        ${!enabled && html`<${Badge}>off<//>`}
        <span class="block-tools">
          <${Tokens} form=${form} place=${place} />
          <input type="checkbox" role="switch" class="switch" aria-label="Use ${name}" title="Use this section"
            checked=${enabled} disabled=${form.readOnly} onChange=${() => onValue(withFlags(form, section, { enabled: !enabled }))} />
          <${Button} kind="quiet" icon="sliders" label="Options of ${name}" aria-expanded=${showsOptions}
            onClick=${() => setShowsOptions(!showsOptions)} />
          <${Controls} form=${form} of=${name} ...${controls} />
        </span>
      </div>
      ${showsOptions && html`<${Options} form=${form} section=${section} onValue=${onValue} />`}
      ${
        isOpen &&
        html`<${Template} form=${form} place=${place} label="Text of ${name}" value=${section.content ?? ""}
          placeholder=${form.overrides && section.content === undefined ? "The inherited text stays" : "Write here. {{ name }} inserts a variable."}
          onValue=${(/** @type {string} */ content) => onValue({ ...section, content })} />`
      }
    </div>`;
}

/**
 * A list of sections in rendering order, and the ways to change it. One string is a section named `system`.
 * @param {string | any[] | undefined} value
 * @param {(value: unknown) => void} onValue
 */
function sectionsOf(value, onValue) {
  const given = typeof value === "string" ? [{ name: "system", content: value }] : (value ?? []);
  const list = given.map((section) => ({ [ID]: section.name, ...section }));
  const sorted = list.toSorted((a, b) => toNumber(a.order) - toNumber(b.order));
  const change = (/** @type {any[]} */ next) => {
    const staysText =
      typeof value === "string" && stringify(next) === stringify([{ name: "system", content: next[0]?.content }]);
    onValue(staysText ? next[0].content : orNothing(next));
  };
  return {
    sorted,
    names: list.map((section) => section.name),
    replace: (/** @type {any} */ old, /** @type {any} */ next) => change(replaced(list, list.indexOf(old), next)),
    // The numbers stay where they are, and the sections change places among them.
    move: (/** @type {number} */ index, /** @type {number} */ step) =>
      change(moved(sorted, index, step).map((section, place) => ({ ...section, order: sorted[place].order }))),
    add: (/** @type {object} */ section) => change([...list, { [ID]: Symbol(), ...section }]),
  };
}

/** @param {{form: Form, sections: ReturnType<typeof sectionsOf>, folds: ReturnType<typeof useFolds>}} props */
const SectionList = ({ form, sections: { sorted, names, replace, move }, folds }) =>
  sorted.map((section, index) => {
    const onMove = form.overrides ? undefined : (/** @type {number} */ step) => move(index, step);
    return html`<${Section} key=${section[ID]} form=${form} section=${section} taken=${names}
      isOpen=${folds.isOpen(section[ID])} onOpen=${(/** @type {boolean} */ open) => folds.set(section[ID], open)}
      onValue=${(/** @type {any} */ next) => replace(section, next)}
      controls=${{ index, length: sorted.length, onMove, onRemove: () => replace(section, undefined) }} />`;
  });

/** @param {boolean} startOpen */
function useFolds(startOpen) {
  const [{ all, own }, setFolds] = useState({ all: startOpen, own: new Map() });
  return {
    all,
    isOpen: (/** @type {unknown} */ id) => own.get(id) ?? (all || typeof id === "symbol"),
    set: (/** @type {unknown} */ id, /** @type {boolean} */ open) => setFolds({ all, own: new Map(own).set(id, open) }),
    flip: () => setFolds({ all: !all, own: new Map() }),
  };
}

/** @param {{form: Form, from: string, scope?: string, taken: string[], onOverride: (section: object) => void}} props */
function Inherited({ form, from, scope = "", taken, onOverride }) {
  const levels = [...scope.matchAll(/(?:^|\/)(project|agent|user):([^/]+)/g)].map(([, level, id]) => [level, id]);
  const { data, error } = useRead("explain", { ref: from, ...Object.fromEntries(levels) });
  /** @type {any[]} */
  const parts = data?.parts ?? [];
  const left = parts.filter((it) => it.kind === "section" && it.prompt === data.name && !taken.includes(it.name));
  if (!left.length) return html`<${Failure} error=${error?.status === 404 ? null : error} />`;
  return html`<div class="block inherited">
    <p class="muted">Inherited from <a href=${href("prompt", { name: data.name, version: data.version })}>${from}</a></p>
    ${left.map(
      ({ name, value, left_out }) => html`<div class="inherited-row">
        <b>${name}</b><span class="muted">${value?.slice(0, 200)}</span>
        ${left_out === "disabled" && html`<small>off</small>`}
        ${!form.readOnly && html`<${Button} kind="quiet" label="Override ${name}" onClick=${() => onOverride({ name, content: value ?? "", enabled: left_out === "disabled" ? false : undefined })}>Override<//>`}
      </div>`,
    )}
  </div>`;
}

/**
 * @param {{form: Form, inherits?: string, scope?: string}} props
 * `inherits` is the reference that it builds on. A layer has a `scope`, and can only override.
 */
export function SystemPrompt({ form, inherits, scope }) {
  const sections = sectionsOf(form.content.system, (system) => form.set({ system }));
  const folds = useFolds(sections.sorted.length <= OPEN_AT_MOST);
  const [list, added] = [useRef(/** @type {HTMLElement | null} */ (null)), useRef(false)];
  useLayoutEffect(() => {
    const name = /** @type {HTMLInputElement | undefined} */ (
      [...(list.current?.querySelectorAll(".name-input") ?? [])].at(-1)
    );
    if (added.current) name?.select();
    added.current = false;
  });
  const add = () => {
    added.current = true;
    sections.add({ name: freeName("section", sections.names), content: "", order: sections.sorted.at(-1)?.order });
  };
  const fold =
    sections.sorted.length > 2 &&
    html`<${Button} kind="quiet" onClick=${folds.flip}>${folds.all ? "Close all" : "Open all"}<//>`;
  return html`<${Group} title="System prompt" actions=${fold}>
    <div class="blocks" ref=${list}><${SectionList} form=${form} sections=${sections} folds=${folds} /></div>
    ${inherits && html`<${Inherited} form=${form} from=${inherits} scope=${scope} taken=${sections.names} onOverride=${sections.add} />`}
    ${!scope && html`<div class="row"><${Add} form=${form} onClick=${add}>Add a section<//></div>`}
  <//>`;
}

/** @param {{form: Form, message: any, index: number, onValue: (message: any) => void, controls: object}} props */
function Message({ form, message, index, onValue, controls }) {
  const [title, place, folds] = [`message ${index + 1}`, { field: `messages[${index}]` }, useFolds(true)];
  const set = (/** @type {string} */ field) => (/** @type {unknown} */ value) =>
    onValue({ ...message, [field]: value });
  const isPlaceholder = message.placeholder !== undefined;
  return html`<div class="block" role="group" aria-label="Message ${index + 1}" data-place=${placeKey(place)}>
    <div class="block-head">
      ${
        isPlaceholder
          ? html`<span class="muted block-lead">The messages in</span>
              <${NameInput} form=${form} label="Variable of ${title}" value=${message.placeholder} taken=${[]} onValue=${set("placeholder")} />`
          : html`<${Field} bare label="Role of ${title}" options=${ROLES} value=${message.role} disabled=${form.readOnly} onValue=${set("role")} />`
      }
      <span class="block-tools">
        <${Tokens} form=${form} place=${place} /><${Controls} form=${form} of=${title} ...${controls} />
      </span>
    </div>
    ${
      Array.isArray(message.content)
        ? html`<div class="blocks nested">
            <${SectionList} form=${form} sections=${sectionsOf(message.content, set("content"))} folds=${folds} />
          </div>`
        : !isPlaceholder &&
          html`<${Template} form=${form} place=${place} label="Text of ${title}" value=${message.content ?? ""} onValue=${set("content")} />`
    }
  </div>`;
}

/** @param {{form: Form}} props */
export function Messages({ form }) {
  const list = /** @type {any[]} */ (form.content.messages ?? []).map((message, index) => ({
    [ID]: index,
    ...message,
  }));
  const change = (/** @type {any[]} */ next) => form.set({ messages: orNothing(next) });
  const add = (/** @type {object} */ message) => () => change([...list, { [ID]: Symbol(), ...message }]);
  if (form.readOnly && !list.length) return null;
  return html`<${Group} title="Messages">
    ${list.map((message, index) => {
      const onValue = (/** @type {any} */ next) => change(replaced(list, index, next));
      const onMove = (/** @type {number} */ step) => change(moved(list, index, step));
      return html`<${Message} key=${message[ID]} form=${form} message=${message} index=${index} onValue=${onValue}
        controls=${{ index, length: list.length, onMove, onRemove: () => onValue(undefined) }} />`;
    })}
    <div class="row">
      <${Add} form=${form} onClick=${add({ role: list.at(-1)?.role === "user" ? "assistant" : "user", content: "" })}>Add a message<//>
      <${Add} form=${form} onClick=${add({ placeholder: "history" })}>Add a place for earlier turns<//>
    </div>
  <//>`;
}
