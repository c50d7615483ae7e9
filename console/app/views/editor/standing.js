// How what is on screen stands to what consumers are served.
import { about, useRead } from "../../lib/data.js";
import { html } from "../../lib/html.js";
import { go, here, href } from "../../lib/router.js";
import { Badge, Button, Field, Labels, Time } from "../../ui/parts.js";
import { Notice } from "../../ui/states.js";
import { liveVersion } from "./work.js";

/** @typedef {import("./work.js").Editing} Editing */

const LISTED = 30;

/**
 * The versions to offer, newest first, as options: the latest few, and those that are labelled or `shown`.
 * @param {import("./work.js").Target} target
 * @param {any} prompt
 * @param {number[]} shown
 */
export function useVersions(target, prompt, shown) {
  const query = { ...target, content: false, after: Math.max(0, (prompt?.latest ?? 0) - LISTED) };
  /** @type {any[]} */
  const recent =
    useRead(prompt ? "versions" : null, query, { live: about(target.name), keep: true }).data?.versions ?? [];
  const labelled = Object.entries(prompt?.labels ?? {});
  const numbers = new Set([...recent.map((it) => it.version), ...labelled.map(([, version]) => version), ...shown]);
  const option = (/** @type {number} */ number) => {
    const version = recent.find((it) => it.version === number);
    const labels = version?.labels ?? labelled.filter(([, held]) => held === number).map(([label]) => label);
    const note = labels.join(", ") || (version?.draft ? "draft" : "");
    return /** @type {[string, string]} */ ([String(number), `v${number}${note && ` · ${note}`}`]);
  };
  return {
    recent,
    options: [...numbers]
      .filter(Boolean)
      .sort((a, b) => b - a)
      .map(option),
  };
}

/** @param {{editing: Editing, options: [string, string][], scope?: string}} props */
export function VersionLine({ editing: { prompt, base, isDirty }, options, scope }) {
  const choose = (/** @type {string} */ version) =>
    go(here({ version: Number(version) === liveVersion(prompt) && !isDirty ? null : version }));
  return html`<div class="row">
    ${prompt && html`<${Field} bare label="Version" options=${options} value=${String(base.version)} onValue=${choose} />`}
    ${scope && html`<${Badge}>${scope}<//>`}
    ${(isDirty || !prompt) && html`<${Badge} tone="draft">unsaved<//>`}
    ${base.time && html`<small class="version-note grow" title=${base.reason}>${base.actor}, <${Time} value=${base.time} />${base.reason && `: ${base.reason}`}</small>`}
  </div>`;
}

/** @param {{prompt: any}} props */
export function Summary({ prompt }) {
  /** @type {string[]} */
  const users = [...new Set(prompt.used_by.map((/** @type {any} */ it) => it.name))];
  const links = users
    .slice(0, 3)
    .map((name, index) => [index > 0 && ", ", html`<a href=${href("prompt", { name })}>${name}</a>`]);
  return html`<div class="row summary">
    ${prompt.archived ? html`<${Badge}>archived<//>` : html`<${Labels} prompt=${prompt} />`}
    ${prompt.description && html`<span>${prompt.description}</span>`}
    ${users.length > 0 && html`<span>Used by ${links}${users.length > 3 && ` and ${users.length - 3} more`}.</span>`}
  </div>`;
}

/** @param {{editing: Editing, recent: any[], denied: string, onMerge: () => void}} props */
export function Standing({ editing: { prompt, base, aside, incoming, isDirty }, recent, denied, onMerge }) {
  if (!prompt && !base.version) return denied && html`<${Notice}>Read-only. ${denied}<//>`;
  if (!prompt) {
    return html`<${Notice} tone="draft">No prompt has this name any more. Saving your work would create one.<//>`;
  }
  const [live, label] = [liveVersion(prompt), prompt.default_label];
  const details = (/** @type {number} */ number) => recent.find((it) => it.version === number);
  const open = (/** @type {number} */ version, text = `Open v${version}`) =>
    html`<a class="button" href=${here({ version })}>${text}</a>`;
  const notices = [denied && html`<${Notice}>Read-only. ${denied}<//>`];

  if (incoming) {
    const what =
      incoming === live
        ? `${label} now serves v${incoming}`
        : `${details(incoming)?.actor ?? "Someone"} saved v${incoming}`;
    const action = html`<${Button} onClick=${onMerge}>Review and merge<//>`;
    notices.push(
      html`<${Notice} tone="draft" action=${action}>While you were editing, ${what}. Your work is safe.<//>`,
    );
  } else if (aside) {
    const action = open(aside.base.version, "Back to them");
    notices.push(
      html`<${Notice} tone="draft" action=${action}>You have unsaved changes to another version, so this one is read-only.<//>`,
    );
  } else if (prompt.archived) {
    notices.push(html`<${Notice}>This prompt is archived: nobody is served it. Restore it under Details.<//>`);
  } else if (!(details(base.version)?.labels.length ?? Object.values(prompt.labels).includes(base.version))) {
    const serves = live
      ? `${label} serves v${live}.`
      : `Consumers get nothing from ${label} until a version is promoted.`;
    notices.push(
      html`<${Notice} tone="draft" action=${live > 0 && !isDirty && open(live)}>v${base.version} is not live. ${serves}<//>`,
    );
  } else if (prompt.latest > base.version && details(prompt.latest)?.draft) {
    const { version, actor } = details(prompt.latest);
    notices.push(
      html`<${Notice} action=${open(version)}>There is a newer draft, v${version} by ${actor}, which is not live.<//>`,
    );
  }
  return notices;
}
