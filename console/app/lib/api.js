// Calls to the public API. A route is written without `/v1/`; any other path starts with a slash.
import { queryString, route } from "./router.js";
import { kept, Store } from "./store.js";

/** @typedef {import("./router.js").Query} Query */
/** @typedef {{query?: Query, body?: unknown, signal?: AbortSignal, headers?: Record<string, string>}} Options */

/** @type {Store<string | null>} */
export const session = new Store(kept.get("session"));
/** Why the last session ended, unless the user ended it. */
export const sessionEnd = new Store("");
// Another tab signed in or out.
addEventListener("storage", ({ key }) => key === "promptd:session" && session.set(kept.get("session")));

/** A refusal or failure, with the fields of the daemon's problem. */
export class Problem extends Error {
  /** @param {{status: number, code: string, detail: string, [field: string]: any}} problem */
  constructor(problem) {
    super(problem.detail);
    /** Zero if no answer came. */
    this.status = problem.status;
    this.code = problem.code;
    this.detail = problem.detail;
  }
}

const unreachable = () => new Problem({ status: 0, code: "unreachable", detail: "The daemon cannot be reached." });

/**
 * Gives the response if it is a success, and else throws a `Problem`. A `body` that is a string is sent as it is.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
export async function send(method, path, { query = {}, body, signal, headers } = {}) {
  const bearer = session.value;
  // Relative, so that the console also works below a proxy's prefix.
  const response = await fetch(`.${path.startsWith("/") ? "" : "/v1/"}${path}${queryString(query)}`, {
    method,
    signal,
    cache: "no-store",
    headers: { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json", ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  }).catch((error) => Promise.reject(signal?.aborted ? error : unreachable()));
  if (response.ok) return response;
  const { status } = response;
  const told = await response.json().catch(() => ({}));
  const problem = new Problem({ code: "unexpected_answer", detail: `The answer was ${status}.`, ...told, status });
  if (status === 401 && bearer === session.value && !headers?.Authorization) signOut(problem.detail);
  throw problem;
}

/**
 * @param {string} path
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export const get = async (path, query, signal) => (await send("GET", path, { query, signal })).json();

/**
 * A POST that changes nothing, such as a render or a dry run.
 * @param {string} path
 * @param {unknown} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export const post = async (path, body, signal) => (await send("POST", path, { body, signal })).json();

/**
 * The items of every page of a list.
 * @param {string} path
 * @param {string} key Where a page has its items.
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any[]>}
 */
export async function all(path, key, query, signal) {
  const page = await get(path, query, signal);
  const rest = (page.next ?? null) === null ? [] : await all(path, key, { ...query, after: page.next }, signal);
  return [...page[key], ...rest];
}

/**
 * A change. If its answer is lost it is sent again under the same key, so it is made once.
 * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export async function write(method, path, body, query) {
  if (route.value.query.at) throw new Problem({ status: 0, code: "as_of", detail: "The past is read-only." });
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  for (let attempt = 1; ; attempt++) {
    try {
      return await (await send(method, path, { body, query, headers })).json();
    } catch (error) {
      if (attempt === 3 || !(error instanceof Problem && [0, 503].includes(error.status))) throw error;
      await new Promise((resume) => setTimeout(resume, 400 * attempt));
    }
  }
}

/**
 * Saves an answer as a file.
 * @param {string} path
 * @param {Query} query
 * @param {string} filename
 */
export async function download(path, query, filename) {
  const href = URL.createObjectURL(await (await send("GET", path, { query })).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * The server-sent events of a response. A comment gives one without data.
 * @param {Response} response
 * @returns {AsyncGenerator<{event: string, data: any}>}
 */
export async function* events(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const lines of blocks.map((block) => block.split("\n"))) {
      const field = (/** @type {string} */ name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
      yield { event: field("event:")?.trim() ?? "message", data: JSON.parse(field("data:") ?? "null") };
    }
  }
}

/** @param {string} secret A token or a sign-in code. Only the session that it starts is kept. */
export async function signIn(secret) {
  if (!/^[ -~]+$/.test(secret)) throw new Problem({ status: 401, code: "invalid", detail: "This is not a token." });
  const answer = await (await send("POST", "sessions", { headers: { Authorization: `Bearer ${secret}` } })).json();
  kept.set("session", answer.session);
  sessionEnd.set("");
  session.set(answer.session);
}

export function signOut(why = "") {
  kept.set("session", null);
  sessionEnd.set(why);
  session.set(null);
}
