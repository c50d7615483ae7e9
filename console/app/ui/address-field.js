import { html, useLayoutEffect, useState } from "../lib/html.js";
import { go, here, route } from "../lib/router.js";
import { Field } from "./parts.js";

/** @param {import("../lib/router.js").Query} changes Also goes back to a list's first page. */
export const refine = (changes) => go(here({ ...changes, after: null }), { replace: true });

/**
 * A field for one parameter of the address, which changes on Enter or on leaving the field.
 * @param {{field: string, label: string, toQuery?: (typed: string) => string, toField?: (value: string) => string,
 *   [attribute: string]: unknown}} props
 */
export function AddressField({ field, toQuery = (typed) => typed.trim(), toField = (value) => value, ...rest }) {
  const value = route.use().query[field] ?? "";
  const [typed, setTyped] = useState("");
  // Text that already means this value is left alone: someone may be halfway through a year.
  useLayoutEffect(() => void ((typed && toQuery(typed)) === value || setTyped(value && toField(value))), [value]);
  const apply = (/** @type {any} */ { target }) => refine({ [field]: target.value && toQuery(target.value) });
  return html`<${Field} value=${typed} onValue=${setTyped} onChange=${apply} ...${rest} />`;
}
