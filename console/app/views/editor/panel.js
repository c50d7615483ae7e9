// The editor's second column: the inputs, and the preview or the run that they are for.
import { post } from "../../lib/api.js";
import { useLoad } from "../../lib/data.js";
import { html } from "../../lib/html.js";
import { here } from "../../lib/router.js";
import { Tabs } from "../../ui/parts.js";
import { stringify } from "./exact.js";
import { InputsForm, requestOf } from "./inputs.js";
import { Preview } from "./preview.js";
import { RunPanel } from "./run.js";
import { readVersion } from "./work.js";

/** @typedef {import("./work.js").Target} Target */

/** @type {(target: Target, content: string) => string} */
export const asDraft = (target, content) => `${stringify(target).slice(1, -1)},"draft":${content}`;
/** @type {(target: Target, version: number) => string} */
export const asReference = (target, version) => `"ref":${stringify(`${target.name}@${version}`)}`;

/**
 * @param {{target: Target, query: Record<string, string>, editing: import("./work.js").Editing,
 *   checked: import("./preview.js").Checked, paused: string, denied: string, versions: [string, string][],
 *   inputs: import("./inputs.js").Inputs, onInputs: (changes: object) => void}} props
 */
export function Panel({ target, query, editing, checked, paused, denied, versions, inputs, onInputs }) {
  const { prompt, base, content, text, isDirty } = editing;
  const isRun = query.panel === "run";
  const against = prompt ? Number(query.against) || 0 : 0;

  // A run by reference is recorded under its version. No reference names a layer, or resolves before the first label.
  const resolves = !target.scope && Object.keys(prompt?.labels ?? {}).length > 0;
  const request = (/** @type {string} */ subject, variables = checked.variables) =>
    requestOf(subject, inputs, variables, { stream: true });
  const saved = async (/** @type {number} */ version) =>
    resolves ? asReference(target, version) : asDraft(target, stringify((await readVersion(target, version)).content));
  // The other version may take other variables.
  const describe = async () => (await post("previews", `{${await saved(against)}}`)).variables;
  /** @type {import("./inputs.js").Variable[]} */
  const theirs = useLoad(isRun && against ? describe : null, against, { live: false }).data ?? checked.variables;
  const variables = [
    ...checked.variables,
    ...theirs.filter(({ name }) => !checked.variables.some((it) => it.name === name)),
  ];
  const isUnsaved = isDirty || !base.version;
  const sides = [
    {
      title: isUnsaved ? "Unsaved" : `v${base.version}`,
      request: async () => request(isUnsaved ? asDraft(target, text) : await saved(base.version)),
    },
    ...(against ? [{ title: `v${against}`, request: async () => request(await saved(against), theirs) }] : []),
  ];

  const tabs = [
    { title: "Preview", href: here({ panel: null }), current: !isRun },
    { title: "Run", href: here({ panel: "run" }), current: isRun },
  ];
  const turns = content.messages?.flatMap((/** @type {any} */ message) => message.placeholder ?? []) ?? [];
  return html`<aside class="panel" aria-label="Preview and run">
    <${Tabs} label="Preview or run" tabs=${tabs} />
    <div class="panel-body" tabindex="0">
      <${InputsForm} inputs=${inputs} onChange=${onInputs} variables=${variables} turns=${turns} layers=${prompt?.layers ?? []} />
      ${!isRun && html`<${Preview} checked=${checked} paused=${paused} />`}
      <${RunPanel} isShown=${isRun} sides=${sides} stamp=${text + stringify(inputs)} against=${String(against || "")}
        versions=${versions} denied=${denied || paused} hasModel=${!!(content.model ?? checked.rendered?.model)} />
    </div>
  </aside>`;
}
