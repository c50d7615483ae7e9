import { useRead } from "../lib/data.js";
import { html, useState } from "../lib/html.js";
import { Button, Field } from "./parts.js";

/**
 * A field that finds a prompt by its name.
 * @param {{onPick: (name: string) => void}} props
 */
export function PromptPicker({ onPick }) {
  const [text, setText] = useState("");
  const { data } = useRead("search", { q: text, limit: 12 }, { live: false, keep: true });
  const names = data?.prompts.map((/** @type {any} */ it) => it.name) ?? [];
  const submit = (/** @type {Event} */ event) => (event.preventDefault(), onPick(text.trim()));
  return html`<form class="row" onSubmit=${submit}>
    <${Field} bare required label="Prompt" placeholder="A prompt's name" value=${text} onValue=${setText}
      suggestions=${names} />
    <${Button} type="submit">Open<//>
  </form>`;
}
