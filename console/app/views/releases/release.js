// The one path by which the console moves labels: a dry run to look at, the write, and then the consumers.
import { post, write } from "../../lib/api.js";
import { useLoad } from "../../lib/data.js";
import { html, useRef, useState } from "../../lib/html.js";
import { go, href } from "../../lib/router.js";
import { Dialog, ReasonDialog } from "../../ui/dialog.js";
import { Button } from "../../ui/parts.js";
import { Failure, Loading, Notice, toast } from "../../ui/states.js";
import { Affects, StepLine, Steps, Warnings } from "./effects.js";
import { Rollout } from "./rollout.js";

/** @param {{status: number}} error */
const isPassing = ({ status }) => !status || status >= 429;

/** @param {{revision: number, steps: any[], onClose: () => void}} props */
const Released = ({ revision, steps, onClose }) =>
  html`<${Dialog} wide title="Live as of revision ${revision}" onClose=${onClose}>
    <div class="dialog-body">
      ${steps.map((step) => html`<${StepLine} step=${step} />`)}
      <${Rollout} revision=${revision} steps=${steps} />
    </div>
    <div class="dialog-foot"><${Button} kind="primary" autofocus onClick=${onClose}>Done<//></div>
  <//>`;

/** @param {{tried: {needs_approval?: boolean, warnings: any[], steps: any[], affects: any[]}}} props */
const Preview = ({ tried: { needs_approval, warnings, steps, affects } }) =>
  html`${needs_approval && html`<${Notice}>A policy asks for approval. This goes live once someone else approves it.<//>`}
    <${Warnings} warnings=${warnings} />
    ${steps.length + affects.length > 0 && html`<${Affects} affects=${affects} /><${Steps} steps=${steps} />`}`;

/**
 * @param {{title: string, confirm: string, path: string, body: object | null, danger?: boolean, needsSteps?: boolean,
 *   onStale?: () => void, onClose: () => void, children?: import("../../lib/html.js").Children}} props
 * `body` is null until the form is complete. `onStale` takes the labels as they are now for what `body` expects.
 */
export function ReleaseDialog({ title, confirm, path, body, danger, needsSteps = true, onStale, onClose, children }) {
  const [done, setDone] = useState(/** @type {{revision: number, steps: any[]} | null} */ (null));
  // Its own commit would make the dry run fail.
  const isSent = useRef(false);
  const attempt = (/** @type {AbortSignal} */ signal) => post(path, { ...body, dry_run: true }, signal);
  const { data, error, loading, reload } = useLoad(body && !done ? attempt : null, body, {
    keep: true,
    live: () => !isSent.current,
  });
  if (done) return html`<${Released} ...${done} onClose=${onClose} />`;

  const submit = async (/** @type {string} */ reason) => {
    isSent.current = true;
    const { proposal, revision } = await write("POST", path, { ...body, reason }).catch((failure) => {
      isSent.current = false;
      reload();
      throw failure;
    });
    if (proposal) go(href("releases", { proposal }));
    else if (data.steps.length) return (setDone({ revision, steps: data.steps }), false);
    else toast(`Done, as revision ${revision}.`);
  };
  let denied = "";
  if (!body) denied = "Fill in the form first.";
  else if (error) denied = error.status === 403 ? "This token may not do this." : "This cannot be done.";
  else if (loading) denied = "Checking…";
  else if (needsSteps && !data.steps.length) denied = "This is already what it serves.";

  let shown = body && (data ? html`<${Preview} tried=${data} />` : html`<${Loading} />`);
  if (error?.code === "stale_label" && onStale) {
    // The button is about to go, and the keyboard's place with it.
    const again = (/** @type {any} */ { target }) => (
      [...target.form.querySelectorAll("input")].at(-1).focus(),
      onStale()
    );
    const action = html`<${Button} onClick=${again}>Review again<//>`;
    shown = html`<${Notice} tone="bad" action=${action}>Someone moved this label while you were looking.<//>`;
  } else if (error) {
    shown = html`<${Failure} error=${error} retry=${isPassing(error) ? reload : undefined} />`;
  }
  return html`<${ReasonDialog} wide title=${title} confirm=${data?.needs_approval ? "Propose" : confirm}
    danger=${danger} denied=${denied} onSubmit=${submit} onClose=${onClose}>
    ${children}${shown}
  <//>`;
}
