// CodeMirror, as a component.
import { html, useLayoutEffect, useRef } from "../../lib/html.js";
import * as cm from "../../vendor/codemirror.js";

/** @typedef {import("@codemirror/autocomplete").CompletionSource} CompletionSource */
/** @typedef {{line?: number, message: string, severity: "error" | "warning"}} Finding */

const { tags } = cm;
const colours = cm.HighlightStyle.define([
  { tag: [tags.variableName, tags.propertyName], class: "code-name" },
  { tag: [tags.keyword, tags.operator], class: "code-keyword" },
  { tag: [tags.string, tags.number, tags.bool, tags.null], class: "code-value" },
  { tag: [tags.comment, tags.brace], class: "code-faint" },
]);

const plainTags = new cm.MatchDecorator({
  regexp: /\{\{\s*(?:(>)[^{}]*|[\p{L}\p{N}_-]+\s*)\}\}/gu,
  decoration: (match) => cm.Decoration.mark({ class: match[1] ? "code-value" : "code-name" }),
});

const LANGUAGES = {
  jinja: cm.jinja(),
  json: cm.json(),
  plain: cm.ViewPlugin.define(
    (view) => ({
      marks: plainTags.createDeco(view),
      update(update) {
        this.marks = plainTags.updateDeco(update, this.marks);
      },
    }),
    { decorations: (plugin) => plugin.marks },
  ),
};

const COMMON = [
  cm.EditorView.cspNonce.of(/** @type {HTMLElement} */ (document.querySelector("meta[name=style-nonce]")).nonce ?? ""),
  // A stored carriage return is text like any other, and must come back out.
  cm.EditorState.lineSeparator.of("\n"),
  cm.EditorView.clipboardInputFilter.of((text) => text.replace(/\r\n?/g, "\n")),
  // Typing over a selection, Chromium would copy its look into style attributes, which the page's policy forbids.
  cm.EditorView.domEventHandlers({
    beforeinput({ inputType, data }, view) {
      const selected = getSelection();
      if (inputType !== "insertText" || !data || !selected || selected.isCollapsed || view.state.readOnly) return false;
      // The editor learns of a new selection only a moment later.
      if (view.state.selection.main.empty) {
        const range = selected.getRangeAt(0);
        const anchor = view.posAtDOM(range.startContainer, range.startOffset);
        view.dispatch({ selection: { anchor, head: view.posAtDOM(range.endContainer, range.endOffset) } });
      }
      view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
      return true;
    },
  }),
  cm.EditorView.lineWrapping,
  cm.lineNumbers(),
  cm.syntaxHighlighting(colours),
  cm.autocompletion({ icons: false }),
  // Tab is left to move the focus, and Mod-Enter to run.
  cm.keymap.of([
    { key: "Tab", run: cm.acceptCompletion },
    ...cm.defaultKeymap.filter(({ key }) => key !== "Mod-Enter"),
    ...cm.historyKeymap,
    ...cm.searchKeymap,
  ]),
];

/**
 * @param {{label: string, value: string, onValue: (text: string) => void, language: keyof typeof LANGUAGES,
 *   readOnly?: boolean, placeholder?: string, findings?: Finding[], complete?: CompletionSource}} props
 */
export function Code(props) {
  const { label, value, language, readOnly = false, placeholder = "", findings = [] } = props;
  const host = useRef(/** @type {HTMLElement | null} */ (null));
  const { current: own } = useRef({
    props,
    text: value,
    /** The findings that the view marks. */
    shown: "[]",
    options: new cm.Compartment(),
    view: /** @type {import("@codemirror/view").EditorView | undefined} */ (undefined),
  });
  own.props = props;

  const options = () => [
    LANGUAGES[language],
    cm.EditorState.readOnly.of(readOnly),
    cm.EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    placeholder && !readOnly ? cm.placeholder(placeholder) : [],
  ];
  const newState = () => {
    /** @type {CompletionSource} */
    const autocomplete = (context) => own.props.complete?.(context) ?? null;
    const report = cm.EditorView.updateListener.of((update) => {
      if (update.docChanged) own.props.onValue((own.text = update.state.doc.toString()));
    });
    const completion = cm.EditorState.languageData.of(() => [{ autocomplete }]);
    Object.assign(own, { text: value, shown: "[]" });
    return cm.EditorState.create({
      doc: value,
      extensions: [COMMON, cm.history(), own.options.of(options()), completion, report],
    });
  };

  useLayoutEffect(() => () => own.view?.destroy(), []);
  useLayoutEffect(
    () => own.view?.dispatch({ effects: own.options.reconfigure(options()) }),
    [label, language, readOnly],
  );
  useLayoutEffect(() => {
    own.view ??= new cm.EditorView({ parent: host.current ?? undefined, state: newState() });
    if (value === own.text) return;
    // Text from elsewhere, as after a merge, starts a new history: undo must not bring back another version.
    const anchor = Math.min(own.view.state.selection.main.head, value.length);
    own.view.setState(newState());
    own.view.dispatch({ selection: { anchor } });
  });
  useLayoutEffect(() => {
    const [view, shown] = [own.view, JSON.stringify(findings)];
    if (!view || shown === own.shown) return;
    own.shown = shown;
    const diagnostics = findings.flatMap(({ line, message, severity }) => {
      const { from, to } = view.state.doc.line(Math.min(line || 1, view.state.doc.lines));
      return line ? [{ from, to, message, severity }] : [];
    });
    view.dispatch(cm.setDiagnostics(view.state, diagnostics));
  });

  return html`<div class="code" ref=${host} />`;
}
