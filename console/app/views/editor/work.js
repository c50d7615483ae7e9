// What the editor shows: a saved version, or the user's work on top of one.
import { send } from "../../lib/api.js";
import { about, useLoad } from "../../lib/data.js";
import { useLayoutEffect, useMemo, useRef, useState } from "../../lib/html.js";
import { useAsOf } from "../../lib/router.js";
import { parse, stringify } from "./exact.js";
import { unsaved } from "./unsaved.js";

/** @typedef {import("./unsaved.js").Target} Target */
/** @typedef {Record<string, any>} Content */
/** @typedef {{version: number, content: Content, actor?: string, time?: string, reason?: string, draft?: boolean}} Version */
/**
 * @typedef {object} Work
 * @property {Version} base What it was made from. A prompt that is not saved yet has version 0.
 * @property {Content} content
 * @property {number} latest The newest version that the user knows of.
 * @property {number} live What the default label served, as far as the user knows; 0 for nothing.
 */

const KEEP_AFTER_MS = 300;

/** @type {Record<string, Content>} */
const STARTERS = {
  generative: { system: [{ name: "instructions", content: "" }] },
  decision: { state: "{{ input }}", questions: { question: { type: "noul", instructions: "" } } },
};

/**
 * @param {Target} target
 * @param {number} version
 * @param {{at?: string, signal?: AbortSignal}} options
 * @returns {Promise<Version>}
 */
export async function readVersion(target, version, { at, signal } = {}) {
  const response = await send("GET", "versions", { query: { ...target, version, at }, signal });
  return parse(await response.text()).versions[0];
}

/** @param {any} prompt */
export const liveVersion = (prompt) =>
  prompt && Object.hasOwn(prompt.labels, prompt.default_label) ? Number(prompt.labels[prompt.default_label]) : 0;

/**
 * The prompt and one version of it, read at one revision.
 * Unless one is named, that is the live version: a small fix must not ship someone's draft.
 * @param {Target} target
 * @param {number} named
 * @param {string | undefined} starter The kind to start with if there is no such prompt.
 */
function useSaved(target, named, starter) {
  /** @type {(signal: AbortSignal, at: string | undefined) => Promise<{prompt: any, version: Version}>} */
  const load = async (signal, at) => {
    try {
      const response = await send("GET", "prompt", { query: { ...target, at }, signal });
      const prompt = await response.json();
      const number = named || liveVersion(prompt) || prompt.latest;
      if (!number)
        throw {
          status: 403,
          detail: "it has only drafts, and reading those needs `prompt:update`, or `prompt:read` with `prompt:promote`",
        };
      const revision = at ?? response.headers.get("Promptd-Revision") ?? undefined;
      return { prompt, version: await readVersion(target, number, { at: revision, signal }) };
    } catch (/** @type {any} */ error) {
      const isMissing = error.status === 404 && !named && !at;
      if (!isMissing || !(starter || unsaved.get(target))) throw error;
      const isLayer = target.scope && !target.scope.startsWith("user:");
      const content = isLayer ? {} : STARTERS[starter === "decision" ? starter : "generative"];
      return { prompt: null, version: { version: 0, content } };
    }
  };
  return useLoad(load, [named, starter], { live: about(target.name), keep: true });
}

/**
 * The user's work, kept in the browser as it changes.
 * @param {Target} target
 * @returns {[Work | null, (work: Work | null) => void]}
 */
function useKept(target) {
  const [work, setWork] = useState(() => parse(unsaved.get(target) ?? "null"));
  const { current: state } = useRef({ work, isKept: true, timer: /** @type {any} */ (0) });
  const keep = () => {
    clearTimeout(state.timer);
    state.isKept ||= unsaved.set(target, state.work && stringify(state.work));
  };
  useLayoutEffect(() => {
    const leave = (/** @type {Event} */ event) => {
      keep();
      if (!state.isKept && state.work) event.preventDefault();
    };
    addEventListener("beforeunload", leave);
    document.addEventListener("visibilitychange", keep);
    return () => {
      keep();
      removeEventListener("beforeunload", leave);
      document.removeEventListener("visibilitychange", keep);
    };
  }, []);
  const change = (/** @type {Work | null} */ next) => {
    clearTimeout(state.timer);
    Object.assign(state, { work: next, isKept: false, timer: setTimeout(keep, next ? KEEP_AFTER_MS : 0) });
    setWork(next);
  };
  return [work, change];
}

/**
 * @param {Target} target The same for the life of the component.
 * @param {number} named The version in the address, or 0.
 * @param {string | undefined} starter
 */
export function useWork(target, named, starter) {
  const saved = useSaved(target, named, starter);
  const [stored, setStored] = useKept(target);
  // What was just saved stays on screen while its version loads.
  const [sent, setSent] = useState(/** @type {Version | null} */ (null));
  const isPast = !!useAsOf();
  /** Work on one version is put aside while another is looked at. */
  const aside = !isPast && stored && named && named !== stored.base.version ? stored : null;
  const work = isPast || aside ? null : stored;

  const prompt = saved.data?.prompt;
  const shown = saved.loading && sent?.version === named ? sent : saved.data?.version;
  const base = work?.base ?? shown ?? { version: 0, content: {} };
  const known = work ?? { latest: Number(prompt?.latest ?? 0), live: liveVersion(prompt) };
  const content = work?.content ?? base.content;
  const [live, latest] = [liveVersion(prompt), prompt?.latest ?? 0];
  const labelMoved = live && live !== known.live && live !== base.version;

  return {
    saved,
    prompt,
    base,
    content,
    aside,
    /** The content as JSON. */
    text: useMemo(() => stringify(content), [content]),
    isDirty: !!work,
    /** What a save expects the newest version to be. */
    knownLatest: prompt ? known.latest : 0,
    /** A version that went live or was saved since the work began, or 0. */
    incoming: /** @type {number} */ (labelMoved ? live : latest > known.latest ? latest : 0),
    /** @param {Content} next */
    edit(next) {
      const isSame = stringify(next) === stringify(base.content);
      setStored(isSame ? null : { latest: known.latest, live: known.live, base, content: next });
    },
    /**
     * Takes note of an incoming version, and with `merged` goes on from it.
     * @param {Version} theirs
     * @param {Content} [merged]
     */
    settle(theirs, merged) {
      const seen = {
        latest: Math.max(known.latest, theirs.version),
        live: theirs.version === live ? live : known.live,
      };
      const next = merged ? { base: theirs, content: merged } : { base, content };
      setStored(stringify(next.content) === stringify(next.base.content) ? null : { ...seen, ...next });
    },
    discard: () => setStored(null),
    /** @param {number} version */
    savedAs(version) {
      setSent({ version, content });
      setStored(null);
    },
  };
}

/** @typedef {ReturnType<typeof useWork>} Editing */
