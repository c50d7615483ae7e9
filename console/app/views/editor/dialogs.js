// Saving a version, and changing what is said about a prompt.
import { get, post, write } from "../../lib/api.js";
import { useLoad } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { go, here } from "../../lib/router.js";
import { Changes } from "../../ui/changes.js";
import { ReasonDialog } from "../../ui/dialog.js";
import { Check, Field } from "../../ui/parts.js";
import { Show, toast } from "../../ui/states.js";
import { stringify } from "./exact.js";

/** @typedef {import("./work.js").Target} Target */

/**
 * @param {{target: Target, kind: string, editing: import("./work.js").Editing, onCollision: () => void,
 *   onClose: () => void}} props
 */
export function SaveDialog({ target, kind, editing, onCollision, onClose }) {
  const { prompt, base, content, knownLatest } = editing;
  const parent = (prompt && base.version) || undefined;
  const draft = { from: `${target.name}@${base.version}`, scope: target.scope, draft: content };
  const diff = useLoad(parent ? (signal) => post("diff", stringify(draft), signal) : null, base.version, {
    live: false,
  });

  /** @type {(reason: string, expected?: number) => Promise<any>} */
  const send = (reason, expected) => {
    const version = { ...target, kind, content, parent, expect_latest: expected, reason };
    return write("POST", "versions", stringify(version));
  };
  const save = async (/** @type {string} */ reason) => {
    const saved = await send(reason, knownLatest).catch(async (error) => {
      if (error.code !== "stale_version") throw error;
      // A withdrawn version counts as the newest, and leaves nothing to merge.
      return (await get("prompt", { ...target })).latest === knownLatest ? send(reason) : null;
    });
    if (!saved) {
      onCollision();
      return false;
    }
    editing.savedAs(saved.version);
    go(here({ version: saved.version, new: null }), { replace: true });
    toast(saved.created ? `Saved as v${saved.version}.` : `Version ${saved.version} has this content already.`);
  };
  return html`<${ReasonDialog} wide=${!!parent} title="Save ${target.name}" confirm="Save" onSubmit=${save} onClose=${onClose}>
    <p class="muted">This makes a draft. What consumers get does not change until it is promoted.</p>
    ${parent && html`<${Show} of=${diff}>${(/** @type {any} */ data) => html`<${Changes} changes=${data.changes} />`}<//>`}
  <//>`;
}

/** @param {{prompt: any, onClose: () => void}} props */
export function DetailsDialog({ prompt, onClose }) {
  const { name, description, default_label, archived } = prompt;
  const [before] = useState({ rename: name, description, tags: prompt.tags.join(", "), default_label, archived });
  const [now, setNow] = useState(/** @type {Record<string, any>} */ (before));
  const bind = (/** @type {string} */ key) => ({
    value: now[key],
    onValue: (/** @type {unknown} */ value) => setNow({ ...now, [key]: value }),
  });
  // Only what was touched is sent, so that a colleague's change of another field stays.
  const changed = Object.fromEntries(
    Object.entries(before).flatMap(([key, old]) => (now[key] === old ? [] : [[key, now[key]]])),
  );

  const save = async (/** @type {string} */ reason) => {
    const tags = changed.tags?.split(",").flatMap((/** @type {string} */ tag) => tag.trim() || []);
    const { proposal } = await write("PATCH", "prompt", { name, ...changed, tags, reason });
    toast(proposal ? `This waits for approval, as proposal ${proposal}.` : "Saved the details.");
    if (changed.rename && !proposal) go(here({ name: changed.rename.normalize() }), { replace: true });
  };
  const labels = [...new Set([default_label, ...Object.keys(prompt.labels)])];
  return html`<${ReasonDialog} title="Details" confirm="Save" danger=${changed.archived} onSubmit=${save} onClose=${onClose}
    denied=${Object.keys(changed).length ? "" : "Nothing is changed."}>
    <${Field} label="Name" required hint=${changed.rename && "Consumers that ask for the old name stop finding it at once."} ...${bind("rename")} />
    <${Field} label="Description" rows="2" ...${bind("description")} />
    <${Field} label="Tags" hint="With commas between them." ...${bind("tags")} />
    <${Field} label="Default label" hint="What a reference with no label gets." options=${labels} ...${bind("default_label")} />
    <${Check} label="Archived: it stops resolving, and keeps its history" checked=${now.archived} onValue=${bind("archived").onValue} />
  <//>`;
}
