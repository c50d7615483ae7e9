// The catalogue: providers, and the models that prompts name.
import { useRead } from "../../lib/data.js";
import { html } from "../../lib/html.js";
import { Badge, Check, Field } from "../../ui/parts.js";
import { EntryDialog, Managed, useForm } from "./manage.js";

/** @typedef {import("./manage.js").EditorProps} EditorProps */
/** @typedef {import("./manage.js").Column} Column */

const DRIVERS = ["anthropic", "openai", "openai_compatible", "typesafe"];

/** @param {EditorProps} props */
function ProviderEditor(props) {
  const { driver = DRIVERS[0], base_url = "", enabled = true, key_status = "none" } = props.row ?? {};
  const [{ key, dropsKey, ...form }, bind] = useForm({ driver, base_url, enabled, key: "", dropsKey: false });
  const body = {
    ...form,
    base_url: form.base_url.trim() || undefined,
    api_key: dropsKey ? null : key.trim() || undefined,
  };
  return html`<${EntryDialog} ...${props} noun="provider" path="providers" body=${body}>
    <${Field} label="Driver" options=${DRIVERS} ...${bind("driver")} />
    <${Field} label="Address" type="url" placeholder="The vendor's own" hint="With its /v1" ...${bind("base_url")} />
    <${Field} label="API key" type="password" autocomplete="new-password" disabled=${dropsKey} ...${bind("key")}
      hint=${key_status === "none" ? "It is stored sealed, and never shown." : "Leave it empty to keep the stored key."} />
    ${key_status !== "none" && html`<${Check} label="Drop the stored key" ...${bind("dropsKey")} />`}
    <${Check} label="Enabled" ...${bind("enabled")} />
  <//>`;
}

/** @param {EditorProps} props */
function ModelEditor(props) {
  const {
    provider = "",
    model_id = "",
    kind = "generative",
    enabled = true,
    structured_output = false,
  } = props.row ?? {};
  const [form, bind] = useForm({ provider, model_id, kind, enabled, structured_output });
  const providers = useRead("providers").data?.providers.map((/** @type {any} */ it) => it.slug) ?? [];
  const isDecision = form.kind === "decision";
  const body = {
    ...form,
    provider: form.provider || providers[0],
    structured_output: isDecision && form.structured_output,
  };
  return html`<${EntryDialog} ...${props} noun="model" path="models" body=${body}>
    <${Field} label="Provider" required options=${providers} ...${bind("provider")} value=${body.provider}
      hint=${!providers.length && "Add a provider first."} />
    <${Field} label="The provider's id for it" required ...${bind("model_id")} />
    <${Field} label="Kind" options=${["generative", "decision"]} ...${bind("kind")} />
    ${isDecision && html`<${Check} label="It is generative, and answers through structured output" ...${bind("structured_output")} />`}
    <${Check} label="Enabled" ...${bind("enabled")} />
  <//>`;
}

/** @param {string | false} fault */
const state = (fault) => html`<${Badge} tone=${fault ? "draft" : "live"}>${fault || "enabled"}<//>`;

/** @type {Column[]} */
const PROVIDERS = [
  { title: "Provider", cell: (it) => html`<b>${it.id}</b>` },
  { title: "Driver", cell: (it) => it.driver },
  { title: "Address", class: "extra", cell: (it) => html`<code>${it.base_url}</code>` },
  { title: "Key", cell: ({ key_status: key }) => (key === "unreadable" ? html`<${Badge} tone="bad">${key}<//>` : key) },
  { title: "State", class: "tight", cell: (it) => state(!it.enabled && "disabled") },
];

/** @type {Column[]} */
const MODELS = [
  { title: "Model", cell: (it) => html`<b>${it.id}</b>` },
  { title: "Served by", cell: (it) => html`${it.provider} <code class="muted">${it.model_id}</code>` },
  { title: "Kind", class: "extra", cell: (it) => `${it.kind}${it.structured_output ? ", by structured output" : ""}` },
  {
    title: "State",
    class: "tight",
    cell: (it) => state(!it.usable && (it.enabled ? "provider disabled" : "disabled")),
  },
];

/** @param {string} key */
const rowsOf = (key) => (/** @type {any} */ data) => data[key].map((/** @type {any} */ it) => ({ id: it.slug, ...it }));

export function Models() {
  const live = (/** @type {any} */ event) => /^(provider|model|catalogue)\./.test(event.type);
  return html`<${Managed} title="Models" noun="model" path="models" loaded=${useRead("models", {}, { live })}
      about="What a prompt's model means." rowsOf=${rowsOf("models")} columns=${MODELS} Editor=${ModelEditor}
      effect="A model that a labelled version uses cannot be removed, only disabled." />
    <${Managed} title="Providers" noun="provider" path="providers" loaded=${useRead("providers", {}, { live })}
      about="Where models run, and the keys for them." rowsOf=${rowsOf("providers")} columns=${PROVIDERS}
      Editor=${ProviderEditor} effect="Its key goes with it. A provider that has models cannot be removed." />`;
}
