// Hooks that read from the daemon, and keep what they read current.
import { get } from "./api.js";
import { useLayoutEffect, useRef, useState } from "./html.js";
import { useCommits } from "./live.js";
import { useAsOf } from "./router.js";
import { Store } from "./store.js";

/**
 * @template T
 * @typedef {{data: T | undefined, error: any, loading: boolean, reload: () => void}} Loaded
 */
/**
 * @typedef {object} LoadOptions
 * @property {boolean | ((event: any) => unknown)} [live] Load again after a commit, or one with such an event.
 * @property {number} [every] Also load again at this interval, in milliseconds.
 * @property {boolean} [keep] While a new key loads, go on giving the old key's data.
 */
/** @typedef {{subject: string, token: number, admin: boolean, permissions: string[], everywhere: string[]}} Rights */

/** A busy log reloads a view at most this often. */
const PAUSE_MS = 250;

/**
 * Runs `load` whenever `key` changes, and after commits. Only one load is under way at a time.
 * @template T
 * @param {((signal: AbortSignal, at: string | undefined) => Promise<T>) | null} load Null loads nothing.
 * @param {unknown} key Any JSON.
 * @param {LoadOptions} options
 * @returns {Loaded<T>}
 */
export function useLoad(load, key, { live = true, every, keep = false } = {}) {
  const at = useAsOf();
  const id = JSON.stringify([key, at, !load]);
  const [result, setResult] = useState(/** @type {{id?: string, data?: T, error?: any}} */ ({}));
  const { current } = useRef({ load, reload() {} });
  current.load = load;

  useLayoutEffect(() => {
    const stop = new AbortController();
    let [busy, stale] = [false, false];
    current.reload = async () => {
      stale = true;
      if (busy) return;
      for (busy = true; stale && current.load && !stop.signal.aborted;) {
        stale = false;
        try {
          const data = await current.load(stop.signal, at);
          if (!stop.signal.aborted) setResult({ id, data });
        } catch (/** @type {any} */ error) {
          // While the daemon is away the shell says so, and what was on screen stays.
          if (!stop.signal.aborted) setResult((old) => (old.id === id && error.status === 0 ? old : { id, error }));
        }
        await new Promise((resume) => setTimeout(resume, PAUSE_MS));
      }
      busy = false;
    };
    current.reload();
    const timer = every && setInterval(() => document.hidden || current.reload(), every);
    return () => {
      stop.abort();
      clearInterval(timer);
    };
  }, [id, every]);

  useCommits((commit) => {
    if (commit ? !at && live && (live === true || commit.events.some(live)) : live || result.error) current.reload();
  });
  const fresh = result.id === id;
  const [data, error] = [fresh || keep ? result.data : undefined, fresh ? result.error : undefined];
  return { data, error, loading: !fresh && !!load, reload: () => current.reload() };
}

/**
 * A GET, as of the moment that the console shows. `present` is for routes that take no `at`.
 * @param {string | null} path Null reads nothing.
 * @param {import("./router.js").Query} query
 * @param {LoadOptions & {present?: boolean}} options
 * @returns {Loaded<any>}
 */
export function useRead(path, query = {}, { present = false, ...options } = {}) {
  const read = (/** @type {AbortSignal} */ signal, /** @type {string | undefined} */ at) =>
    get(path ?? "", present ? query : { at, ...query }, signal);
  return useLoad(path === null ? null : read, [path, query], options);
}

/**
 * For `live`: the events that change this prompt or what it renders.
 * @param {string} name
 */
export const about = (name) => (/** @type {any} */ event) =>
  event.name === name || event.old_name === name || event.affects?.includes(name);

/** Who is signed in, and what they may do somewhere. No view is shown before it is set. */
export const me = new Store(/** @type {Rights} */ (/** @type {unknown} */ (null)));

/**
 * What the token may do on a prompt or, with no name, anywhere.
 * `denied(permission)` gives the reason why a change cannot be made, or "" if it can; pass it to a `Button`.
 * @param {{name?: string, scope?: string, label?: string}} target
 */
export function useRights(target = {}) {
  const at = useAsOf();
  const { data, error } = useRead(target.name ? "rights" : null, target, { present: true, live: false });
  /** @type {(Rights & {may_set_label?: boolean}) | undefined} */
  const rights = target.name ? data : me.value;
  const has = (/** @type {string} */ permission) =>
    !!rights && (permission === "admin" ? rights.admin : rights.permissions.includes(permission));
  const denied = (/** @type {string} */ permission) => {
    if (at) return "The past is read-only.";
    if (!rights) return error?.detail ?? "Checking rights…";
    return has(permission) ? "" : `This token lacks ${permission}${target.name ? ` on ${target.name}` : ""}.`;
  };
  return { rights, has, denied };
}
