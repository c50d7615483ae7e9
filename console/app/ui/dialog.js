import { html, useId, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { Button, Field } from "./parts.js";
import { Failure } from "./states.js";

/** @typedef {import("../lib/html.js").Children} Children */

/** A dialog that takes the place of another gives the focus back to what opened that one. */
let lastOpener = /** @type {HTMLElement | null} */ (null);

/**
 * A modal dialog, open for as long as it is rendered.
 * @param {{title: string, wide?: boolean, onClose: () => void, children: Children}} props
 */
export function Dialog({ title, wide, onClose, children }) {
  const [id, element] = [useId(), useRef(/** @type {HTMLDialogElement | null} */ (null))];
  useLayoutEffect(() => {
    const [dialog, focused] = [element.current, /** @type {HTMLElement | null} */ (document.activeElement)];
    const opener = (lastOpener = focused === document.body ? lastOpener : focused);
    dialog?.showModal();
    const first = dialog?.querySelector("[autofocus]") ?? dialog?.querySelector("input, select");
    /** @type {HTMLElement | null | undefined} */ (first)?.focus();
    return () => void setTimeout(() => document.activeElement === document.body && opener?.focus());
  }, []);
  return html`<dialog ref=${element} class=${wide ? "wide" : ""} aria-labelledby=${id} onClose=${onClose}>
    <div class="dialog-head">
      <h2 id=${id}>${title}</h2>
      <${Button} kind="quiet" icon="close" label="Close" onClick=${onClose} />
    </div>
    ${children}
  </dialog>`;
}

/**
 * A dialog with a form. It closes when `onSubmit` succeeds, unless that gives false, and else shows the failure.
 * @typedef {{title: string, confirm: string, danger?: boolean, wide?: boolean, denied?: string,
 *   onClose: () => void, children?: Children}} FormProps
 * @param {FormProps & {onSubmit: () => unknown}} props
 */
export function FormDialog({ title, confirm, danger, wide, denied, onSubmit, onClose, children }) {
  const [state, setState] = useState(/** @type {{busy?: boolean, error?: unknown}} */ ({}));
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (state.busy || denied) return;
    setState({ busy: true });
    try {
      if ((await onSubmit()) !== false) onClose();
      setState({});
    } catch (error) {
      setState({ error });
    }
  };
  return html`<${Dialog} title=${title} wide=${wide} onClose=${onClose}>
    <form onSubmit=${submit}>
      <div class="dialog-body">${children}</div>
      <div class="dialog-foot">
        <${Failure} error=${state.error} />
        <span class="muted grow">${denied}</span>
        <${Button} onClick=${onClose}>Cancel<//>
        <${Button} type="submit" kind=${danger ? "danger" : "primary"} denied=${denied} aria-busy=${!!state.busy}>
          ${confirm}
        <//>
      </div>
    </form>
  <//>`;
}

/**
 * A `FormDialog` that ends by asking why. Every change in the console goes through one.
 * @param {FormProps & {onSubmit: (reason: string) => unknown}} props
 */
export function ReasonDialog({ onSubmit, children, ...rest }) {
  const [reason, setReason] = useState("");
  return html`<${FormDialog} ...${rest} onSubmit=${() => onSubmit(reason.trim())}>
    ${children}
    <${Field} label="Reason" hint="Kept in the log, with your name." required value=${reason} onValue=${setReason} />
  <//>`;
}
