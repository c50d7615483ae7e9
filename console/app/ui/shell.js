// The frame around every view: navigation, the state of the connection, and the moment that is shown.
import { signOut } from "../lib/api.js";
import { me } from "../lib/data.js";
import { html, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { connection } from "../lib/live.js";
import { go, here, href, route } from "../lib/router.js";
import { kept, Store } from "../lib/store.js";
import { VIEWS } from "../routes.js";
import { FormDialog } from "./dialog.js";
import { Icon } from "./icons.js";
import { Button, Field, fullTime, Page } from "./parts.js";
import { Empty, Failure, Loading, Toasts } from "./states.js";

const system = matchMedia("(prefers-color-scheme: dark)");
/** Follow it to redraw what cannot use CSS colours, such as a chart. */
export const isDark = new Store(false);

function applyTheme(chosen = kept.get("theme")) {
  document.documentElement.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
  isDark.set(document.documentElement.dataset.theme === "dark");
}
applyTheme();
system.addEventListener("change", () => applyTheme());

/** Choosing what the system has goes back to following it. */
function switchTheme() {
  const other = isDark.value ? "light" : "dark";
  kept.set("theme", isDark.value === system.matches ? other : null);
  applyTheme(other);
}

/** @param {{onClose: () => void}} props */
function MomentDialog({ onClose }) {
  const [[time, revision], set] = useState(["", ""]);
  const show = () => go(here({ at: revision || new Date(time).toISOString() }));
  return html`<${FormDialog} title="See a past moment" confirm="Show" onSubmit=${show} onClose=${onClose}>
    <p class="muted">The whole console then shows what was there, read-only.</p>
    <${Field} label="Time" type="datetime-local" step="1" required=${!revision} value=${time}
      onValue=${(/** @type {string} */ value) => set([value, ""])} />
    <${Field} label="Or a revision" type="number" min="0" value=${revision}
      onValue=${(/** @type {string} */ value) => set(["", value])} />
  <//>`;
}

/** @param {{current: string}} props */
function Navigation({ current }) {
  const [asking, setAsking] = useState(false);
  const state = connection.use();
  const links = [...VIEWS].filter(([, view]) => view.icon);
  return html`<header class="side">
    <a class="brand" href=${href("")}><img src="console/icon.svg" alt="" /><span>promptd</span></a>
    <nav aria-label="Console">
      ${links.map(
        ([path, view]) => html`<a href=${href(path)} aria-current=${path === current ? "page" : undefined}>
          <${Icon} name=${view.icon} />${view.title}
        </a>`,
      )}
    </nav>
    <div class="side-foot">
      <span class="connection ${state}">${{ live: "Live", connecting: "Connecting", offline: "Offline" }[state]}</span>
      <span class="who" title="Signed in as ${me.value.subject}">${me.value.subject}</span>
      <div class="row">
        <${Button} kind="quiet" icon="clock" label="See a past moment" onClick=${() => setAsking(true)} />
        <${Button} kind="quiet" icon="theme" label="Switch between light and dark" onClick=${switchTheme} />
        <${Button} kind="quiet" icon="leave" label="Sign out" onClick=${() => signOut()} />
      </div>
    </div>
    ${asking && html`<${MomentDialog} onClose=${() => setAsking(false)} />`}
  </header>`;
}

/** @param {{at: string | undefined}} props */
function Banner({ at }) {
  const isOffline = connection.use() === "offline";
  return html`<div class="banners" role="status">
    ${isOffline && html`<p class="banner bad">The daemon cannot be reached, so this may be out of date. Retrying…</p>`}
    ${
      at &&
      html`<p class="banner">
        <span>As of <b>${/^\d+$/.test(at) ? `revision ${at}` : fullTime(at)}</b>, read-only.</span>
        <a href=${here({ at: null })}>Back to now</a>
      </p>`
    }
  </div>`;
}

/** @param {{view: import("../routes.js").View, query: Record<string, string>}} props */
function Current({ view, query }) {
  const [loaded, setLoaded] = useState(/** @type {{default?: unknown, error?: unknown}} */ ({}));
  const [crash, recover] = useErrorBoundary(reportError);
  useLayoutEffect(() => void view.load().then(setLoaded, (error) => setLoaded({ error })), []);
  useEffect(() => void (crash && recover()), [query]);
  if (crash || loaded.error) {
    const retry = () => location.reload();
    return html`<${Page} title=${view.title}><${Failure} error=${crash ?? loaded.error} retry=${retry} /><//>`;
  }
  return loaded.default ? html`<${loaded.default} query=${query} />` : html`<${Loading} />`;
}

export function Shell() {
  const { view: path, query } = route.use();
  const [view, main] = [VIEWS.get(path), useRef(/** @type {HTMLElement | null} */ (null))];
  useLayoutEffect(() => {
    scrollTo(0, 0);
    // The link that led here is gone, and the keyboard's place with it.
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [path, query.name]);
  return html`<div class="shell">
    <button type="button" class="button skip" onClick=${() => main.current?.focus()}>Skip to the content</button>
    <${Navigation} current=${view?.under ?? path} />
    <main ref=${main} tabindex="-1">
      <${Banner} at=${query.at} />
      ${
        view
          ? html`<${Current} key=${path} view=${view} query=${query} />`
          : html`<${Page} title="Not found">
              <${Empty} icon="search" title="The console has no such page"><a href=${href("")}>Go to the library</a><//>
            <//>`
      }
      <${Toasts} />
    </main>
  </div>`;
}
