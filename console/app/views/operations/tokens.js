import { all, write } from "../../lib/api.js";
import { me, useLoad } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { ReasonDialog } from "../../ui/dialog.js";
import { Badge, Button, Field, Time } from "../../ui/parts.js";
import { Choices, fromLines, Managed, Patterns, PatternsField, SecretDialog, useForm } from "./manage.js";

/** @typedef {{permissions: string[], names: string, labels: string, scopes: string}} Grant */

const PERMISSIONS = ["read", "create", "update", "promote", "delete"]
  .map((verb) => `prompt:${verb}`)
  .concat("agent:write", "project:read", "audit:read", "metrics:read", "admin");
const LIFETIMES = [
  ["7", "In 7 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
  ["", "Never"],
];
/** @type {Grant} */
const READER = { permissions: ["prompt:read"], names: "**", labels: "", scopes: "" };

/** @param {{grant: Grant, onValue: (grant: Grant) => void, onRemove?: () => void}} props */
function GrantForm({ grant, onValue, onRemove }) {
  const bind = (/** @type {keyof Grant} */ name) => ({
    value: grant[name],
    onValue: (/** @type {unknown} */ value) => onValue({ ...grant, [name]: value }),
  });
  return html`<div class="card stack grant">
    <${Choices} label="Permissions" options=${PERMISSIONS.map((it) => [it, it])} ...${bind("permissions")} />
    <div class="columns">
      <${PatternsField} label="Prompts" required hint="One pattern on each line" ...${bind("names")} />
      <${PatternsField} label="Labels that it may move" placeholder="All" ...${bind("labels")} />
      <${PatternsField} label="Scopes" hint="If empty, base and server; for admin, all" ...${bind("scopes")} />
    </div>
    ${onRemove && html`<div><${Button} kind="quiet" icon="trash" onClick=${onRemove}>Remove this grant<//></div>`}
  </div>`;
}

/** @param {{onClose: () => void}} props */
function NewToken({ onClose }) {
  const [{ name, subject, days }, bind] = useForm({ name: "", subject: "", days: "90" });
  const [grants, setGrants] = useState([READER]);
  const [secret, setSecret] = useState("");
  if (secret) return html`<${SecretDialog} title="The token ${name}" secret=${secret} onClose=${onClose} />`;
  const submit = async (/** @type {string} */ reason) => {
    const listed = (/** @type {string} */ text) => (text.trim() ? fromLines(text) : undefined);
    const { token } = await write("POST", "tokens", {
      name: name.trim(),
      subject: subject.trim() || undefined,
      expires: days ? new Date(Date.now() + Number(days) * 86_400_000).toISOString() : undefined,
      grants: grants.map((it) => ({
        ...it,
        names: fromLines(it.names),
        labels: listed(it.labels),
        scopes: listed(it.scopes),
      })),
      reason,
    });
    setSecret(token);
    return false;
  };
  return html`<${ReasonDialog} wide title="New token" confirm="Create" onSubmit=${submit} onClose=${onClose}>
    <div class="columns">
      <${Field} label="Name" required ...${bind("name")} />
      <${Field} label="Subject" placeholder=${name} hint="Who the log says acted" ...${bind("subject")} />
      <${Field} label="Expires" options=${LIFETIMES} ...${bind("days")} />
    </div>
    ${grants.map(
      (
        grant,
        index,
      ) => html`<${GrantForm} grant=${grant} onValue=${(/** @type {Grant} */ it) => setGrants(grants.with(index, it))}
        onRemove=${grants.length > 1 && (() => setGrants(grants.toSpliced(index, 1)))} />`,
    )}
    <div><${Button} kind="quiet" icon="plus" onClick=${() => setGrants([...grants, READER])}>Add a grant<//></div>
  <//>`;
}

/** @param {any} grant */
const grantLine = ({ permissions, names, labels, scopes }) =>
  html`<p>
    ${permissions.join(", ")} <span class="muted">on</span> <${Patterns} of=${names} />
    ${labels && html` <span class="muted">for the labels</span> <${Patterns} of=${labels} />`}
    ${scopes && html` <span class="muted">at</span> <${Patterns} of=${scopes} />`}
  </p>`;

/** @param {any} token */
function validity({ revoked, expires }) {
  if (revoked) return html`<${Badge}>revoked<//>`;
  if (!expires) return "No end";
  const day = new Date(expires).toLocaleDateString("en-GB", { dateStyle: "medium" });
  return Date.parse(expires) < Date.now() ? html`<${Badge}>expired ${day}<//>` : `Until ${day}`;
}

/** @type {import("./manage.js").Column[]} */
const COLUMNS = [
  {
    title: "Token",
    cell: ({ id, name, subject }) => html`<b>${name}</b> ${id === me.value.token && html`<${Badge}>yours<//>`}
      ${subject !== name && html`<p class="muted">acts as ${subject}</p>`}`,
  },
  { title: "May", cell: (it) => it.grants.map(grantLine) },
  { title: "Created", class: "tight extra", cell: (it) => html`<${Time} value=${it.created} />` },
  { title: "Valid", class: "tight", cell: validity },
];

export function Tokens() {
  const live = (/** @type {any} */ event) => event.type.startsWith("token.");
  const loaded = useLoad((signal, at) => all("tokens", "tokens", { at }, signal), "tokens", { live });
  const about = me.value.admin ? "Who may do what." : "Only an administrator sees tokens other than their own.";
  return html`<${Managed} isFixed title="Tokens" noun="token" path="tokens" about=${about} loaded=${loaded}
    rowsOf=${(/** @type {any[]} */ tokens) => tokens.toSorted((a, b) => Number(!!a.revoked) - Number(!!b.revoked))}
    columns=${COLUMNS} Editor=${NewToken} remove="Revoke"
    effect="It stops working at once, and so does every browser signed in with it. This cannot be undone." />`;
}
