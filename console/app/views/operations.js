// Operations: how the daemon is doing, and what an administrator keeps.
import { html, loadStyle } from "../lib/html.js";
import { here, href } from "../lib/router.js";
import { Page, Tabs } from "../ui/parts.js";
import { Empty } from "../ui/states.js";
import { Consumers } from "./operations/consumers.js";
import { Health } from "./operations/health.js";
import { Models } from "./operations/models.js";
import { Policies } from "./operations/policies.js";
import { Tokens } from "./operations/tokens.js";
import { Webhooks } from "./operations/webhooks.js";

await loadStyle(new URL("./operations.css", import.meta.url));

const TABS = [
  { tab: "", title: "Health", View: Health },
  { tab: "consumers", title: "Consumers", View: Consumers },
  { tab: "webhooks", title: "Webhooks", View: Webhooks },
  { tab: "tokens", title: "Tokens", View: Tokens, hasPast: true },
  { tab: "policies", title: "Policies", View: Policies, hasPast: true },
  { tab: "models", title: "Models", View: Models, hasPast: true },
];

/** @param {{query: Record<string, string>}} props */
export default function Operations({ query }) {
  const current = TABS.find((it) => it.tab === query.tab) ?? TABS[0];
  const tabs = TABS.map((it) => ({
    title: it.title,
    href: href("operations", { tab: it.tab }),
    current: it === current,
  }));
  const now = html`<a class="button" href=${here({ at: null })}>See it now</a>`;
  return html`<${Page} title="Operations" lead="How the daemon is doing, and how it is set up.">
    <${Tabs} label="Operations" tabs=${tabs} />
    <div class="operations">
      ${
        query.at && !current.hasPast
          ? html`<${Empty} icon="clock" title="This has no past" action=${now}>
              It shows how things are going now. Tokens, policies and models can be seen as they were.
            <//>`
          : html`<${current.View} query=${query} />`
      }
    </div>
  <//>`;
}
