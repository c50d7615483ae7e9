// The run panel: sends what is on screen to its model, alone or beside a saved version.
import { events, Problem, send } from "../../lib/api.js";
import { count, html, useLayoutEffect, useRef, useState } from "../../lib/html.js";
import { go, here, href } from "../../lib/router.js";
import { Badge, Button, Field } from "../../ui/parts.js";
import { Empty, Failure } from "../../ui/states.js";
import { Turn } from "./preview.js";

/** @typedef {{title: string, request: () => Promise<string>}} Side */
/** @typedef {{title: string, text: string, ran?: any, error?: any, isStopped?: boolean}} Result */

/**
 * @param {Side} side
 * @param {AbortSignal} signal
 * @param {(changes: Partial<Result>) => void} report
 */
async function run(side, signal, report) {
  let text = "";
  try {
    for await (const { event, data } of events(await send("POST", "run", { body: await side.request(), signal }))) {
      if (event === "delta") report({ text: (text += data.text) });
      if (event === "error") throw new Problem(data);
      if (event === "done") return report({ ran: data, text: data.output ?? "" });
    }
    throw new Error("The connection ended before the answer did.");
  } catch (error) {
    report(signal.aborted ? { isStopped: true } : { error });
  }
}

/** @param {number} share */
const percent = (share) => `${Number((share * 100).toFixed(1))}%`;

/** @param {{id: string, answer: any, hasOdds: boolean}} props */
function Answer({ id, answer, hasOdds }) {
  const { type, noul, choice, score, legend = {}, confidence, probabilities = {} } = answer;
  const value = type === "noul" ? (noul >= 0.5 ? "yes" : "no") : (choice ?? Number(score.toFixed(2)));
  const level = (/** @type {string | number} */ key) =>
    typeof legend[key] === "string" ? `${key} · ${legend[key]}` : key;
  /** @type {[string, number][]} */
  const odds = Object.entries(type === "noul" ? { yes: noul, no: 1 - noul } : probabilities);
  return html`<div class="answer" role="group" aria-label="Answer ${id}">
    <div class="row">
      <h4 class="grow">${id}</h4>
      ${confidence !== undefined && html`<small>confidence ${percent(confidence)}</small>`}
      <${Badge} tone="accent"><b>${type === "score" ? level(value) : value}</b><//>
    </div>
    ${
      hasOdds &&
      odds.map(
        ([key, share]) => html`<div class="odds">
          <span>${type === "score" ? level(key) : key}</span>
          <span class="bar"><span style=${{ width: percent(share) }} /></span>
          <span>${percent(share)}</span>
        </div>`,
      )
    }
  </div>`;
}

/** @param {{result: Result}} props */
function Outcome({ result: { title, text, ran, error, isStopped } }) {
  const isRunning = !ran && !error && !isStopped;
  const tokens = (/** @type {number | null} */ number) => number?.toLocaleString("en") ?? "?";
  return html`<section class="outcome" aria-label="Run of ${title}" aria-busy=${isRunning}>
    <div class="row">
      <h3 class="grow">${title}</h3>
      <small role="status">${isRunning ? "Running…" : isStopped ? "Stopped" : (ran?.answered_by ?? ran?.model_id)}</small>
    </div>
    ${text && html`<pre class="output">${text}</pre>`}
    ${Object.entries(ran?.answers ?? {}).map(([id, it]) => html`<${Answer} id=${id} answer=${it} hasOdds=${!ran.structured_output} />`)}
    ${ran?.structured_output && html`<small>A text model gave these answers, so they have no probabilities.</small>`}
    ${ran?.tool_calls?.map(
      (/** @type {any} */ call) =>
        html`<${Turn} role="asks for ${call.name}"><pre>${JSON.stringify(call.arguments, null, 2)}</pre><//>`,
    )}
    <${Failure} error=${error} />
    ${
      ran &&
      html`<small>
          ${tokens(ran.usage?.input_tokens)} tokens in, ${tokens(ran.usage?.output_tokens)} out · ${(ran.duration_ms / 1000).toFixed(2)} s
          ${ran.unresolved.length > 0 && ` · ${count(ran.unresolved.length, "placeholder")} sent as text`}
        </small>
        <details><summary>The request that was sent</summary><pre>${JSON.stringify(ran.request, null, 2)}</pre></details>`
    }
  </section>`;
}

/**
 * @param {{sides: Side[], stamp: string, against: string, versions: [string, string][], denied: string,
 *   hasModel: boolean, isShown: boolean}} props `stamp` changes with anything that a run depends on.
 */
export function RunPanel({ sides, stamp, against, versions, denied, hasModel, isShown }) {
  const [{ results, ranWith }, setRun] = useState({ results: /** @type {Result[]} */ ([]), ranWith: "" });
  const stop = useRef(new AbortController());
  const isRunning = results.some((it) => !it.ran && !it.error && !it.isStopped);

  const start = () => {
    if (denied || isRunning) return;
    const { signal } = (stop.current = new AbortController());
    setRun({ results: sides.map(({ title }) => ({ title, text: "" })), ranWith: stamp });
    sides.forEach((side, index) =>
      run(side, signal, (changes) =>
        setRun((old) => ({ ...old, results: old.results.with(index, { ...old.results[index], ...changes }) })),
      ),
    );
  };
  useLayoutEffect(() => () => stop.current.abort(), []);
  useLayoutEffect(() => {
    const onKey = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || document.querySelector("dialog")) return;
      go(here({ panel: "run" }), { replace: true });
      start();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });

  if (!isShown) return null;
  const why = hasModel
    ? "A run sends what is on screen, saved or not, to its model. It spends the provider's credit."
    : html`Name a model in the form first. An administrator adds models under <a href=${href("operations")}>Operations</a>.`;
  return html`<div class="run" role="region" aria-label="Run">
    <div class="run-bar">
      ${
        isRunning
          ? html`<${Button} icon="close" onClick=${() => stop.current.abort()}>Stop<//>`
          : html`<${Button} kind="primary" icon="play" denied=${denied} aria-keyshortcuts="Control+Enter" onClick=${start}>Run<//>`
      }
      <${Field} bare label="Compare with" value=${against} onValue=${(/** @type {string} */ next) => go(here({ against: next }), { replace: true })}
        options=${[["", against ? "Alone" : "Compare with…"], ...versions.map(([number, text]) => [number, `Beside ${text}`])]} />
      ${results.length > 0 && ranWith !== stamp && html`<${Badge} tone="draft">changed since this run<//>`}
    </div>
    ${
      results.length
        ? html`<div class="columns outcomes">${results.map((result) => html`<${Outcome} result=${result} />`)}</div>`
        : html`<${Empty} icon=${denied ? "lock" : "play"} title=${denied ? "It cannot be run" : "Nothing has run yet"}>${denied || why}<//>`
    }
  </div>`;
}
