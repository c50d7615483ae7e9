// The nodes of a cluster, and the servers that keep its log.
import { count, html } from "../../lib/html.js";
import { Badge, Table } from "../../ui/parts.js";

/** @typedef {{node: string, state: string, error?: string, nodes: any[], stream?: {replicas: any[]}}} Status */

/** @param {string} state */
const inWords = (state) => state.replace("_", " ");

/**
 * @param {Status | undefined} cluster
 * @returns {import("./health.js").Part}
 */
export function clusterPart(cluster) {
  if (!cluster) return { title: "Nodes", figure: "1", note: "Not a cluster", isOff: true };
  const { nodes, error, stream } = cluster;
  const current = nodes.filter((node) => node.state === "current");
  const faults = [
    error && `This node: ${error}`,
    ...nodes.map((it) => it.state !== "current" && `The node \`${it.name}\` is ${inWords(it.state)}.`),
    ...(stream?.replicas ?? []).map((it) => it.offline && `The log's replica on \`${it.server}\` is offline.`),
  ];
  return { title: "Nodes", figure: `${current.length} of ${nodes.length}`, note: "Have every commit", faults };
}

/** @param {{cluster: Status}} props */
export function Cluster({ cluster: { node: own, nodes, stream } }) {
  /** @type {{title: string, class?: string, cell: (row: any) => unknown}[][]} */
  const [ofNodes, ofReplicas] = [
    [
      {
        title: "Node",
        cell: (it) => html`<b>${it.name}</b> ${it.name === own && html`<${Badge}>this one<//> `}
          ${it.delivers && html`<${Badge}>sends events<//> `}
          ${!it.same_key && html`<${Badge} tone="draft" title="Providers' keys and webhooks need one --secret-key-file.">another secret key<//>`}`,
      },
      {
        title: "State",
        cell: (it) => html`<${Badge} tone=${it.state === "current" ? "live" : "bad"}>${inWords(it.state)}<//>`,
      },
      { title: "Behind", class: "number", cell: (it) => count(it.lag, "commit") },
      { title: "Version", class: "tight extra", cell: (it) => it.version },
    ],
    [
      {
        title: "Replica of the log",
        cell: (it) => html`<b>${it.server}</b> ${it.leader && html`<${Badge}>leader<//>`}`,
      },
      {
        title: "State",
        cell: ({ current, offline }) =>
          html`<${Badge} tone=${current ? "live" : "bad"}>${offline ? "offline" : current ? "current" : "behind"}<//>`,
      },
      { title: "Behind", class: "number", cell: (it) => count(it.lag, "message") },
    ],
  ];
  return html`<div class="section-head"><h2>Cluster</h2></div>
    <${Table} label="Nodes" columns=${ofNodes} rows=${nodes} />
    ${!!stream?.replicas.length && html`<${Table} label="Replicas" columns=${ofReplicas} rows=${stream.replicas} />`}`;
}
