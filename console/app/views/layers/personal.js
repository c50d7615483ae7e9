// One user's own templates, and their overrides of shared ones.
import { all } from "../../lib/api.js";
import { me, useLoad, useRead, useRights } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { go, href } from "../../lib/router.js";
import { FormDialog } from "../../ui/dialog.js";
import { AddressField } from "../../ui/address-field.js";
import { Badge, Button, Field, Labels, Table } from "../../ui/parts.js";
import { Empty, Show } from "../../ui/states.js";

/** The one user whose scope the token's grants name, if there is one. */
function useOwnUser() {
  const { admin, token } = me.value;
  /** @type {{id: number, grants: any[]}[]} */
  const tokens = useRead(admin ? null : "tokens", {}, { present: true, live: false }).data?.tokens ?? [];
  const scopes = tokens.find((it) => it.id === token)?.grants.flatMap((grant) => grant.scopes ?? []) ?? [];
  return scopes.find((scope) => /^user:[^*]+$/.test(scope))?.slice("user:".length);
}

/** @param {{scope: string, onClose: () => void}} props */
function NewDialog({ scope, onClose }) {
  const [name, setName] = useState("");
  const start = () => go(href("prompt", { name: name.trim().normalize(), scope, new: "generative" }));
  return html`<${FormDialog} title="New personal template" confirm="Start" onSubmit=${start} onClose=${onClose}>
    <${Field} label="Name" required placeholder="notes/weekly" hint="One that no shared prompt has." value=${name}
      onValue=${setName} />
  <//>`;
}

/** @param {{query: Record<string, string>}} props */
export function Personal({ query }) {
  const own = useOwnUser();
  const user = query.user ?? own;
  const scope = `user:${user}`;
  const found = useLoad(user ? (signal, at) => all("prompts", "prompts", { scope, at }, signal) : null, scope);
  const [isStarting, setStarting] = useState(false);
  const { denied } = useRights();
  /** @type {{title: string, class?: string, cell: (prompt: any) => unknown}[]} */
  const columns = [
    {
      title: "Prompt",
      cell: ({ name, personal, description }) =>
        html`<a href=${personal ? href("prompt", { name, scope }) : href("layers", { name, user })}>${name}</a>
          ${personal && html`<p class="muted">${description}</p>`}`,
    },
    { title: "Kind", cell: (it) => (it.personal ? "Own template" : "Overrides a shared prompt") },
    {
      title: "Serves",
      class: "tight",
      cell: (it) =>
        Object.keys(it.labels).length ? html`<${Labels} prompt=${it} />` : html`<${Badge} tone="draft">not live<//>`,
    },
  ];
  const list = (/** @type {any[]} */ prompts) =>
    prompts.length
      ? html`<${Table} label="Personal library" columns=${columns} rows=${prompts} />`
      : html`<${Empty} icon="library" title="Nothing of ${user}'s">
          This user has no template or override that this token may see.
        <//>`;
  return html`<div class="audience">
      <${AddressField} field="user" label="User" placeholder=${own ?? "A user's id"} />
      ${
        user &&
        html`<div>
          <${Button} icon="plus" denied=${denied("prompt:create")} onClick=${() => setStarting(true)}>New template<//>
        </div>`
      }
    </div>
    ${
      user
        ? html`<${Show} of=${found}>${list}<//>`
        : html`<${Empty} icon="library" title="Whose library?">
            Give the id that your application sends as <code>user</code>. Each user's templates are kept apart.
          <//>`
    }
    ${isStarting && html`<${NewDialog} scope=${scope} onClose=${() => setStarting(false)} />`}`;
}
