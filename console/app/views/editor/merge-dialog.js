import { all, get } from "../../lib/api.js";
import { useLoad } from "../../lib/data.js";
import { html, useMemo, useState } from "../../lib/html.js";
import { go, here, route } from "../../lib/router.js";
import { Changes } from "../../ui/changes.js";
import { FormDialog } from "../../ui/dialog.js";
import { Button, Time } from "../../ui/parts.js";
import { Notice, Show, toast } from "../../ui/states.js";
import { stringify } from "./exact.js";
import { merge } from "./merge.js";
import { readVersion } from "./work.js";

/** @typedef {import("./work.js").Version} Version */
/** @typedef {import("./work.js").Target} Target */

/**
 * The incoming version, what both sides started from, and what the other side changed since.
 * @param {Target} target
 * @param {Version} base
 * @param {number} incoming
 */
async function readSides(target, base, incoming) {
  const theirs = await readVersion(target, incoming);
  const versions = await all("versions", "versions", { ...target, content: false });
  const parents = new Map(versions.map((it) => [it.version, it.parent ?? 0]));
  let [a, b] = [base.version, incoming];
  while (a !== b) [a, b] = [Math.min(a, b), parents.get(Math.max(a, b)) ?? 0];
  // After a rollback their version is the ancestor, and their change is what it takes back.
  const start = a === base.version || a === incoming || a === 0 ? base : await readVersion(target, a);
  const [from, to] = [start.version, incoming].map((version) => `${target.name}@${version}`);
  const changes = start.version ? (await get("diff", { from, to, scope: target.scope })).changes : null;
  return { theirs, start, changes };
}

/** @param {{conflict: import("./merge.js").Conflict, index: number, choice?: string, onChoice: (choice: any) => void}} props */
function Choice({ conflict, index, choice, onChoice }) {
  const side = (/** @type {"mine" | "theirs" | "both"} */ key, /** @type {string} */ title) => {
    const value = key === "both" ? null : (conflict[key] ?? "");
    return html`<label class="side-choice ${key}">
      <span class="check">
        <input type="radio" name="conflict-${index}" required checked=${choice === key} onChange=${() => onChoice(key)} />
        <b>${title}</b>
      </span>
      ${value === "" ? html`<i class="muted">Removed</i>` : value !== null && html`<pre>${typeof value === "string" ? value : stringify(value, 2)}</pre>`}
    </label>`;
  };
  return html`<fieldset class="conflict">
    <legend>Both changed <b>${conflict.place}</b></legend>
    <div>${side("theirs", "Theirs")}${side("mine", "Mine")}${conflict.lines && side("both", "Both, theirs first")}</div>
  </fieldset>`;
}

/** @param {{target: Target, editing: import("./work.js").Editing, onClose: () => void}} props */
export function MergeDialog({ target, editing, onClose }) {
  // What is being reviewed stays put, even if a third save arrives.
  const [incoming] = useState(editing.incoming);
  const sides = useLoad(() => readSides(target, editing.base, incoming), incoming, { live: false });
  const [choices, setChoices] = useState(/** @type {Record<number, "mine" | "theirs" | "both">} */ ({}));
  const { conflicts, merged } = useMemo(() => {
    /** @type {import("./merge.js").Conflict[]} */
    const conflicts = [];
    const { start, theirs } = sides.data ?? {};
    /** @type {import("./merge.js").Choose} */
    const choose = (conflict) => choices[conflicts.push(conflict) - 1] ?? "mine";
    return { conflicts, merged: start && theirs && merge(start.content, editing.content, theirs.content, choose) };
  }, [sides.data, choices]);

  const apply = () => {
    if (!sides.data) return false;
    editing.settle(sides.data.theirs, merged);
    if (route.value.query.version) go(here({ version: incoming }), { replace: true });
    toast(`Merged with v${incoming}. Nothing is saved yet.`);
  };
  const body = (/** @type {{theirs: Version, changes: any}} */ { theirs, changes }) => {
    const keepApart = () => (editing.settle(theirs), onClose());
    return html`<p>
        <b>${theirs.actor}</b> saved v${incoming} <${Time} value=${theirs.time} />${theirs.reason ? `: ${theirs.reason}` : "."}
      </p>
      ${theirs.draft && html`<${Notice} tone="draft">It is a draft. Promoting the merge would make its changes live too.<//>`}
      ${conflicts.map(
        (conflict, index) => html`<${Choice} conflict=${conflict} index=${index} choice=${choices[index]}
          onChoice=${(/** @type {any} */ choice) => setChoices({ ...choices, [index]: choice })} />`,
      )}
      ${!conflicts.length && html`<${Notice}>Nothing clashes: the merge keeps their changes and yours.<//>`}
      ${changes && html`<h3>What they changed</h3><${Changes} changes=${changes} />`}
      <div class="row">
        <${Button} onClick=${keepApart}>Keep my work apart<//>
        <small>Yours then becomes a version beside theirs, without their changes.</small>
      </div>`;
  };
  return html`<${FormDialog} wide title="Merge with v${incoming}" confirm="Merge" onSubmit=${apply} onClose=${onClose}>
    <${Show} of=${sides}>${body}<//>
  <//>`;
}
