// Overriding one part at one level, and taking that back.
import { write } from "../../lib/api.js";
import { useRights } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { go, href } from "../../lib/router.js";
import { ReasonDialog } from "../../ui/dialog.js";
import { Check, Field } from "../../ui/parts.js";
import { Notice, toast } from "../../ui/states.js";
import { chainOf, levelOf, titleOf } from "./scopes.js";

/**
 * @typedef {{prompt: string, scope: string, version: number, label?: string}} Origin
 * @typedef {{prompt: string, kind: "section" | "setting" | "tool" | "parameter", name: string, value: any,
 *   open: string[], left_out?: string, winner: Origin | null, overrode: Origin[], ignored: Origin[],
 *   tool?: string}} Part `tool` is that of a tool or a parameter.
 * @typedef {{text: string, rename: string, enabled: boolean}} Form
 * @typedef {{part: Part, label?: string, onClose: () => void}} Props `label` is the one that the prompt is read at.
 */

/** @param {Part} part */
const originsOf = ({ winner, overrode }) => (winner ? [winner, ...overrode] : []);

/**
 * @param {Part} part
 * @param {string | null} text
 */
const guidance = ({ name, tool = "" }, text) => ({
  set_tool: { name: tool, guidance: { [name.slice(tool.length + 1)]: text } },
});

/**
 * @param {{name: string, scope: string, label?: string, reason: string}} target
 * @param {Origin | undefined} seen The layer's version that was on screen.
 * @param {object} edit
 */
async function send(target, seen, edit) {
  const expect = seen && seen.label === target.label ? seen.version : undefined;
  const { proposal, live, version, label } = await write("POST", "edits", { ...target, expect, edits: [edit] });
  if (proposal) go(href("releases", { proposal }));
  else if (live) toast(`Live as \`${label}\`, in v${version} of this layer.`);
  else toast(`Saved as draft v${version} of this layer. It is not live until someone promotes it.`);
}

/**
 * Only what was changed, so that the rest goes on following the wider levels.
 * @param {Part} part
 * @param {Form} form
 * @param {Form} before
 */
function editOf(part, { text, rename, enabled }, before) {
  const { kind, name, value } = part;
  const isOtherwiseSame = enabled === before.enabled && rename === before.rename;
  const newText = text !== before.text || isOtherwiseSame ? text : undefined;
  const flag = enabled && before.enabled ? undefined : enabled;
  if (kind === "section") return { set: { name, content: newText, enabled: flag } };
  if (kind === "parameter") return guidance(part, text);
  if (kind === "setting") return { set_setting: { name, value: typeof value === "string" ? text : parse(text) } };
  return {
    set_tool: { name, description: newText, enabled: flag, rename: rename === before.rename ? undefined : rename },
  };
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("The value is not JSON. Put text in double quotes.");
  }
}

/** @param {Props & {audience: import("./scopes.js").Audience}} props */
export function OverrideDialog({ part, label, audience, onClose }) {
  const { prompt: name, kind, value, open, winner } = part;
  const chain = chainOf(audience, part.tool);
  const scopes = chain.filter((it) => open.includes(levelOf(it)));
  const [scope, setScope] = useState(scopes.findLast((it) => levelOf(it) !== "tool") ?? scopes[0]);
  const isJson = kind === "setting" && typeof value !== "string";
  const before = {
    text: (isJson ? JSON.stringify(value, null, 2) : kind === "tool" ? value?.description : value) ?? "",
    rename: kind === "tool" ? (value?.name ?? part.name) : "",
    enabled: part.left_out !== "disabled",
  };
  const [form, setForm] = useState(before);
  const set = (/** @type {string} */ field) => (/** @type {unknown} */ it) => setForm({ ...form, [field]: it });
  const { rights, denied } = useRights({ name, scope, label });
  const seen = originsOf(part).find((it) => it.prompt === name && it.scope === scope);
  const refusal =
    denied("prompt:create") && denied("prompt:update") && (rights ? `This token may not edit ${scope}.` : "…");
  const submit = (/** @type {string} */ reason) =>
    send({ name, scope, label, reason }, seen, editOf(part, form, before));
  const titles = { section: "Text", setting: isJson ? "Value, as JSON" : "Value" };
  return html`<${ReasonDialog} wide title="Override ${part.name}" confirm="Override" denied=${refusal}
    onSubmit=${submit} onClose=${onClose}>
    <div class="columns">
      <${Field} label="For" value=${scope} onValue=${setScope} options=${scopes.map((it) => [it, titleOf(it)])}
        hint="It applies there to ${name}, and to whatever includes or extends it." />
      ${kind === "tool" && html`<${Field} label="Name that the model sees" required value=${form.rename} onValue=${set("rename")} />`}
    </div>
    ${
      winner &&
      chain.indexOf(winner.scope) > chain.indexOf(scope) &&
      html`<${Notice}>${titleOf(winner.scope)} is narrower, and still wins here.<//>`
    }
    ${
      !refusal &&
      rights?.may_set_label === false &&
      html`<${Notice} tone="draft">This token may not promote there, so this is saved as a draft.<//>`
    }
    <${Field} autofocus class="mono" label=${titles[/** @type {"section"} */ (kind)] ?? "Description"}
      rows=${kind === "section" ? 12 : 3} value=${form.text} onValue=${set("text")} />
    ${["section", "tool"].includes(kind) && html`<${Check} label="Enabled" checked=${form.enabled} onValue=${set("enabled")} />`}
  <//>`;
}

/** @param {Props & {origin: Origin}} props */
export function ResetDialog({ part, label, origin, onClose }) {
  const { prompt: name, scope } = origin;
  const target = { name, scope, label: name === part.prompt ? label : origin.label };
  const edits = {
    section: { remove: part.name },
    setting: { remove_setting: part.name },
    tool: { remove_tool: part.name },
    parameter: guidance(part, null),
  };
  const next = originsOf(part).find((it) => it !== origin);
  return html`<${ReasonDialog} title="Reset ${part.name}" confirm="Reset" denied=${useRights(target).denied("prompt:update")}
    onSubmit=${(/** @type {string} */ reason) => send({ ...target, reason }, origin, edits[part.kind])} onClose=${onClose}>
    <p>
      This removes the override that <b>${titleOf(scope)}</b> has in ${name}.
      ${next && html` What <b>${titleOf(next.scope)}</b> says then applies.`} The layer's history keeps it.
    </p>
  <//>`;
}
