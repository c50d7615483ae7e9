import { useRead } from "../../lib/data.js";
import { count, html, useState } from "../../lib/html.js";
import { Badge, Check, Field, Time } from "../../ui/parts.js";
import { asLines, EntryDialog, fromLines, Managed, Patterns, PatternsField, SecretDialog, useForm } from "./manage.js";

/** @param {import("./manage.js").EditorProps} props */
function Editor(props) {
  const { origin, names = "**", auth_header } = props.row ?? {};
  const [form, bind] = useForm({ url: "", names: asLines(names), header: auth_header ?? "", value: "", rotate: false });
  const [secret, setSecret] = useState("");
  if (secret) return html`<${SecretDialog} title="The signing secret" secret=${secret} onClose=${props.onClose} />`;
  const body = {
    url: form.url,
    names: fromLines(form.names),
    auth_header: form.value ? { name: form.header.trim() || undefined, value: form.value } : undefined,
    rotate_secret: form.rotate,
  };
  const onSaved = (/** @type {{secret?: string}} */ answer) => (setSecret(answer.secret ?? ""), !answer.secret);
  return html`<${EntryDialog} ...${props} noun="webhook" path="webhooks" body=${body} onSaved=${onSaved}>
    <${Field} label="Address" type="url" required placeholder=${origin ?? "https://"} ...${bind("url")}
      hint=${origin && "The address and the header's value are stored sealed, so give them again."} />
    <${PatternsField} label="Prompts" required hint="One pattern on each line" ...${bind("names")} />
    <div class="columns">
      <${Field} label="Header to send" placeholder="Authorization" ...${bind("header")} />
      <${Field} label="Its value" type="password" autocomplete="new-password" placeholder="None" required=${!!form.header}
        ...${bind("value")} />
    </div>
    ${origin && html`<${Check} label="Make a new signing secret" ...${bind("rotate")} />`}
  <//>`;
}

/** @param {any} webhook */
function delivery({ behind, failure }) {
  if (!failure)
    return html`<${Badge} tone=${behind ? "draft" : "live"}>${behind ? `${count(behind, "commit")} behind` : "current"}<//>`;
  return html`<${Badge} tone="bad">failing, ${count(behind, "commit")} behind<//>
    <p class="fault">${failure.error}</p>
    <small>${count(failure.attempts, "attempt")}, the first <${Time} value=${failure.since} /></small>`;
}

/** @type {import("./manage.js").Column[]} */
const COLUMNS = [
  { title: "Webhook", cell: (it) => html`<b>${it.id}</b><p class="muted">${it.origin}</p>` },
  { title: "Prompts", class: "extra", cell: (it) => html`<${Patterns} of=${it.names} />` },
  { title: "Delivery", cell: delivery },
];

export const Webhooks = () =>
  html`<${Managed} title="Webhooks" noun="webhook" path="webhooks" about="A signed POST for each event about a prompt."
    loaded=${useRead("webhooks", {}, { present: true, live: false, every: 3000 })}
    rowsOf=${(/** @type {any} */ data) => data.webhooks} columns=${COLUMNS} Editor=${Editor}
    effect="Events that it has not had yet are never sent." />`;
