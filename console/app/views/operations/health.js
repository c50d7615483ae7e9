// Whether all is well: each part of the daemon, and its faults first.
import { write } from "../../lib/api.js";
import { useRead, useRights } from "../../lib/data.js";
import { count, html, useState } from "../../lib/html.js";
import { connection } from "../../lib/live.js";
import { href } from "../../lib/router.js";
import { Badge, Button, Table } from "../../ui/parts.js";
import { Failure, Notice, Sentence, Show, toast } from "../../ui/states.js";
import { Cluster, clusterPart } from "./cluster.js";
import { hasFallenBack, isStale, useConsumers } from "./consumers.js";
import { Traffic } from "./traffic.js";

/** @typedef {{title: string, figure: string, note: string, faults?: unknown[], isOff?: boolean, tab?: string}} Part */

const FILE_ROWS = 100;

/** @param {string} title @param {string} right @returns {Part} */
const hidden = (title, right) => ({ title, figure: "Hidden", note: `Takes ${right}`, isOff: true });

/** @param {any} nats @returns {Part} */
function natsPart(nats) {
  if (!nats) return { title: "NATS", figure: "Off", note: "Not set up", isOff: true };
  const faults = [(!nats.connected || nats.error) && `NATS: ${nats.error ?? "not connected"}`];
  return {
    title: "NATS",
    figure: nats.connected ? "Connected" : "Down",
    note: `${count(nats.lag, "commit")} behind`,
    faults,
  };
}

/** @param {any[]} files @returns {Part} */
function filesPart(files) {
  if (!files.length) return { title: "Files", figure: "None", note: "None loaded", isOff: true };
  const refused = files.filter((it) => it.error).length;
  const faults = [refused && `${count(refused, "file")} could not be loaded, so older text still serves.`];
  return {
    title: "Files",
    figure: files.length.toLocaleString("en"),
    note: refused ? `${refused} refused` : "All loaded",
    faults,
  };
}

/** @param {any[]} webhooks @returns {Part} */
function webhooksPart(webhooks) {
  const [part, lag] = [{ title: "Webhooks", tab: "webhooks" }, Math.max(...webhooks.map((it) => it.behind))];
  if (!webhooks.length) return { ...part, figure: "None", note: "None set up", isOff: true };
  const faults = webhooks.map(({ id, failure }) => failure && `The webhook \`${id}\` is failing: ${failure.error}`);
  return { ...part, figure: String(webhooks.length), note: `${count(lag, "commit")} behind`, faults };
}

/** @param {any} workers @returns {Part} */
function workersPart({ size, running, busy, failed, ...confinement }) {
  if (!size)
    return { title: "Workers", figure: "Off", note: "No sandbox", faults: ["Templates render inside the daemon."] };
  const lacks = ["rlimits", "landlock", "seccomp"].filter((kind) => running && !confinement[kind]);
  const note = [`${running} running`, failed && `${failed} failed so far`, lacks.length && `no ${lacks.join(" or ")}`];
  return { title: "Workers", figure: `${busy} of ${size} busy`, note: note.filter(Boolean).join(", ") };
}

/** @param {import("./consumers.js").Consumer[] | undefined} consumers @returns {Part} */
function consumersPart(consumers) {
  const part = { title: "Consumers", tab: "consumers" };
  if (!consumers?.length) return { ...part, figure: consumers ? "None" : "–", note: "None reported", isOff: true };
  const [stale, fallen] = [isStale, hasFallenBack].map((is) => consumers.filter(is).length);
  const notes = [stale && `${stale} stale`, fallen && `${fallen} on a fallback`].filter(Boolean).join(", ");
  const faults = [notes && `Of ${count(consumers.length, "consumer")}: ${notes}.`];
  return { ...part, figure: consumers.length.toLocaleString("en"), note: notes || "All current", faults };
}

/** @param {{part: Part}} props */
function Tile({ part: { title, figure, note, faults, isOff, tab } }) {
  const tone = faults?.some(Boolean) ? "bad" : "live";
  return html`<${tab ? "a" : "div"} class="card tile ${isOff ? "" : tone}" href=${tab && href("operations", { tab })}>
    <span>${title}</span><b>${figure}</b><small>${note}</small>
  <//>`;
}

/** @param {{files: {source: string, file: string, error?: string}[]}} props */
function Files({ files }) {
  const [error, setError] = useState(/** @type {unknown} */ (null));
  const reload = () =>
    write("POST", "reload", {}).then(() => (setError(null), toast("Read every watched file again.")), setError);
  /** @type {{title: string, class?: string, cell: (file: typeof files[0]) => unknown}[]} */
  const columns = [
    {
      title: "File",
      cell: (it) => html`<code>${it.file}</code>${it.error && html`<pre class="fault">${it.error}</pre>`}`,
    },
    { title: "Source", class: "extra", cell: (it) => it.source },
    {
      title: "State",
      class: "tight",
      cell: (it) => html`<${Badge} tone=${it.error ? "bad" : "live"}>${it.error ? "refused" : "loaded"}<//>`,
    },
  ];
  const [refused, loaded] = [files.filter((it) => it.error), files.filter((it) => !it.error)];
  const table = (/** @type {string} */ label, /** @type {typeof files} */ rows) =>
    html`<${Table} label=${label} columns=${columns} rows=${rows.slice(0, FILE_ROWS)} />
      ${rows.length > FILE_ROWS && html`<small>The first ${FILE_ROWS}. <code>promptd status --json</code> has all.</small>`}`;
  return html`<div class="section-head">
      <h2>Files</h2>
      <${Button} denied=${useRights().denied("prompt:promote")} onClick=${reload}>Read them again<//>
    </div>
    <${Failure} error=${error} />${refused.length > 0 && table("Refused files", refused)}
    ${loaded.length > 0 && html`<details><summary>${count(loaded.length, "file")} loaded</summary>${table("Loaded files", loaded)}</details>`}`;
}

export function Health() {
  const status = useRead("status", {}, { present: true, live: false, every: 3000 });
  const [consumers, { rights }, isOffline] = [useConsumers(), useRights(), connection.use() === "offline"];
  const page = (
    /** @type {any} */ {
      version,
      revision,
      storage_error,
      nats,
      files,
      webhooks = [],
      workers,
      cluster,
      warnings = [],
    },
  ) => {
    const seesFiles = rights?.everywhere.some((it) => ["prompt:read", "audit:read"].includes(it));
    /** @type {Part[]} */
    const parts = [
      {
        title: "Log",
        figure: `r${revision}`,
        note: `promptd ${version}`,
        faults: [storage_error && `Writes are failing: ${storage_error}`],
      },
      consumersPart(consumers.data),
      seesFiles ? filesPart(files) : hidden("Files", "audit:read"),
      natsPart(nats),
      rights?.admin ? webhooksPart(webhooks) : hidden("Webhooks", "admin"),
      workersPart(workers),
      clusterPart(cluster),
    ];
    const faults = parts.flatMap((part) => part.faults ?? []).filter(Boolean);
    faults.push(...warnings.map((/** @type {{message: string}} */ it) => it.message));
    if (isOffline) faults.unshift("The daemon cannot be reached. What follows is the last that it said.");
    const fine = rights?.admin ? "All is well." : "All that this token can see is well.";
    return html`<${Notice} tone=${faults.length ? "bad" : "live"}>
        ${faults.length ? faults.map((text) => html`<p><${Sentence} text=${text} /></p>`) : html`<b>${fine}</b>`}
      <//>
      <${Failure} error=${consumers.error} retry=${consumers.reload} />
      <div class="tiles">${parts.map((part) => html`<${Tile} part=${part} />`)}</div>
      <div class="section-head"><h2>Traffic</h2><small>Of this daemon, since you opened this view</small></div>
      <${Traffic} />
      ${cluster && html`<${Cluster} cluster=${cluster} />`} ${files.length > 0 && html`<${Files} files=${files} />`}`;
  };
  return html`<${Show} of=${status}>${page}<//>`;
}
