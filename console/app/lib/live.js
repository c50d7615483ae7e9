// The one connection to `/v1/watch` that all views share.
import { events, send } from "./api.js";
import { useLayoutEffect, useRef } from "./html.js";
import { Store } from "./store.js";

/** @typedef {{revision: number, history: string, events: any[]}} Commit */

/** The daemon sends a comment every 15 s. */
const SILENCE_MS = 40_000;

/** @type {Store<"connecting" | "live" | "offline">} */
export const connection = new Store(/** @type {any} */ ("connecting"));
/** @type {Store<Commit | null>} */
const commits = new Store(/** @type {any} */ (null));

/**
 * A hook: calls `listener` with each new commit, and with null after a gap in which anything may have changed.
 * @param {(commit: Commit | null) => void} listener
 */
export function useCommits(listener) {
  const newest = useRef(listener);
  newest.current = listener;
  useLayoutEffect(() => commits.subscribe((commit) => newest.current(commit)), []);
}

/**
 * @param {AbortSignal} stop
 * @param {string | undefined} after
 */
async function listen(stop, after) {
  for (let failures = 0; !stop.aborted; failures++, after = undefined) {
    const silent = new AbortController();
    let timer = setTimeout(() => silent.abort(), SILENCE_MS);
    try {
      const response = await send("GET", "watch", { query: { after }, signal: AbortSignal.any([stop, silent.signal]) });
      failures = 0;
      connection.set("live");
      if (after === undefined) commits.set(null);
      for await (const { data } of events(response)) {
        clearTimeout(timer);
        timer = setTimeout(() => silent.abort(), SILENCE_MS);
        if (data) commits.set(data);
      }
    } catch {
      // However it ended, the page now says that it may be behind, and tries again.
    }
    clearTimeout(timer);
    if (stop.aborted) return;
    connection.set("offline");
    await new Promise((resume) => setTimeout(resume, Math.min(5000, 250 * 2 ** failures)));
  }
}

/**
 * Follows the log while the tab is visible. A browser has six connections to a host, so hidden tabs give theirs up.
 * @param {string | undefined} after A revision that no view has read before.
 * @returns {() => void} Stops.
 */
export function follow(after) {
  let stop = new AbortController();
  const restart = () => {
    stop.abort();
    stop = new AbortController();
    connection.set("connecting");
    if (!document.hidden) void listen(stop.signal, after);
    after = undefined;
  };
  restart();
  document.addEventListener("visibilitychange", restart);
  return () => {
    document.removeEventListener("visibilitychange", restart);
    stop.abort();
  };
}
