// The library: every prompt, by folder, tag and search, with what each serves.
import { get } from "../lib/api.js";
import { useRead, useRights } from "../lib/data.js";
import { count, html, loadStyle, useEffect, useRef, useState } from "../lib/html.js";
import { go, here, href } from "../lib/router.js";
import { VIEWS } from "../routes.js";
import { FormDialog } from "../ui/dialog.js";
import { Icon } from "../ui/icons.js";
import { Badge, Button, Field, Labels, Page } from "../ui/parts.js";
import { Empty, Notice, Show } from "../ui/states.js";
import { unsaved } from "./editor/unsaved.js";

await loadStyle(new URL("./library.css", import.meta.url));

const PAGE = 50;
/** Folders or tags shown before "more". */
const FEW = 12;

/** @typedef {Record<string, string>} Query */

/**
 * @param {{text: string, q: string}} props Marks the words of the search.
 */
function Marked({ text, q }) {
  const words = q.match(/\S+/g)?.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  if (!words) return text;
  return text
    .split(new RegExp(`(${words.join("|")})`, "i"))
    .map((part, i) => (i % 2 ? html`<mark>${part}</mark>` : part));
}

/** @param {{prompt: any, q: string}} props */
function Entry({ prompt, q }) {
  const { name, excerpt, description, latest } = prompt;
  const cut = name.lastIndexOf("/") + 1;
  // The editor opens the live version by itself, and then follows it.
  const version = excerpt?.version === prompt.labels[prompt.default_label] ? null : excerpt?.version;
  const isServed = Object.keys(prompt.labels).length > 0;
  return html`<li class="entry">
    <div class="entry-text">
      <div class="row">
        <a class="entry-name" href=${href("prompt", { name, version })}>
          <span><${Marked} text=${name.slice(0, cut)} q=${q} /></span><${Marked} text=${name.slice(cut)} q=${q} />
        </a>
        ${prompt.kind === "decision" && html`<${Badge}>decision<//>`}
        ${prompt.tags.map((/** @type {string} */ tag) => html`<small>#<${Marked} text=${tag} q=${q} /></small>`)}
      </div>
      ${description && html`<p class="entry-line"><${Marked} text=${description} q=${q} /></p>`}
      ${
        excerpt &&
        html`<p class="entry-line excerpt">
          <small>v${excerpt.version} · ${excerpt.section ?? excerpt.field}:${excerpt.line}</small>
          <${Marked} text=${excerpt.text} q=${q} />
        </p>`
      }
    </div>
    <div class="row entry-labels">
      ${prompt.draft && html`<${Badge} tone="draft">draft <b>v${latest}</b> not live<//>`}
      ${prompt.archived ? html`<${Badge}>archived<//>` : html`<${Labels} prompt=${prompt} />`}
      ${!isServed && !prompt.draft && !prompt.archived && html`<${Badge}>no label<//>`}
    </div>
  </li>`;
}

/** @param {{title: string, items: {text: string, href: string, count?: number, current?: boolean, icon?: string}[]}} props */
function Facet({ title, items }) {
  const [showsAll, setShowsAll] = useState(false);
  if (!items.length) return null;
  return html`<div class="facet" role="group" aria-label=${title}>
    <h2>${title}</h2>
    ${items.slice(0, showsAll ? undefined : FEW).map(
      (item) => html`<a href=${item.href} aria-current=${item.current ? "true" : undefined} title=${item.text}>
        ${item.icon && html`<${Icon} name=${item.icon} />`}<span>${item.text}</span>
        <small>${item.count?.toLocaleString("en")}</small>
      </a>`,
    )}
    ${
      !showsAll &&
      items.length > FEW &&
      html`<${Button} kind="quiet" onClick=${() => setShowsAll(true)}>${items.length - FEW} more<//>`
    }
  </div>`;
}

/** @param {{query: Query, found: any}} props */
function Facets({ query: { folder = "", tag, show }, found }) {
  const to = (/** @type {import("../lib/router.js").Query} */ changes) => here({ ...changes, after: null });
  const shows = [
    { text: "All", href: to({ show: null }), current: !show, count: show ? undefined : found?.total },
    {
      text: "Drafts not live",
      href: to({ show: "drafts" }),
      current: show === "drafts",
      count: show === "archived" ? undefined : found?.drafts,
    },
    { text: "Archived", href: to({ show: "archived" }), current: show === "archived" },
  ];
  const parent = folder.replace(/[^/]*\/?$/, "");
  const up = folder ? [{ text: parent || "All folders", icon: "up", href: to({ folder: parent }) }] : [];
  /** @type {Record<string, {name: string, count: number}[]>} */
  const { folders = [], tags = [] } = found ?? {};
  const below = folders
    .filter(({ name }) => name.startsWith(folder) && name !== folder)
    .map(({ name, count }) => ({
      text: name.slice(folder.length, -1),
      icon: "folder",
      count,
      href: to({ folder: name }),
    }));
  const tagged = (tag && !tags.length ? [{ name: tag, count: 0 }] : tags)
    .map(({ name, count }) => ({
      text: `#${name}`,
      count,
      current: name === tag,
      href: to({ tag: name === tag ? null : name }),
    }))
    .sort((a, b) => Number(b.current) - Number(a.current) || b.count - a.count);
  return html`<nav class="facets" aria-label="Filters">
    <${Facet} title="Show" items=${shows} />
    <${Facet} title="Folders" items=${[...up, ...below]} />
    <${Facet} title="Tags" items=${tagged} />
  </nav>`;
}

/** @param {{folder: string, onClose: () => void}} props */
function NewPrompt({ folder, onClose }) {
  const [name, setName] = useState(folder);
  const [kind, setKind] = useState("generative");
  const start = async () => {
    // The daemon judges the name, so that nobody writes a prompt that cannot be saved.
    const { permissions } = await get("rights", { name });
    if (!permissions.includes("prompt:create")) throw new Error(`This token lacks prompt:create on ${name}.`);
    const taken = await get("prompt", { name }).catch(() => null);
    if (taken) throw new Error(`There is already ${taken.archived ? "an archived" : "a"} prompt named ${name}.`);
    go(href("prompt", { name: name.normalize(), new: kind }));
  };
  const kinds = [
    ["generative", "Generative: a system prompt and messages"],
    ["decision", "Decision: a state and typed questions"],
  ];
  return html`<${FormDialog} title="New prompt" confirm="Start writing" onSubmit=${start} onClose=${onClose}>
    <${Field} label="Name" hint="Slashes make folders, as in support/reply." required value=${name} onValue=${setName} />
    <${Field} label="Kind" hint="It cannot change later." options=${kinds} value=${kind} onValue=${setKind} />
  <//>`;
}

/** @param {{query: Query, found: any, create: import("../lib/html.js").Children}} props */
function Results({ query: { q = "", folder, tag, show, after }, found, create }) {
  if (!found.total && (q || folder || tag || show)) {
    const action = html`<a class="button" href=${href("")}>Show all prompts</a>`;
    return html`<${Empty} icon="search" title="No prompt matches" action=${action}>
      ${q && "Search looks in names, descriptions and tags, and in the text of labelled and newest versions."}
    <//>`;
  }
  if (!found.total) {
    return html`<${Empty} icon="library" title="No prompts here yet" action=${create}>
      Write one here, or load a folder of prompt files with <code>promptd push</code>.
    <//>`;
  }
  const top = () => scrollTo(0, 0);
  // Whoever points at a prompt is about to need the editor. It reports its own failure to load.
  const prepare = () =>
    VIEWS.get("prompt")
      ?.load()
      .catch(() => {});
  return html`<ul class="entries" aria-label="Prompts" onPointerEnter=${prepare} onFocusIn=${prepare}>
      ${found.prompts.map((/** @type {any} */ it) => html`<${Entry} key=${it.name} prompt=${it} q=${q} />`)}
    </ul>
    <div class="row">
      ${after && html`<a class="button" href=${here({ after: null })} onClick=${top}>First page</a>`}
      ${found.next && html`<a class="button" href=${here({ after: found.next })} onClick=${top}>Next page</a>`}
    </div>`;
}

let isWarm = false;

/** The daemon's first search reads every text from disk. This does that before the user has one to make. */
function warmUp() {
  if (!isWarm) get("search", { q: "\uffff", limit: 1 }).catch(() => {});
  isWarm = true;
}

/** Work that was never saved is nowhere else to be found. */
function UnsavedWork() {
  const links = unsaved
    .list()
    .map((target, index) => [index > 0 && ", ", html`<a href=${href("prompt", target)}>${target.name}</a>`]);
  return links.length > 0 && html`<${Notice} tone="draft">Unsaved in this browser: ${links}<//>`;
}

/** @param {{query: Query}} props */
export default function Library({ query }) {
  const { q = "", folder = "", tag, show, after } = query;
  const filter = { q, prefix: folder, tag, drafts: show === "drafts", archived: show === "archived", after };
  const found = useRead(
    "search",
    { ...filter, limit: PAGE },
    { keep: true, live: (event) => event.name && !event.run },
  );
  useEffect(() => void (found.data && warmUp()), [!found.data]);
  const [creating, setCreating] = useState(false);
  const box = useRef(/** @type {HTMLInputElement | null} */ (null));
  useEffect(() => {
    const onKey = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "/" || document.activeElement?.matches("input, select")) return;
      event.preventDefault();
      box.current?.select();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  const denied = useRights().denied("prompt:create");
  const create = html`<${Button} kind="primary" icon="plus" denied=${denied} onClick=${() => setCreating(true)}>
    New prompt
  <//>`;
  const search = (/** @type {any} */ event) => go(here({ q: event.target.value, after: null }), { replace: true });
  return html`<${Page} title="Library" heading=${folder || undefined} actions=${create}>
    <div class="library">
      <div class="search" role="search">
        <${Icon} name="search" />
        <input ref=${box} type="search" aria-label="Search names and text" aria-keyshortcuts="/"
          placeholder="Search names and text" value=${q} onInput=${search} />
        <small role="status">${found.data && count(found.data.total, "prompt")}</small>
      </div>
      <${Facets} query=${query} found=${found.data} />
      <div class="stack" aria-busy=${found.loading}>
        ${!query.at && html`<${UnsavedWork} />`}
        <${Show} of=${found}>
          ${(/** @type {any} */ data) => html`<${Results} query=${query} found=${data} create=${create} />`}
        <//>
      </div>
    </div>
    ${creating && html`<${NewPrompt} folder=${folder} onClose=${() => setCreating(false)} />`}
  <//>`;
}
