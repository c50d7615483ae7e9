// The audit trail: a live timeline, one commit, or two moments compared.
import { download } from "../lib/api.js";
import { html } from "../lib/html.js";
import { here, href } from "../lib/router.js";
import { AddressField, refine } from "../ui/address-field.js";
import { Button, Field, NameTrail, Page, PromptTabs, Tabs } from "../ui/parts.js";
import { Empty, Show, toast } from "../ui/states.js";
import { Differences, Revision } from "./audit/moments.js";
import { Timeline, useCommitPage } from "./audit/timeline.js";

/** @typedef {Record<string, string>} Query */

const PAGE = 100;
const FAMILIES = {
  "": "Everything",
  label: "Releases",
  version: "Versions",
  proposal: "Proposals",
  prompt: "Names and descriptions",
  run: "Runs",
  file: "Files",
  token: "Tokens",
  policy: "Policies",
  provider: "Providers",
  model: "Models",
  setting: "Settings",
  webhook: "Webhooks",
  project: "Projects",
};

/** @param {string} time */
const localTime = (time) => new Date(time).toLocaleString("sv").replace(" ", "T");

/** @param {{query: Query, field: string, label: string}} props A time, or the revision that the address gives. */
function MomentFilter({ query, ...props }) {
  if (/^\d+$/.test(query[props.field])) return html`<${AddressField} ...${props} label="${props.label} revision" />`;
  return html`<${AddressField} ...${props} type="datetime-local" max="9999-12-31T23:59" toField=${localTime}
    toQuery=${(/** @type {string} */ typed) => new Date(typed).toISOString()} />`;
}

/** @param {{query: Query}} props */
function Events({ query }) {
  const { at, name, names, actor, type = "", since, until, after } = query;
  const filter = { name: name ?? names, actor, type, since, until };
  const page = useCommitPage({ ...filter, after }, PAGE);
  const isFiltered = names || actor || type || since || until;
  const save = (/** @type {string} */ format) => () =>
    download("audit", { ...filter, until: at ?? until, format }, `audit.${format}`).catch((it) => toast(it.message));
  const families = new Map(Object.entries(FAMILIES));
  const clear = isFiltered && html`<a class="button" href=${href("audit", { name })}>Clear the filters</a>`;
  const list = (/** @type {{commits: any[][], next?: string}} */ { commits, next }) => html`${
    commits.length
      ? html`<${Timeline} commits=${commits} />`
      : html`<${Empty} icon="clock" title=${next ? "Nothing matches so far" : "No events"} action=${clear}>
            ${isFiltered ? "None that this token may see passes these filters." : "Each change appears here as it is made."}
          <//>`
  }
    <div class="row">
      ${after && html`<a class="button" href=${here({ after: null })}>Newest</a>`}
      ${next && html`<a class="button" href=${here({ after: next })} onClick=${() => scrollTo(0, 0)}>Older</a>`}
      <span class="grow" />
      <${Button} kind="quiet" icon="down" onClick=${save("csv")}>Export CSV<//>
      <${Button} kind="quiet" icon="down" onClick=${save("jsonl")}>Export JSON lines<//>
    </div>`;
  return html`<div class="filters" role="search">
      ${!name && html`<${AddressField} field="names" label="Prompts" placeholder="support/**" />`}
      <${AddressField} field="actor" label="Actor" placeholder="Anyone" />
      <${Field} label="Kind" value=${type} options=${[...families.set(type, families.get(type) ?? type)]}
        onValue=${(/** @type {string} */ value) => refine({ type: value })} />
      <${MomentFilter} query=${query} field="since" label="Since" />
      ${!at && html`<${MomentFilter} query=${query} field="until" label="Until" />`}
    </div>
    <${Show} of=${page}>${list}<//>`;
}

/** @param {{query: Query}} props */
function Compare({ query }) {
  const { at, from, to, names, after } = query;
  const yesterday = here({ from: new Date(Date.now() - 86_400_000).toISOString() });
  return html`<div class="filters" role="search">
      <${MomentFilter} query=${query} field="from" label="From" />
      <${MomentFilter} query=${query} field="to" label="To" />
      <${AddressField} field="names" label="Prompts" placeholder="support/**" />
    </div>
    ${
      from
        ? html`<${Differences} from=${from} to=${to ?? at} name=${names} after=${after} />`
        : html`<${Empty} icon="clock" title="Choose a moment to start from"
            action=${html`<a class="button" href=${yesterday}>The last 24 hours</a>`}>
            You get every label, text and setting that differs between the two moments.
          <//>`
    }`;
}

/** @param {{query: Query}} props */
export default function Audit({ query }) {
  const { name, scope, revision, tab } = query;
  if (revision) return html`<${Revision} key=${revision} query=${query} />`;
  if (name) {
    return html`<${Page} title=${name} heading=${html`<${NameTrail} name=${name} />`}>
      <${PromptTabs} name=${name} scope=${scope} current="audit" /><${Events} query=${query} />
    <//>`;
  }
  const tabs = [
    { title: "Timeline", href: href("audit"), current: tab !== "compare" },
    { title: "Compare two moments", href: href("audit", { tab: "compare" }), current: tab === "compare" },
  ];
  return html`<${Page} title="Audit" lead="Every change, with who made it and why.">
    <${Tabs} label="Audit" tabs=${tabs} /><${tab === "compare" ? Compare : Events} query=${query} />
  <//>`;
}
