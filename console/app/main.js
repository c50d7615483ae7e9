import { send, session, sessionEnd, signIn } from "./lib/api.js";
import { me } from "./lib/data.js";
import { html, render, useLayoutEffect, useState } from "./lib/html.js";
import { follow } from "./lib/live.js";
import { go, here, route } from "./lib/router.js";
import { VIEWS } from "./routes.js";
import { Shell } from "./ui/shell.js";
import { SignIn } from "./ui/sign-in.js";
import { Failure, toast } from "./ui/states.js";

function SignedIn() {
  const [state, setState] = useState(/** @type {{ready?: boolean, error?: unknown}} */ ({}));
  const [attempt, setAttempt] = useState(0);
  useLayoutEffect(() => {
    const stop = new AbortController();
    const start = async () => {
      const response = await send("GET", "rights", { signal: stop.signal });
      me.set(await response.json());
      stop.signal.addEventListener("abort", follow(response.headers.get("Promptd-Revision") ?? undefined));
      setState({ ready: true });
    };
    start().catch((error) => setState({ error }));
    return () => stop.abort();
  }, [attempt]);
  if (state.ready) return html`<${Shell} />`;
  const retry = () => setAttempt(attempt + 1);
  return state.error ? html`<main class="gate"><${Failure} error=${state.error} retry=${retry} /></main>` : null;
}

function App() {
  const current = session.use();
  return current ? html`<${SignedIn} key=${current} />` : html`<${SignIn} />`;
}

/** Signs in with the code of a link from `promptd open`, and takes it out of the address. */
async function redeem() {
  const { code } = route.value.query;
  if (!code) return;
  go(here({ code: null }), { replace: true });
  await signIn(code).catch((error) => (session.value ? toast(error.message) : sessionEnd.set(error.message)));
}

// Fetches the view's code beside the first requests. The shell reports a failure.
VIEWS.get(route.value.view)
  ?.load()
  .catch(() => {});
await redeem();
route.subscribe(redeem);
render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
