// Differences between texts, and between versions.
import { count, html, useMemo, useState } from "../lib/html.js";
import { diffLines, diffWordsWithSpace } from "../vendor/diff.js";
import { Badge } from "./parts.js";

const CONTEXT_LINES = 2;
/** Matching is quadratic at worst. Past this, the whole text shows as replaced. */
const LIMIT = { timeout: 200 };

/** @typedef {{value: string, added?: boolean, removed?: boolean}} Piece */

/** @param {string} text */
const withoutEnd = (text) => text.replace(/\n$/, "");

/**
 * A removed or added block. Against its counterpart, the words that differ are marked.
 * @param {"del" | "ins"} tag
 * @param {string} text
 * @param {Piece[] | undefined} words
 */
function block(tag, text, words) {
  const own = words?.filter((word) => (tag === "del" ? !word.added : !word.removed));
  const shown = own?.map((word) => (word.added || word.removed ? html`<mark>${word.value}</mark>` : word.value));
  return html`<${tag}>${shown ?? text}${"\n"}<//>`;
}

/** @param {{text: string, isFirst: boolean, isLast: boolean}} props */
function Unchanged({ text, isFirst, isLast }) {
  const [open, setOpen] = useState(false);
  const lines = text.split("\n");
  const [head, tail] = [isFirst ? 0 : CONTEXT_LINES, isLast ? 0 : CONTEXT_LINES];
  const hidden = lines.length - head - tail;
  const same = (/** @type {string[]} */ some) => some.length > 0 && html`<div>${some.join("\n")}${"\n"}</div>`;
  if (open || hidden < 2) return same(lines);
  return html`${same(lines.slice(0, head))}
    <button type="button" onClick=${() => setOpen(true)}>${count(hidden, "unchanged line")}</button>
    ${same(lines.slice(head + hidden))}`;
}

/**
 * @param {string} before
 * @param {string} after
 */
function rows(before, after) {
  // Or a line added at the end would show the one before it as changed.
  const end = [before, after].every((text) => text && !text.endsWith("\n")) ? "\n" : "";
  /** @type {Piece[]} */
  const pieces = diffLines(before + end, after + end, LIMIT) ?? [
    { value: before, removed: true },
    { value: after, added: true },
  ];
  const deadline = Date.now() + LIMIT.timeout;
  return pieces.map((piece, index) => {
    const [text, next] = [withoutEnd(piece.value), pieces[index + 1]];
    if (piece.added) return pieces[index - 1]?.removed ? null : block("ins", text, undefined);
    if (!piece.removed) return html`<${Unchanged} text=${text} isFirst=${index === 0} isLast=${!next} />`;
    if (!next?.added) return block("del", text, undefined);
    const added = withoutEnd(next.value);
    const words = diffWordsWithSpace(text, added, { timeout: deadline - Date.now() });
    // Marks help only while most of the text stayed.
    const same = words?.reduce((sum, word) => sum + (word.added || word.removed ? 0 : word.value.length), 0) ?? 0;
    const marks = same * 3 > Math.max(text.length, added.length) ? words : undefined;
    return [block("del", text, marks), block("ins", added, marks)];
  });
}

/** @param {{before: string, after: string}} props */
export const TextDiff = ({ before, after }) =>
  html`<div class="diff">${useMemo(() => rows(before, after), [before, after])}</div>`;

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/**
 * The `changes` of `/v1/diff`.
 * @param {{changes: {change: string, section?: string, field: string, before: unknown, after: unknown}[]}} props
 */
export function Changes({ changes }) {
  if (!changes.length) return html`<p class="muted">The content is the same.</p>`;
  return html`<div class="changes">
    ${changes.map(
      ({ change, section, field, before, after }) => html`<div class="change">
        <div class="change-head">
          <b>${section ?? field}</b>
          ${section !== undefined && field !== "content" && html`<span>${field}</span>`}
          ${change !== "changed" && html`<${Badge}>${change}<//>`}
        </div>
        <${TextDiff} before=${change === "added" ? "" : asText(before)} after=${change === "removed" ? "" : asText(after)} />
      </div>`,
    )}
  </div>`;
}
