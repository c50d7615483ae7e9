import { useRead } from "../../lib/data.js";
import { html } from "../../lib/html.js";
import { Badge } from "../../ui/parts.js";
import { asLines, Choices, EntryDialog, fromLines, Managed, Patterns, PatternsField, useForm } from "./manage.js";

const RULES = [
  ["approval", "Approval: someone else reviews each change"],
  ["evaluation", "Evaluation: a version must have passed one"],
  ["locked", "Locked: once set, the label never moves"],
];

/** @param {import("./manage.js").EditorProps} props */
function Editor(props) {
  const { names = "**", labels = "stable", rules = ["approval"] } = props.row ?? {};
  const [form, bind] = useForm({ names: asLines(names), labels: asLines(labels), rules });
  const body = { names: fromLines(form.names), labels: fromLines(form.labels), rules: form.rules };
  return html`<${EntryDialog} ...${props} noun="policy" path="policies" body=${body}>
    <div class="columns">
      <${PatternsField} label="Prompts" required hint="One pattern on each line" ...${bind("names")} />
      <${PatternsField} label="Labels" required ...${bind("labels")} />
    </div>
    <${Choices} label="Rules" options=${RULES} ...${bind("rules")} />
  <//>`;
}

/** @type {import("./manage.js").Column[]} */
const COLUMNS = [
  { title: "Policy", cell: (it) => html`<b>${it.id}</b>` },
  { title: "Prompts", cell: (it) => html`<${Patterns} of=${it.names} />` },
  { title: "Labels", cell: (it) => html`<${Patterns} of=${it.labels} />` },
  {
    title: "Rules",
    cell: (it) => it.rules.map((/** @type {string} */ rule) => html`<${Badge} tone="accent">${rule}<//> `),
  },
];

export const Policies = () =>
  html`<${Managed} title="Policies" noun="policy" path="policies" loaded=${useRead("policies")}
    about="A review, an evaluation or a lock on labels. They hold for administrators too."
    rowsOf=${(/** @type {any} */ data) => Object.entries(data.policies).map(([id, policy]) => ({ id, ...policy }))}
    columns=${COLUMNS} Editor=${Editor} effect="The labels that it guards can then move without its rules." />`;
