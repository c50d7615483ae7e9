// The log by commit, newest first.
import { get } from "../../lib/api.js";
import { useLoad } from "../../lib/data.js";
import { count, html, loadStyle } from "../../lib/html.js";
import { href } from "../../lib/router.js";
import { fullTime } from "../../ui/parts.js";
import { EventSentence } from "./sentences.js";

await loadStyle(new URL("../audit.css", import.meta.url));

/** A page that a filter leaves empty is followed by at most this many more, before the reader is asked. */
const TRIES = 20;
const EVENTS_OF_A_COMMIT = 4;
/** Where a commit is too long to show, these give way to what changed for consumers. */
const MINOR = ["prompt.created", "scope.created", "prompt.described", "file.claimed", "version.saved"];

/**
 * About `limit` events that pass `filter`, as one list for each commit.
 * @param {Record<string, string | undefined>} filter
 * @param {number} limit
 */
export function useCommitPage(filter, limit) {
  const { actor, type = "", after, until } = filter;
  const read = async (/** @type {AbortSignal} */ signal, /** @type {string | undefined} */ at) => {
    /** @type {Map<number, any[]>} */
    const commits = new Map();
    let [next, found, tries] = [after, 0, 0];
    do {
      const query = { ...filter, until: at ?? until, after: next, reverse: true, limit: limit - found };
      const page = await get("events", query, signal);
      for (const event of page.events) commits.get(event.revision)?.push(event) ?? commits.set(event.revision, [event]);
      [next, found] = [page.next, found + page.events.length];
    } while (next && found < limit && ++tries < TRIES);
    return { commits: [...commits.values()], next };
  };
  const live = (/** @type {any} */ event) => !after && event.type.startsWith(type) && (!actor || event.actor === actor);
  return useLoad(read, filter, { live });
}

/** @param {{events: any[]}} props */
function Commit({ events }) {
  const [{ revision, time, actor, reason }] = events;
  const isLong = events.length > EVENTS_OF_A_COMMIT;
  const rank = (/** @type {any} */ event) => MINOR.includes(event.type);
  const shown = isLong ? events.toSorted((a, b) => +rank(a) - +rank(b)).slice(0, EVENTS_OF_A_COMMIT - 1) : events;
  const has = (/** @type {string} */ type) => events.some((event) => event.type === type);
  const tone = (has("file.refused") && "bad") || (has("label.moved") && "live") || (has("proposal.opened") && "draft");
  return html`<li class="commit ${tone || ""}">
    <time datetime=${time} title=${fullTime(time)}>${new Date(time).toLocaleTimeString("en-GB")}</time>
    <div class="commit-body">
      ${shown.map((event) => html`<p><${EventSentence} event=${event} /></p>`)}
      ${isLong && html`<p><a href=${href("audit", { revision })}>${count(events.length - shown.length, "more event")}</a></p>`}
      <p class="muted">
        ${actor && html`<a class="plain-link commit-actor" href=${href("audit", { actor })}>${actor}</a>`}
        ${reason && html` · ${reason}`}
      </p>
    </div>
    <div class="commit-links">
      <a href=${href("audit", { revision })} title="Revision ${revision}">r${revision}</a>
      <a href=${href("", { at: revision })} aria-label="View as of revision ${revision}">View as of</a>
    </div>
  </li>`;
}

/** @param {{commits: any[][]}} props */
export function Timeline({ commits }) {
  /** @type {Map<string, any[][]>} */
  const days = new Map();
  for (const events of commits) {
    const day = new Date(events[0].time).toLocaleDateString("en-GB", { dateStyle: "full" });
    days.get(day)?.push(events) ?? days.set(day, [events]);
  }
  return html`<div class="timeline">
    ${[...days].map(
      ([day, ofDay]) => html`<p class="timeline-day" key=${day}>${day}</p>
        <ol key="${day} commits" aria-label=${day}>
          ${ofDay.map((events) => html`<${Commit} key=${events[0].revision} events=${events} />`)}
        </ol>`,
    )}
  </div>`;
}
