// Keeps several prompts current and in step, with the official NATS client.
//
//   npm ci
//   NATS_URL=nats://127.0.0.1:4222 PROMPTD_TOKEN=... node follow.js team/plan team/act
//
// A message on NATS holds no text. It is a cue to read the prompts from the daemon, in one batch, so that they are
// of one revision. It prints them as a line of JSON whenever one has changed.

import { connect } from "@nats-io/transport-node";

const { NATS_URL = "nats://127.0.0.1:4222", PROMPTD_URL = "http://127.0.0.1:7420", PROMPTD_TOKEN } = process.env;
const references = process.argv.slice(2);

/** @typedef {{history: string, revision: number}} Place */

/**
 * The system text of each reference, or null where it does not render.
 * @returns {Promise<Place & {texts: (string | null)[]}>}
 */
async function read() {
  const response = await fetch(`${PROMPTD_URL}/v1/batch`, {
    method: "POST",
    headers: { authorization: `Bearer ${PROMPTD_TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify({ items: references.map((ref) => ({ render: { ref } })) }),
    signal: AbortSignal.timeout(10_000),
  });
  /** @type {Place & {items: {render?: {system: string}, error?: {detail: string}}[], detail?: string}} */
  const { history, revision, items, detail } = await response.json();
  if (!response.ok) throw new Error(detail);
  for (const { error } of items) if (error) console.error(error.detail);
  return { history, revision, texts: items.map(({ render }) => render?.system ?? null) };
}

/** @type {Awaited<ReturnType<typeof read>> | undefined} */
let held;
let reading = false;

/**
 * A cue that is skipped, or a read that fails, is made up for at the next heartbeat.
 * @param {Place} place
 */
async function cue(place) {
  if (reading || (place.history === held?.history && place.revision <= held.revision)) return;
  reading = true;
  try {
    const [before, now] = [JSON.stringify(held?.texts), await read()];
    held = now;
    if (JSON.stringify(now.texts) !== before) console.log(JSON.stringify(now.texts));
  } catch (error) {
    console.error(`cannot read the prompts: ${error}`);
  } finally {
    reading = false;
  }
}

const nats = await connect({ servers: NATS_URL, maxReconnectAttempts: -1, waitOnFirstConnect: true });
for (const subject of ["promptd.events.>", "promptd.head"]) {
  nats.subscribe(subject, {
    callback: (error, message) => void (error ? console.error(error.message) : cue(message.json())),
  });
}
