// The form for a decision's questions.
import { html } from "../../lib/html.js";
import { Check, Field } from "../../ui/parts.js";
import { Add, Controls, entriesOf, Group, moved, NameInput, replaced } from "./pieces.js";
import { placeKey, Template } from "./template.js";

/** @typedef {import("./template.js").Form} Form */
/** @typedef {{form: Form, id: string, criteria: any, onValue: (criteria: unknown) => void}} CriteriaProps */

const TYPES = [
  ["noul", "Yes or no"],
  ["choice", "One of several options"],
  ["score", "A score on levels"],
];

/**
 * @param {{form: Form, field: string, label: string, head: unknown, value: string, onValue: (text: string) => void,
 *   controls?: object}} props
 */
const Criterion = ({ form, field, label, head, controls, ...text }) =>
  html`<div class="criterion" data-place=${placeKey({ field })}>
    <div>${head}</div>
    <div class="boxed"><${Template} form=${form} place=${{ field }} label="Meaning of ${label}" placeholder="What it means" ...${text} /></div>
    <span class="block-tools">${controls && html`<${Controls} form=${form} of=${label} ...${controls} />`}</span>
  </div>`;

/** @param {CriteriaProps} props */
const YesNo = ({ form, id, criteria, onValue }) =>
  html`<${Check} label="Say what yes and no mean" checked=${!!criteria} disabled=${form.readOnly}
      onValue=${(/** @type {boolean} */ on) => onValue(on ? { true: "", false: "" } : undefined)} />
    ${entriesOf(criteria, onValue).items.map(({ name, value, set }) => {
      const word = name === "true" ? "yes" : "no";
      return html`<${Criterion} form=${form} field="questions.${id}.criteria.${name}" label="${word} in ${id}"
        head=${word} value=${value} onValue=${set} />`;
    })}`;

/** @param {CriteriaProps} props */
function Choices({ form, id, criteria, onValue }) {
  const { items, names, add } = entriesOf(criteria, onValue);
  return html`${items.map(({ name, value, set, rename, remove }, index) => {
    const head = html`<${NameInput} form=${form} label="Option ${index + 1} of ${id}" value=${name} taken=${names} onValue=${rename} />`;
    return html`<${Criterion} form=${form} field="questions.${id}.criteria.${name}" label="${name} in ${id}" head=${head}
        value=${value ?? ""} onValue=${(/** @type {string} */ text) => set(text || null)} controls=${{ onRemove: remove }} />`;
  })}
    <div class="row"><${Add} form=${form} onClick=${() => add("option", null)}>Add an option<//></div>`;
}

/** @param {CriteriaProps} props */
function Levels({ form, id, criteria, onValue }) {
  /** @type {string[]} */
  const levels = criteria ?? [];
  return html`${levels.map((level, index) => {
    const set = (/** @type {string | undefined} */ text) => onValue(replaced(levels, index, text));
    const onMove = (/** @type {number} */ step) => onValue(moved(levels, index, step));
    return html`<${Criterion} form=${form} field="questions.${id}.criteria[${index}]" label="level ${index} in ${id}"
        head="${index}${index ? "" : ", the lowest"}" value=${level} onValue=${set}
        controls=${{ index, length: levels.length, onMove, onRemove: () => set(undefined) }} />`;
  })}
    <div class="row"><${Add} form=${form} onClick=${() => onValue([...levels, ""])}>Add a level<//></div>`;
}

/** @type {Record<string, {Criteria: unknown, first: unknown}>} */
const BY_TYPE = {
  noul: { Criteria: YesNo, first: undefined },
  choice: { Criteria: Choices, first: { option_1: null, option_2: null } },
  score: { Criteria: Levels, first: ["Low", "High"] },
};

/** @param {{form: Form}} props */
export function Questions({ form }) {
  const { items, names, add } = entriesOf(form.content.questions, (questions) => form.set({ questions }));
  return html`<${Group} title="Questions">
    ${items.map(({ name: id, value: question, set, rename, remove, move }, index) => {
      const setType = (/** @type {string} */ type) => set({ ...question, type, criteria: BY_TYPE[type].first });
      const place = { field: `questions.${id}.instructions` };
      return html`<div class="block" role="group" aria-label="Question ${id}" data-place=${placeKey(place)}>
        <div class="block-head">
          <${NameInput} form=${form} label="Question id" value=${id} taken=${names} onValue=${rename} />
          <span class="block-tools">
            <${Field} bare label="Type of ${id}" options=${TYPES} value=${question.type} disabled=${form.readOnly} onValue=${setType} />
            <${Controls} form=${form} of=${id} index=${index} length=${items.length} onMove=${move} onRemove=${remove} />
          </span>
        </div>
        <${Template} form=${form} place=${place} label="Instructions of ${id}" placeholder="What should be decided?"
          value=${question.instructions} onValue=${(/** @type {string} */ instructions) => set({ ...question, instructions })} />
        <div class="criteria">
          <${BY_TYPE[question.type].Criteria} form=${form} id=${id} criteria=${question.criteria}
            onValue=${(/** @type {unknown} */ criteria) => set({ ...question, criteria })} />
        </div>
      </div>`;
    })}
    <div class="row"><${Add} form=${form} onClick=${() => add("question", { type: "noul", instructions: "" })}>Add a question<//></div>
  <//>`;
}
