// What the parts of the editor's form share.
import { html, useState } from "../../lib/html.js";
import { Button } from "../../ui/parts.js";
import { fromKey, toKey } from "./exact.js";

/** @typedef {import("./template.js").Form} Form */
/** @typedef {import("../../lib/html.js").Children} Children */

/** Follows an item through renames and moves, so that its editor keeps its focus and history. JSON leaves it out. */
export const ID = Symbol("id");

/** @type {(list: any[], index: number, item: any) => any[]} */
export const replaced = (list, index, item) => (item === undefined ? list.toSpliced(index, 1) : list.with(index, item));

/** @type {(list: any[], index: number, step: number) => any[]} */
export const moved = (list, index, step) => list.toSpliced(index, 1).toSpliced(index + step, 0, list[index]);

/** @type {(value: any) => any} Content leaves out a list or object that is empty. */
export const orNothing = (value) => (Object.values(value ?? {}).some((it) => it !== undefined) ? value : undefined);

/**
 * @param {string} stem
 * @param {string[]} taken
 */
export function freeName(stem, taken) {
  let number = taken.length + 1;
  while (taken.includes(`${stem}_${number}`)) number++;
  return `${stem}_${number}`;
}

/**
 * The members of an object, each with the ways to change it in place.
 * @param {Record<string, any> | undefined} object
 * @param {(object: Record<string, any>) => void} onValue
 */
export function entriesOf(object, onValue) {
  const entries = Object.entries(object ?? {});
  const names = entries.map(([key]) => fromKey(key));
  const change = (/** @type {any[]} */ next) => onValue(Object.fromEntries(next));
  const items = entries.map(([key, value], index) => ({
    name: names[index],
    value,
    set: (/** @type {unknown} */ next) => change(replaced(entries, index, [key, next])),
    rename: (/** @type {string} */ name) => change(replaced(entries, index, [toKey(name), value])),
    remove: () => change(replaced(entries, index, undefined)),
    move: (/** @type {number} */ step) => change(moved(entries, index, step)),
  }));
  const add = (/** @type {string} */ stem, /** @type {unknown} */ value) =>
    change([...entries, [freeName(stem, names), value]]);
  return { items, names, add };
}

/**
 * A name among others. While what is typed is another's name, the old one stays in the content.
 * @param {{form: Form, label: string, value: string, taken: string[], onValue: (name: string) => void}} props
 */
export function NameInput({ form, label, value, taken, onValue }) {
  const [clash, setClash] = useState(/** @type {string | null} */ (null));
  const onInput = (/** @type {any} */ { target: { value: typed } }) => {
    const isTaken = typed !== value && taken.includes(typed);
    setClash(isTaken ? typed : null);
    if (!isTaken) onValue(typed);
  };
  return html`<input class="name-input" aria-label=${label} aria-invalid=${clash !== null} spellcheck=${false}
    autocomplete="off" title=${clash === null ? undefined : "This name is taken."} readonly=${form.readOnly}
    value=${clash ?? value} onInput=${onInput} onBlur=${() => setClash(null)} />`;
}

/** @param {{form: Form, of: string, index?: number, length?: number, onMove?: (step: number) => void, onRemove: () => void}} props */
export function Controls({ form, of, index = 0, length = 1, onMove, onRemove }) {
  if (form.readOnly) return null;
  const move = (/** @type {MouseEvent} */ event, /** @type {number} */ step) => {
    const button = /** @type {HTMLElement} */ (event.currentTarget);
    onMove?.(step);
    // An element that is moved loses the focus.
    setTimeout(() => button.focus());
  };
  return html`${
    onMove &&
    length > 1 &&
    html`<${Button} kind="quiet" icon="up" label="Move ${of} up" denied=${index === 0 && "It is first already."}
          onClick=${(/** @type {MouseEvent} */ event) => move(event, -1)} />
        <${Button} kind="quiet" icon="down" label="Move ${of} down" denied=${index === length - 1 && "It is last already."}
          onClick=${(/** @type {MouseEvent} */ event) => move(event, 1)} />`
  }
    <${Button} kind="quiet" icon="trash" label="Remove ${of}" onClick=${() => (form.beforeRemoval(), onRemove())} />`;
}

/** @param {{form: Form, onClick: () => void, children: Children}} props */
export const Add = ({ form, onClick, children }) =>
  !form.readOnly && html`<${Button} kind="quiet" icon="plus" onClick=${onClick}>${children}<//>`;

/** @param {{title: string, actions?: Children, children: Children}} props */
export const Group = ({ title, actions, children }) =>
  html`<section class="group">
    <div class="group-head"><h2 class="grow">${title}</h2>${actions}</div>
    ${children}
  </section>`;
