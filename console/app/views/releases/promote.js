// The dialogs that move one label. Each expects the label where it was when the dialog opened.
import { get } from "../../lib/api.js";
import { useRead } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { Dialog } from "../../ui/dialog.js";
import { Button, Field } from "../../ui/parts.js";
import { Failure, Notice, toast } from "../../ui/states.js";
import { ReleaseDialog } from "./release.js";
import { serves, sharesOf } from "./words.js";

/** @typedef {import("./words.js").Share} Share */
/** @typedef {{name: string, scope?: string, label: string, onClose: () => void}} Target */
/** @typedef {Target & {prompt: any, expect: (label: string) => number | null, onStale: () => void}} Form */

/**
 * @template P
 * @param {(props: P & Form) => unknown} Inner
 */
const withPrompt = (Inner) => (/** @type {P & Target} */ props) => {
  const { name, scope, onClose } = props;
  const { data, error, reload } = useRead("prompt", { name, scope }, { live: false });
  const [seen, setSeen] = useState(/** @type {any} */ (null));
  if (data && !seen) setSeen(data);
  if (!seen) {
    const failure = html`<div class="dialog-body"><${Failure} error=${error} retry=${reload} /></div>`;
    return error && html`<${Dialog} title=${name} onClose=${onClose}>${failure}<//>`;
  }
  const expect = (/** @type {string} */ label) => (Object.hasOwn(seen.labels, label) ? seen.labels[label] : null);
  const onStale = () => get("prompt", { name, scope }).then(setSeen, (failure) => toast(failure.message));
  return html`<${Inner} ...${props} prompt=${seen} expect=${expect} onStale=${onStale} />`;
};

/** @param {Form & {version: number}} props */
function Promote({ name, scope, version, label: first, prompt, expect, ...rest }) {
  const [typed, setLabel] = useState(first ?? prompt.default_label);
  const label = typed.trim();
  const shares = sharesOf(prompt, label);
  const body = label ? { moves: [{ name, scope, label, version, expect: expect(label) }] } : null;
  return html`<${ReleaseDialog} title="Promote v${version}" confirm="Promote" path="promotions" body=${body} ...${rest}>
    <div class="short-field">
      <${Field} label="Label" required value=${typed} onValue=${setLabel} suggestions=${Object.keys(prompt.labels)} />
    </div>
    ${shares.length > 1 && html`<${Notice} tone="draft">This ends the canary, now at ${serves(null, shares)}.<//>`}
  <//>`;
}

/** @param {Form} props */
const Rollback = ({ name, scope, label, expect, onStale, onClose }) =>
  html`<${ReleaseDialog} title="Roll back ${label}" confirm="Roll back" path="rollbacks"
    body=${{ name, scope, label, expect: expect(label) }} onStale=${onStale} onClose=${onClose} />`;

/** @param {Form} props */
const Remove = ({ name, scope, label, expect, onStale, onClose }) =>
  html`<${ReleaseDialog} danger title="Remove ${label}" confirm="Remove" path="promotions"
    body=${{ moves: [{ name, scope, label, version: null, expect: expect(label) }] }} onStale=${onStale} onClose=${onClose}>
    <p>${scope ? "This layer then stops applying under that label." : "Applications that ask for it then get an error."}</p>
  <//>`;

/** @param {{shares: Share[]}} props */
export const ShareBar = ({ shares }) =>
  html`<div class="share-bar" aria-hidden="true">
    ${shares.toSorted((a, b) => a.version - b.version).map((it) => html`<span style=${{ flexGrow: it.percent }} />`)}
  </div>`;

/** @param {Form & {version?: number}} props The first version takes what the others leave. */
function Canary({ name, scope, label, version, prompt, expect, ...rest }) {
  const now = sharesOf(prompt, label).toSorted((a, b) => a.version - b.version);
  const [[first, ...others], setShares] = useState(() => {
    const tried = [version, prompt.latest].find((it) => it && it !== now[0]?.version);
    return now.length > 1 ? now : [...now, { version: tried ?? 0, percent: 10 }];
  });
  const left = 100 - others.reduce((sum, it) => sum + it.percent, 0);
  const shares = [{ ...first, percent: left }, ...others].filter((it) => it.percent > 0);
  const target = shares.length === 1 ? { version: shares[0].version } : { split: shares };
  const isComplete = left >= 0 && shares.every((it) => it.version);
  const body = isComplete ? { moves: [{ name, scope, label, ...target, expect: expect(label) }] } : null;
  const change = (/** @type {number} */ index, /** @type {keyof Share} */ field) => (/** @type {string} */ value) =>
    setShares([first, ...others.with(index, { ...others[index], [field]: Number(value) })]);
  return html`<${ReleaseDialog} title="Canary on ${label}" confirm="Set shares" path="promotions" body=${body} ...${rest}>
    <p class="muted">Each caller's key picks one share. Raising a share keeps the keys that it had.</p>
    <${ShareBar} shares=${shares} />
    <p role="status">${left < 0 ? "The shares come to over 100%." : html`<b>v${first.version}</b> keeps ${left}%`}</p>
    ${others.map(
      (share, index) => html`<div class="share">
        <${Field} label="Version" type="number" min="1" value=${share.version || ""} onValue=${change(index, "version")} />
        <${Field} bare label="Share of v${share.version}" type="range" value=${share.percent}
          onValue=${change(index, "percent")} />
        <${Field} autofocus label="Percent" type="number" min="0" max="100" value=${share.percent || ""} placeholder="0"
          onValue=${change(index, "percent")} />
      </div>`,
    )}
    <div>
      <${Button} kind="quiet" icon="plus" onClick=${() => setShares([first, ...others, { version: 0, percent: 0 }])}>
        Add a version
      <//>
    </div>
  <//>`;
}

export const PromoteDialog = withPrompt(Promote);
export const RollbackDialog = withPrompt(Rollback);
export const RemoveDialog = withPrompt(Remove);
export const CanaryDialog = withPrompt(Canary);
