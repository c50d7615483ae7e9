import { html } from "../lib/html.js";
import { NameTrail, Page, PromptTabs } from "../ui/parts.js";

/** @param {{query: Record<string, string>}} props */
export default function Editor({ query: { name = "", scope } }) {
  return html`<${Page} title=${name} heading=${html`<${NameTrail} name=${name} />`}>
    <${PromptTabs} name=${name} scope=${scope} current="prompt" />
  <//>`;
}
