// The editor of one prompt at one scope.
import { useLoad, useRead, useRights } from "../lib/data.js";
import { html, loadStyle, useLayoutEffect, useMemo, useRef, useState } from "../lib/html.js";
import { href } from "../lib/router.js";
import { FormDialog } from "../ui/dialog.js";
import { Button, NameTrail, Page, PromptTabs } from "../ui/parts.js";
import { Empty, Show, toast } from "../ui/states.js";
import { DetailsDialog, SaveDialog } from "./editor/dialogs.js";
import { holdsUnparsed } from "./editor/exact.js";
import { ContentForm } from "./editor/form.js";
import { requestOf, useInputs } from "./editor/inputs.js";
import { MergeDialog } from "./editor/merge-dialog.js";
import { asDraft, asReference, Panel } from "./editor/panel.js";
import { usePreview } from "./editor/preview.js";
import { Standing, Summary, useVersions, VersionLine } from "./editor/standing.js";
import { useWork } from "./editor/work.js";

await Promise.all(
  ["editor", "editor/code", "editor/panel"].map((it) => loadStyle(new URL(`./${it}.css`, import.meta.url))),
);

/** @typedef {Record<string, string>} Query */
/** @typedef {import("./editor/work.js").Target} Target */

/** @param {{name: string, scope?: string, version: number, onClose: () => void}} props */
function Promote(props) {
  const { data } = useLoad(() => import("./releases/promote.js"), "", { live: false });
  return data ? html`<${data.PromoteDialog} ...${props} />` : null;
}

/**
 * Whether this is a layer, and not a base or a user's own prompt, and the syntax that it has if it names none.
 * @param {Target} target
 * @param {string | undefined} parent The reference that it extends.
 */
function useLineage({ name, scope }, parent) {
  const isPersonal = !!scope?.startsWith("user:");
  const base = useRead(scope || parent ? "resolve" : null, { ref: parent ?? name }, { live: false });
  // A token may be limited to its user's scope, and still be served the base.
  const served = useRead(isPersonal ? "explain" : null, { ref: name, user: scope?.slice(5) }, { live: false });
  const hasBase =
    base.data || served.data?.parts.some((/** @type {any} */ it) => it.winner?.scope === "base" || it.overrode.length);
  return { isLayer: !!scope && (!isPersonal || (!parent && !!hasBase)), syntax: base.data?.content.syntax ?? "jinja" };
}

/** On a narrow screen the preview is below the form. */
function toPanel() {
  /** @type {HTMLElement | null} */ (document.querySelector(".panel-body"))?.focus();
  document.querySelector(".panel")?.scrollIntoView();
}

/** @param {{target: Target, query: Query}} props */
function OnePrompt({ target, query }) {
  const { name, scope } = target;
  const editing = useWork(target, Number(query.version) || 0, query.new);
  const { saved, prompt, base, content, text, isDirty, incoming } = editing;
  const rights = useRights(target);
  const [dialog, setDialog] = useState("");
  const [inputs, setInputs] = useInputs(name);
  const { recent, options } = useVersions(target, prompt, [base.version, Number(query.against)]);
  const { isLayer, syntax } = useLineage(target, content.extends);
  const kind = prompt?.kind ?? ("questions" in base.content ? "decision" : isLayer ? undefined : "generative");

  const mayDraft = !query.at && rights.has("prompt:update");
  const isUnparsed = holdsUnparsed(text);
  const paused =
    (isUnparsed && "Some JSON in the form is not complete.") ||
    (prompt?.archived && "An archived prompt does not render.") ||
    (rights.rights &&
      !mayDraft &&
      (scope || !prompt) &&
      "This has no preview without prompt:update, or in the past.") ||
    "";
  const subject = mayDraft ? asDraft(target, text) : asReference(target, base.version);
  const checked = usePreview(name, (variables) =>
    saved.data && rights.rights && !paused
      ? requestOf(subject, inputs, variables, { blocks: true, at: query.at })
      : null,
  );

  const mayNotEdit = rights.denied(prompt ? "prompt:update" : "prompt:create");
  const mayNotSave = mayNotEdit || (isUnparsed && paused) || (prompt && !isDirty ? "Nothing is changed." : "");
  const save = () => (mayNotSave ? toast(mayNotSave) : setDialog(incoming ? "merge" : "save"));
  useLayoutEffect(() => {
    const onKey = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      if (!document.querySelector("dialog")) save();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });

  // A text has its own undo, but not once it is removed.
  const removal = useRef(/** @type {{before: typeof content, after: object | null} | null} */ (null));
  const undone = isDirty && removal.current?.after === content && removal.current.before;
  /** @type {import("./editor/template.js").Form} */
  const form = {
    name,
    content,
    original: base.content,
    set(fields) {
      const next = { ...content, ...fields };
      if (removal.current?.after === null) removal.current.after = next;
      editing.edit(next);
    },
    beforeRemoval: () => void (removal.current = { before: content, after: null }),
    // While another version loads, an edit would be made to the one that is about to go.
    readOnly: !!(mayNotEdit || editing.aside || prompt?.archived || (saved.loading && !isDirty)),
    overrides: isLayer || !!content.extends,
    syntax: content.syntax ?? syntax,
    checked,
  };

  const open = (/** @type {string} */ which) => () => setDialog(which);
  const close = { onClose: open("") };
  const isSaved = prompt && !isDirty;
  const mayNotChange = (/** @type {string[]} */ ...any) =>
    any.some((it) => !rights.denied(it)) ? "" : rights.denied(any[0]);
  const actions = html`
    ${undone && html`<${Button} onClick=${() => editing.edit(undone)}>Undo removal<//>`}
    ${isDirty && html`<${Button} kind="quiet" onClick=${open("discard")}>Discard<//>`}
    ${isSaved && !scope && html`<${Button} denied=${mayNotChange("prompt:update", "prompt:delete", "prompt:promote")} onClick=${open("details")}>Details<//>`}
    ${
      isSaved &&
      !prompt.archived &&
      html`<${Button} kind=${base.draft ? "primary" : undefined} icon="releases" onClick=${open("promote")}
        denied=${mayNotChange("prompt:promote", "prompt:update", "agent:write")}>Promote…<//>`
    }
    <${Button} kind="primary" denied=${mayNotSave} aria-keyshortcuts="Control+S" onClick=${save}>Save…<//>`;
  const onCollision = () => {
    saved.reload();
    setDialog("merge");
  };

  const body = () => html`
    <${Standing} editing=${editing} recent=${recent} denied=${rights.rights && !query.at && mayNotEdit} onMerge=${open("merge")} />
    <div class="editor ${query.panel === "run" && query.against ? "comparing" : ""}">
      <div class="editor-form">
        <div class="editor-bar">
          <${VersionLine} editing=${editing} options=${options} scope=${scope} />
          <div class="row">
            ${actions}
            <button type="button" class="button quiet to-panel" onClick=${toPanel}>Preview</button>
          </div>
        </div>
        <${ContentForm} form=${form} kind=${kind} isLayer=${isLayer} scope=${scope} />
      </div>
      <${Panel} target=${target} query=${query} editing=${editing} checked=${checked} paused=${paused} versions=${options}
        denied=${rights.denied("prompt:update")} inputs=${inputs} onInputs=${setInputs} />
    </div>`;
  return html`<${Page} wide title=${name} heading=${html`<${NameTrail} name=${name} />`} lead=${prompt && html`<${Summary} prompt=${prompt} />`}>
    ${prompt && html`<${PromptTabs} name=${name} scope=${scope} current="prompt" />`}
    <${Show} of=${saved}>${body}<//>
    ${dialog === "save" && html`<${SaveDialog} target=${target} kind=${kind} editing=${editing} onCollision=${onCollision} ...${close} />`}
    ${dialog === "merge" && incoming > 0 && html`<${MergeDialog} target=${target} editing=${editing} ...${close} />`}
    ${dialog === "details" && prompt && html`<${DetailsDialog} prompt=${prompt} ...${close} />`}
    ${dialog === "promote" && html`<${Promote} ...${target} version=${base.version} ...${close} />`}
    ${
      dialog === "discard" &&
      html`<${FormDialog} danger title="Discard your changes?" confirm="Discard" onSubmit=${editing.discard} ...${close}>
        <p>They were never saved, so this cannot be undone.</p>
      <//>`
    }
  <//>`;
}

/** @param {{query: Query}} props */
export default function Editor({ query }) {
  const { name, scope, at } = query;
  const target = useMemo(() => ({ name, scope: scope && scope !== "base" ? scope : undefined }), [name, scope]);
  if (name) return html`<${OnePrompt} key=${JSON.stringify([target, at])} target=${target} query=${query} />`;
  return html`<${Page} title="Editor">
    <${Empty} title="No prompt is chosen"><a href=${href("")}>Find one in the library</a><//>
  <//>`;
}
