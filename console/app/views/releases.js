// Releases: the inbox and the latest moves, one proposal, or one prompt's labels and history.
import { about, useRead, useRights } from "../lib/data.js";
import { html, useState } from "../lib/html.js";
import { go, href } from "../lib/router.js";
import { Badge, NameTrail, Page, PromptTabs } from "../ui/parts.js";
import { PromptPicker } from "../ui/picker.js";
import { Empty, Show } from "../ui/states.js";
import { Timeline, useCommitPage } from "./audit/timeline.js";
import { VersionDetails, VersionList } from "./releases/history.js";
import { LabelCards } from "./releases/labels.js";
import { PromoteDialog } from "./releases/promote.js";
import { Inbox, Proposal, usePending } from "./releases/proposals.js";
import { layerOf } from "./releases/words.js";

function Overview() {
  const [pending, moves] = [usePending(), useCommitPage({ type: "label" }, 15)];
  const picker = html`<${PromptPicker} onPick=${(/** @type {string} */ name) => go(href("releases", { name }))} />`;
  const inbox = (/** @type {any[]} */ proposals) =>
    proposals.length
      ? html`<${Inbox} proposals=${proposals} />`
      : html`<${Empty} title="Nothing waits for a review">
          A change to a label that a <a href=${href("operations", { tab: "policies" })}>policy</a> guards appears here.
        <//>`;
  const latest = (/** @type {{commits: any[]}} */ { commits }) =>
    commits.length
      ? html`<${Timeline} commits=${commits} />`
      : html`<${Empty} icon="releases" title="Nothing was released lately">Open a prompt, and promote a version.<//>`;
  return html`<${Page} title="Releases" lead="What waits to go live, and what went live last." actions=${picker}>
    <div class="section-head">
      <h2>Waiting for a review</h2>
      <a href=${href("audit", { type: "proposal" })}>All proposals</a>
    </div>
    <${Show} of=${pending}>${inbox}<//>
    <div class="section-head">
      <h2>Latest releases</h2>
      <a href=${href("audit", { type: "label" })}>All releases</a>
    </div>
    <${Show} of=${moves}>${latest}<//>
  <//>`;
}

/** @param {{query: Record<string, string>}} props */
function OfPrompt({ query }) {
  const [name, scope] = [query.name, layerOf(query.scope)];
  const found = useRead("prompt", { name, scope }, { live: about(name) });
  /** @type {any[]} */
  const events = useRead("events", { name, type: "label", reverse: true }, { live: about(name) }).data?.events ?? [];
  const isOwn = (/** @type {any} */ it) => layerOf(it.scope) === scope;
  const waiting = usePending().data?.filter((it) => it.steps.some((/** @type {any} */ step) => step.name === name));
  const rights = useRights({ name, scope });
  // An editor can propose where a policy asks for approval. The dry run in the dialog has the last word.
  const denied = rights.denied("prompt:update") && rights.denied("agent:write") && rights.denied("prompt:promote");
  const [dialog, setDialog] = useState(/** @type {{Dialog: unknown, props: object} | null} */ (null));

  const page = (/** @type {any} */ prompt) => {
    const chosen = Number(query.version) || prompt.latest;
    const open = (/** @type {unknown} */ Dialog, props = {}) =>
      setDialog({ Dialog, props: { version: chosen, ...props } });
    return html`${!!waiting?.length && html`<${Inbox} proposals=${waiting} />`}
      <${LabelCards} prompt=${prompt} scope=${scope} moves=${events.filter(isOwn)} denied=${denied} open=${open} />
      ${
        chosen &&
        html`<div class="history">
          <${VersionList} prompt=${prompt} scope=${scope} chosen=${chosen} />
          <${VersionDetails} prompt=${prompt} scope=${scope} chosen=${chosen} query=${query} denied=${denied}
            onPromote=${() => open(PromoteDialog)} />
        </div>`
      }`;
  };
  const lead = scope && html`At <${Badge} tone="accent">${scope}<//>`;
  return html`<${Page} title=${name} heading=${html`<${NameTrail} name=${name} />`} lead=${lead}>
    <${PromptTabs} name=${name} scope=${scope} current="releases" />
    <${Show} of=${found}>${page}<//>
    ${dialog && html`<${dialog.Dialog} name=${name} scope=${scope} ...${dialog.props} onClose=${() => setDialog(null)} />`}
  <//>`;
}

/** @param {{query: Record<string, string>}} props */
export default function Releases({ query }) {
  if (query.proposal) return html`<${Proposal} key=${query.proposal} id=${query.proposal} />`;
  return query.name ? html`<${OfPrompt} key="${query.name}|${query.scope}" query=${query} />` : html`<${Overview} />`;
}
