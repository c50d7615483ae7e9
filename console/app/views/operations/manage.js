// What the lists that an administrator keeps have in common.
import { write } from "../../lib/api.js";
import { useRights } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { Dialog, ReasonDialog } from "../../ui/dialog.js";
import { Button, Check, Field, Table } from "../../ui/parts.js";
import { Empty, Show } from "../../ui/states.js";

/** @typedef {{title: string, class?: string, cell: (row: any) => unknown}} Column */
/** @typedef {{row?: any, taken: string[], onClose: () => void}} EditorProps `taken` has the ids of all rows. */

/** @param {string | string[] | undefined} patterns */
export const asLines = (patterns) => [patterns ?? []].flat().join("\n");

/** @param {string} text */
export const fromLines = (text) => text.split("\n").flatMap((line) => line.trim() || []);

/** @param {{of: string | string[]}} props */
export const Patterns = ({ of }) => [of].flat().map((it, index) => html`${index > 0 && ", "}<code>${it}</code>`);

/**
 * A form's values, and the props that tie a `Field` or a `Check` to one of them.
 * @template {Record<string, any>} Values
 * @param {Values} initial
 */
export function useForm(initial) {
  const [values, setValues] = useState(initial);
  const bind = (/** @type {keyof Values} */ name) => ({
    [typeof values[name] === "boolean" ? "checked" : "value"]: values[name],
    onValue: (/** @type {unknown} */ value) => setValues((old) => ({ ...old, [name]: value })),
  });
  return /** @type {const} */ ([values, bind]);
}

/** @param {{label: string, value: string, onValue: (value: string) => void}} props One pattern on each line. */
export const PatternsField = (props) =>
  html`<${Field} class="mono" rows=${props.value.split("\n").length} ...${props} />`;

/** @param {{label: string, options: [string, unknown][], value: string[], onValue: (value: string[]) => void}} props */
export const Choices = ({ label, options, value, onValue }) =>
  html`<fieldset class="choices">
    <legend class="field-label">${label}</legend>
    ${options.map(
      ([option, text]) => html`<${Check} label=${text} checked=${value.includes(option)}
        onValue=${(/** @type {boolean} */ on) => onValue(on ? [...value, option] : value.filter((it) => it !== option))} />`,
    )}
  </fieldset>`;

/**
 * A dialog that PUTs one entry. A PUT replaces, so a new entry may not take the id of another.
 * @param {EditorProps & {noun: string, path: string, body: object, onSaved?: (answer: any) => unknown,
 *   children: unknown}} props
 */
export function EntryDialog({ noun, path, row, taken, body, onSaved, onClose, children }) {
  const [typed, setId] = useState(row?.id ?? "");
  const id = typed.trim();
  const submit = async (/** @type {string} */ reason) => {
    const answer = await write("PUT", `${path}/${encodeURIComponent(id)}`, { ...body, reason });
    return onSaved?.(answer);
  };
  const denied = !row && taken.includes(id) ? `There is already a ${noun} of that name.` : "";
  return html`<${ReasonDialog} title=${row ? `Edit ${row.id}` : `New ${noun}`} confirm="Save" denied=${denied}
    onSubmit=${submit} onClose=${onClose}>
    ${!row && html`<${Field} label="Name" required value=${typed} onValue=${setId} />`}${children}
  <//>`;
}

/** @param {{title: string, secret: string, onClose: () => void}} props */
export function SecretDialog({ title, secret, onClose }) {
  const [isCopied, setCopied] = useState(false);
  // Only a secure origin has a clipboard.
  const copy = navigator.clipboard && (() => navigator.clipboard.writeText(secret).then(() => setCopied(true)));
  return html`<${Dialog} title=${title} onClose=${onClose}>
    <div class="dialog-body">
      <${Field} readonly class="mono" label="Secret" hint="Copy it now. It is never shown again." value=${secret}
        onFocus=${(/** @type {any} */ event) => event.target.select()} />
    </div>
    <div class="dialog-foot">
      ${copy && html`<${Button} icon=${isCopied ? "check" : "copy"} onClick=${copy}>${isCopied ? "Copied" : "Copy"}<//>`}
      <${Button} kind="primary" onClick=${onClose}>Done<//>
    </div>
  <//>`;
}

/**
 * A list with its buttons to add, edit and remove. Each row has an `id`.
 * @param {{title: string, noun: string, path: string, about: string, loaded: import("../../lib/data.js").Loaded<any>,
 *   rowsOf: (data: any) => any[], columns: Column[], Editor: unknown, isFixed?: boolean, remove?: string,
 *   effect: string}} props `effect` says what removing does. Entries that are `isFixed` cannot be edited.
 */
export function Managed({
  title,
  noun,
  path,
  about,
  loaded,
  rowsOf,
  columns,
  Editor,
  isFixed,
  remove = "Remove",
  effect,
}) {
  const [open, setOpen] = useState(/** @type {{row?: any, isRemoving?: boolean} | null} */ (null));
  const denied = useRights().denied("admin");
  const rows = loaded.data === undefined ? [] : rowsOf(loaded.data);
  const nameOf = (/** @type {any} */ row) => row.name ?? row.id;
  const buttons = (/** @type {any} */ row) =>
    !row.revoked &&
    html`${!isFixed && html`<${Button} kind="quiet" icon="sliders" label="Edit ${row.id}" denied=${denied} onClick=${() => setOpen({ row })} />`}
      <${Button} kind="quiet" icon="trash" label="${remove} ${nameOf(row)}" denied=${denied}
        onClick=${() => setOpen({ row, isRemoving: true })} />`;
  const actions = { title: html`<span class="unseen">Actions</span>`, class: "tight actions", cell: buttons };
  const list = () =>
    rows.length
      ? html`<${Table} label=${title} columns=${[...columns, actions]} rows=${rows} rowKey=${(/** @type {any} */ row) => row.id} />`
      : html`<${Empty} title="No ${title.toLowerCase()} yet" />`;
  const onClose = () => (setOpen(null), loaded.reload());
  const removal = (/** @type {string} */ reason) =>
    write("DELETE", `${path}/${encodeURIComponent(open?.row.id)}`, undefined, { reason });
  return html`<div class="section-head">
      <div class="grow"><h2>${title}</h2><p class="muted">${about}</p></div>
      <${Button} icon="plus" denied=${denied} onClick=${() => setOpen({})}>New ${noun}<//>
    </div>
    <${Show} of=${loaded}>${list}<//>
    ${
      open?.isRemoving
        ? html`<${ReasonDialog} danger title="${remove} ${nameOf(open.row)}" confirm=${remove} onSubmit=${removal} onClose=${onClose}>
            <p>${effect}</p>
          <//>`
        : open && html`<${Editor} row=${open.row} taken=${rows.map((row) => row.id)} onClose=${onClose} />`
    }`;
}
