import { sessionEnd, signIn } from "../lib/api.js";
import { html, useState } from "../lib/html.js";
import { Button, Field } from "./parts.js";
import { Failure } from "./states.js";

export function SignIn() {
  const [token, setToken] = useState("");
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn(token.trim()).catch((error) => sessionEnd.set(error.message));
  };
  return html`<main class="gate">
    <form class="card stack" onSubmit=${submit}>
      <h1 class="brand"><img src="console/icon.svg" alt="" />Sign in to promptd</h1>
      <p class="muted">Run <code>promptd open</code> in a terminal, or paste the token that you were given.</p>
      <${Failure} error=${sessionEnd.use()} />
      <${Field}
        label="Token"
        type="password"
        autocomplete="current-password"
        hint="This browser keeps a session for 12 hours, and not the token."
        required
        autofocus
        value=${token}
        onValue=${setToken}
      />
      <${Button} type="submit" kind="primary">Sign in<//>
    </form>
  </main>`;
}
