// A prompt's versions, and one of them with its diff or its blame.
import { about, useRead } from "../../lib/data.js";
import { html } from "../../lib/html.js";
import { go, here, href } from "../../lib/router.js";
import { Changes } from "../../ui/changes.js";
import { Badge, Button, Field, Table, Tabs, Time } from "../../ui/parts.js";
import { Empty, Show } from "../../ui/states.js";
import { Byline, sharesOf } from "./words.js";

const PAGE = 20;

/** @typedef {{prompt: any, scope?: string}} Line */

/** @param {{prompt: any, version: {version: number, draft: boolean, erased?: boolean, evaluation?: any}}} props */
function Marks({ prompt, version: { version, draft, erased, evaluation } }) {
  const held = Object.keys(prompt.labels).flatMap((label) =>
    sharesOf(prompt, label).flatMap((it) => (it.version === version ? [{ label, ...it }] : [])),
  );
  return html`${held.map(
    ({ label, percent }) => html`<${Badge} tone=${label === prompt.default_label ? "live" : "accent"}>
        ${label}${percent < 100 && ` ${percent}%`}
      <//>`,
  )}
    ${draft && html`<${Badge} tone="draft">draft<//>`} ${erased && html`<${Badge} tone="bad">erased<//>`}
    ${
      evaluation &&
      html`<${Badge} tone=${evaluation.verdict === "fail" ? "bad" : undefined} title=${evaluation.summary}>
        evaluation: ${evaluation.verdict}
      <//>`
    }`;
}

/** @param {Line & {chosen: number}} props Shows the page of versions that holds the chosen one. */
export function VersionList({ prompt, scope, chosen }) {
  const { name, latest } = prompt;
  const newest = latest - Math.max(0, Math.floor((latest - chosen) / PAGE)) * PAGE;
  const after = Math.max(0, newest - PAGE);
  const query = { name, scope, content: false, after, limit: PAGE };
  const versions = useRead("versions", query, { live: about(name), keep: true });
  const to = (/** @type {number} */ version) => here({ version, against: null });
  const entry = (/** @type {any} */ it) =>
    html`<a key=${it.version} class="version" href=${to(it.version)} aria-current=${it.version === chosen ? "true" : undefined}>
      <span class="row"><b>v${it.version}</b><${Marks} prompt=${prompt} version=${it} /></span>
      ${it.reason && html`<span class="one-line">${it.reason}</span>`}
      <small class="one-line">${it.actor} · <${Time} value=${it.time} /></small>
    </a>`;
  return html`<nav class="versions" aria-label="Versions">
    ${newest < latest && html`<a class="version" href=${to(newest + 1)}>Newer versions</a>`}
    <${Show} of=${versions}>
      ${(/** @type {{versions: any[]}} */ page) =>
        page.versions
          .filter((it) => it.version <= newest)
          .reverse()
          .map(entry)}
    <//>
    ${after > 0 && html`<a class="version" href=${to(after)}>Older versions</a>`}
  </nav>`;
}

/** @param {{content: Record<string, any>}} props A version with nothing before it, as if all of it were added. */
function Whole({ content: { system = [], ...fields } }) {
  /** @type {any[]} */
  const sections = typeof system === "string" ? [{ name: "system", content: system }] : system;
  const changes = [
    ...sections.map(({ name, content, ...flags }) => ({ section: name, field: "content", after: content ?? flags })),
    ...Object.entries(fields).map(([field, after]) => ({ field, after })),
  ];
  return html`<${Changes} changes=${changes.map((it) => ({ ...it, change: "added" }))} />`;
}

/** @param {Line & {version: any, against?: string}} props */
function Difference({ prompt, scope, version, against = String(version.parent ?? "") }) {
  const { name } = prompt;
  const query = { from: `${name}@${against}`, to: `${name}@${version.version}`, scope };
  const difference = useRead(against ? "diff" : null, query, { live: false });
  const choices = new Map(Object.entries(prompt.labels).map(([label, it]) => [String(it), `v${it}, now ${label}`]));
  choices.set(String(version.parent ?? ""), version.parent ? `v${version.parent}, its parent` : "nothing");
  for (let it = Math.min(prompt.latest, version.version + PAGE); it > Math.max(0, version.version - 5 * PAGE); it--) {
    if (!choices.has(String(it))) choices.set(String(it), `v${it}`);
  }
  choices.delete(String(version.version));
  if (!choices.has(against)) choices.set(against, `v${against}`);
  const choose = (/** @type {string} */ value) => go(here({ against: value }), { replace: true });
  return html`<div class="inline-field">
      <${Field} label="Compared with" options=${[...choices]} value=${against} onValue=${choose} />
    </div>
    ${
      against
        ? html`<${Show} of=${difference}>${(/** @type {any} */ it) => html`<${Changes} changes=${it.changes} />`}<//>`
        : html`<${Whole} content=${version.content} />`
    }`;
}

/** @param {Line & {version: any}} props */
function Blame({ prompt: { name }, scope, version }) {
  const blame = useRead("blame", { ref: `${name}@${version.version}`, scope }, { live: false });
  /** @type {{title: string, class?: string, cell: (part: any) => unknown}[]} */
  const columns = [
    { title: "Part", cell: (it) => (it.section ? html`<b>${it.section}</b>` : html`<code>${it.field}</code>`) },
    {
      title: "Changed in",
      class: "tight",
      cell: (it) => html`<a href=${here({ version: it.version, tab: null, against: null })}>v${it.version}</a>
        ${it.or_earlier && " or earlier"}`,
    },
    { title: "By", cell: (it) => it.actor },
    { title: "When", class: "tight extra", cell: (it) => html`<${Time} value=${it.time} />` },
    { title: "Reason", cell: (it) => it.reason },
  ];
  return html`<${Show} of=${blame}>
    ${(/** @type {any} */ { parts }) => html`<${Table} label="Blame" columns=${columns} rows=${parts} />`}
  <//>`;
}

/** @param {Line & {chosen: number, query: Record<string, string>, denied: string, onPromote: () => void}} props */
export function VersionDetails({ prompt, scope, chosen, query: { tab, against }, denied, onPromote }) {
  const { name } = prompt;
  const found = useRead("versions", { name, scope, version: chosen }, { live: about(name) });
  const tabs = [
    { title: "Changes", href: here({ tab: null }), current: tab !== "blame" },
    { title: "Blame", href: here({ tab: "blame" }), current: tab === "blame" },
  ];
  const details = (/** @type {any} */ { versions: [version] }) => {
    if (!version) return html`<${Empty} icon="search" title="There is no v${chosen} that this token may read" />`;
    const View = tab === "blame" ? Blame : Difference;
    return html`<div class="version-head">
        <div class="grow">
          <div class="row"><h2>Version ${chosen}</h2><${Marks} prompt=${prompt} version=${version} /></div>
          <p>${version.reason}</p>
          <${Byline} ...${version} />${version.git && html` <code class="muted">git ${version.git.slice(0, 10)}</code>`}
        </div>
        <div class="row">
          <a class="button" href=${href("prompt", { name, scope, version: chosen })}>Open in the editor</a>
          <${Button} kind="primary" denied=${denied} onClick=${onPromote}>Promote<//>
        </div>
      </div>
      ${
        version.erased
          ? html`<${Empty} title="Its text was erased" />`
          : html`<${Tabs} label="This version" tabs=${tabs} />
              <${View} prompt=${prompt} scope=${scope} version=${version} against=${against} />`
      }`;
  };
  return html`<section class="stack" aria-label="Version ${chosen}"><${Show} of=${found}>${details}<//></section>`;
}
