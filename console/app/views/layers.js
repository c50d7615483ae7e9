// Layers: what one project, agent and user get of a prompt, and the personal library.
import { about, useRead } from "../lib/data.js";
import { html, loadStyle, useLayoutEffect } from "../lib/html.js";
import { go, here, href } from "../lib/router.js";
import { AddressField, refine } from "../ui/address-field.js";
import { Field, NameTrail, Page, PromptTabs, Table, Tabs } from "../ui/parts.js";
import { PromptPicker } from "../ui/picker.js";
import { Empty, Notice } from "../ui/states.js";
import { Composed } from "./layers/composed.js";
import { Personal } from "./layers/personal.js";
import { idsOf, Level } from "./layers/scopes.js";
import { Byline, layerOf, serves, sharesOf } from "./releases/words.js";

await loadStyle(new URL("./layers.css", import.meta.url));

/** @typedef {Record<string, string>} Query */

const LISTED_LAYERS = 24;

/** @param {string} scope */
const audienceOf = (scope) => ({ project: null, agent: null, user: null, ...idsOf(scope), tool: null });

/** @param {{name: string, layers: {scope: string, labels: object}[]}} props */
function KnownLayers({ name, layers }) {
  const link = (/** @type {typeof layers[0]} */ { scope, labels }) => {
    const isLive = Object.keys(labels).length > 0;
    const { project, agent } = idsOf(scope);
    return html`<a class="plain-link" href=${isLive ? here(audienceOf(scope)) : href("releases", { name, scope })}>
      <${Level} scope=${scope}>${agent && ` of ${project}`}${!isLive && " (not live)"}<//>
    </a>`;
  };
  return html`<nav class="row" aria-label="Its layers">
    <small>Has layers for</small>${layers.slice(0, LISTED_LAYERS).map(link)}
    ${layers.length > LISTED_LAYERS && html`<small>and more</small>`}
  </nav>`;
}

/** @param {{query: Query}} props */
function OfPrompt({ query: { name, scope, project, agent, user, label, context = "chat" } }) {
  const { data: prompt, error } = useRead("prompt", { name }, { live: about(name) });
  const own = { name, scope: `user:${user}` };
  const isPersonal = useRead(error && user ? "prompt" : null, own).data?.personal;
  // The prompt's other tabs name a layer by its scope.
  useLayoutEffect(() => void (scope && refine({ scope: null, ...audienceOf(scope) })), [scope]);
  /** @type {{scope: string, labels: object}[]} */
  const layers = prompt?.layers ?? [];
  const ids = layers.map((it) => idsOf(it.scope));
  const known = (/** @type {"project" | "agent" | "user"} */ level, among = ids) =>
    [...new Set(among.map((it) => it[level]))].filter(Boolean);
  const [main, labels] = [prompt?.default_label, Object.keys(prompt?.labels ?? {})];
  const set = (/** @type {string} */ field) => (/** @type {string} */ value) => refine({ [field]: value });
  const releases = html`<a class="button" href=${href("releases", { name })}>Go to its releases</a>`;
  const audience = { project, agent: project && agent, user };
  const shown = label ?? (labels.includes(main) ? undefined : labels[0]);
  const shares = prompt ? sharesOf(prompt, shown ?? main) : [];
  let body = !scope && html`<${Composed} name=${name} label=${shown} context=${context} audience=${audience} />`;
  if (isPersonal) {
    const editor = html`<a class="button" href=${href("prompt", own)}>Open in the editor</a>`;
    body = html`<${Empty} icon="layers" title="This is ${user}'s own template" action=${editor}>It has no layers.<//>`;
  } else if (prompt && !labels.length) {
    body = html`<${Empty} icon="layers" title="Nothing is live" action=${releases}>Layers build on a version that has a label.<//>`;
  }
  return html`<${Page} title=${name} heading=${html`<${NameTrail} name=${name} />`}>
    <${PromptTabs} name=${name} scope=${isPersonal ? own.scope : undefined} current="layers" />
    <div class="audience" role="search" aria-label="Whom it is for">
      <${AddressField} field="project" label="Project" placeholder="Any" suggestions=${known("project")} />
      <${AddressField} field="agent" label="Agent" placeholder="Any"
        suggestions=${known(
          "agent",
          ids.filter((it) => it.project === project),
        )} />
      <${AddressField} field="user" label="User" placeholder="Anyone" suggestions=${known("user")} />
      <${Field} label="Context" value=${context} options=${["chat", "workflow"]} onValue=${set("context")} />
      ${labels.length > 1 && html`<${Field} label="Label" value=${shown ?? main} options=${labels} onValue=${set("label")} />`}
    </div>
    ${layers.length > 0 && html`<${KnownLayers} name=${name} layers=${layers} />`}
    ${shares.length > 1 && html`<${Notice}>This label is split, ${serves(null, shares)}. Below is its largest share.<//>`}
    ${agent && !project && html`<${Notice}>An agent belongs to a project. Name one to see its layers.<//>`}
    ${body}
  <//>`;
}

/** The layers among the latest label moves. */
function Recent() {
  const live = (/** @type {any} */ event) => event.label && layerOf(event.scope);
  /** @type {any[]} */
  const moves = useRead("events", { type: "label", reverse: true, limit: 300 }, { live }).data?.events ?? [];
  const isLatest = (/** @type {any} */ move) =>
    moves.find((it) => it.name === move.name && it.scope === move.scope) === move;
  const rows = moves.filter((it) => layerOf(it.scope) && isLatest(it) && it.version).slice(0, LISTED_LAYERS);
  /** @type {{title: string, class?: string, cell: (move: any) => unknown}[]} */
  const columns = [
    { title: "Prompt", cell: ({ name, scope }) => html`<a href=${href("layers", { name, scope })}>${name}</a>` },
    { title: "Layer", cell: (it) => html`<${Level} scope=${it.scope} />` },
    { title: "Reason", class: "extra", cell: (it) => it.reason },
    { title: "By", class: "extra", cell: (it) => html`<${Byline} ...${it} />` },
  ];
  return rows.length
    ? html`<h2>Changed lately</h2><${Table} label="Changed lately" columns=${columns} rows=${rows} />`
    : null;
}

/** @param {{query: Query}} props */
export default function Layers({ query }) {
  if (query.name) return html`<${OfPrompt} key=${query.name} query=${query} />`;
  const isPersonal = query.tab === "personal";
  const tabs = [
    { title: "Shared prompts", href: href("layers"), current: !isPersonal },
    { title: "Personal library", href: href("layers", { tab: "personal" }), current: isPersonal },
  ];
  const picker = html`<${PromptPicker} onPick=${(/** @type {string} */ name) => go(href("layers", { name }))} />`;
  const example = ["base", "server", "project:shop", "project:shop/agent:returns", "user:u17"];
  return html`<${Page} title="Layers" lead="One prompt, adjusted for a project, an agent or a user.">
    <${Tabs} label="Layers" tabs=${tabs} />
    ${
      isPersonal
        ? html`<${Personal} query=${query} />`
        : html`<${Empty} icon="layers" title="Choose a prompt" action=${picker}>
            You see what each level makes of it, and can override any part there. The narrowest level wins.
            <span class="legend">${example.map((scope) => html`<span><${Level} scope=${scope} /></span>`)}</span>
          <//>
          <${Recent} />`
    }
  <//>`;
}
