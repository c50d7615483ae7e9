// Each event as a sentence.
import { count, html } from "../../lib/html.js";
import { href } from "../../lib/router.js";
import { Badge } from "../../ui/parts.js";
import { PromptLink, serves } from "../releases/words.js";

/** @param {any} event */
const prompt = ({ name, scope, version }) => html`<${PromptLink} name=${name} scope=${scope} version=${version} />`;

/** @param {string} verb */
const proposal = (verb) => (/** @type {any} */ event) =>
  html`${verb} <a href=${href("releases", { proposal: event.proposal })}>proposal ${event.proposal}</a>`;

/** @param {any} event */
function move(event) {
  const { label, from, version, split, rollback, undo, affects } = event;
  let verb = split ? "Split" : "Promoted";
  if (!version) verb = "Removed a label of";
  else if (rollback || undo) verb = "Rolled back";
  return html`${verb} ${prompt(event)} <${Badge} tone="accent">${label}<//>
    ${" "}${from && `v${from} → `}<b>${serves(version, split)}</b>
    ${!!affects?.length && html` <small title=${affects.join("\n")}>used by ${count(affects.length, "prompt")}</small>`}`;
}

/** @type {Record<string, (event: any) => unknown>} */
const SENTENCES = {
  "label.moved": move,
  "version.saved": (it) => html`Saved <b>v${it.version}</b> of ${prompt(it)}`,
  "version.withdrawn": (it) => html`Withdrew <b>v${it.version}</b> of ${prompt(it)}`,
  "version.evaluated": (it) => html`Evaluated <b>v${it.version}</b> of ${prompt(it)}: ${it.evaluation?.verdict}`,
  "run.recorded": (it) => html`Ran ${it.name ? prompt(it) : "a draft"} on ${it.run?.model}: ${it.run?.outcome}`,
  "prompt.created": (it) => html`Created ${prompt(it)}`,
  "prompt.renamed": (it) => html`Renamed ${it.old_name ?? "a prompt"} to ${it.name ? prompt(it) : "another name"}`,
  "prompt.archived": (it) => html`Archived ${prompt(it)}`,
  "prompt.restored": (it) => html`Restored ${prompt(it)}`,
  "prompt.described": (it) => html`Changed the description or tags of ${prompt(it)}`,
  "prompt.default_changed": (it) => html`Made <b>${it.default_label}</b> the default label of ${prompt(it)}`,
  "proposal.opened": proposal("Opened"),
  "proposal.approved": proposal("Approved"),
  "proposal.rejected": proposal("Rejected"),
  "scope.created": (it) => html`First used the scope <${Badge}>${it.scope}<//>`,
  "scope.erased": () => "Erased a user's scope",
  "text.erased": () => "Erased some text",
  "file.accepted": (it) => html`Loaded <code>${it.file}</code>`,
  "file.claimed": (it) => html`Took ${prompt(it)} from ${it.file ? html`<code>${it.file}</code>` : "a file"}`,
  "file.forgotten": (it) => html`Lost sight of <code>${it.file}</code>`,
  "file.refused": (it) =>
    html`<${Badge} tone="bad">Refused<//> <code>${it.file}</code> <small class="one-line" title=${it.cause}>${it.cause}</small>`,
  "token.created": (it) => html`Created the token <b>${it.document?.name}</b> for ${it.subject}`,
  "token.revoked": (it) => `Revoked token ${it.id}${it.subject ? ` of ${it.subject}` : ""}`,
  "include.changed": (it) => `Something changed that is part of ${it.affects?.join(", ")}`,
  "catalogue.changed": () => "The providers or models changed",
};

/** @param {{event: any}} props */
export function EventSentence({ event }) {
  const [family, verb] = event.type.split(".");
  const ofDocument = () =>
    html`${verb[0].toUpperCase()}${verb.slice(1)} the ${family} <b>${event.id}</b>${event.name && prompt(event)}`;
  return (SENTENCES[event.type] ?? ofDocument)(event);
}
