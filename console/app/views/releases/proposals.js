// The inbox, and one proposal to review.
import { all, write } from "../../lib/api.js";
import { useLoad, useRead } from "../../lib/data.js";
import { html, useState } from "../../lib/html.js";
import { href, useAsOf } from "../../lib/router.js";
import { Changes } from "../../ui/changes.js";
import { ReasonDialog } from "../../ui/dialog.js";
import { Badge, Button, Page, Time } from "../../ui/parts.js";
import { Notice, Sentence, Show } from "../../ui/states.js";
import { Affects, StepLine, Steps, Warnings } from "./effects.js";
import { Rollout } from "./rollout.js";
import { Byline } from "./words.js";

const STEPS_IN_A_LIST = 3;

export const usePending = () =>
  useLoad((signal, at) => all("proposals", "proposals", { status: "pending", at }, signal), "pending", {
    live: (event) => event.type.startsWith("proposal."),
  });

/** @param {{project: {id: string, removed?: boolean}}} props */
const ProjectLine = ({ project: { id, removed } }) =>
  html`<span class="step-line">The project <b>${id}</b>, which templates read, ${removed ? "is removed" : "changes"}</span>`;

/** @param {{proposals: {id: number, steps: any[], project?: any, proposed: any}[]}} props */
export const Inbox = ({ proposals }) =>
  html`<ul class="inbox" aria-label="Proposals">
    ${proposals.map(
      ({ id, steps, project, proposed }) => html`<li key=${id}>
        <div class="grow">
          <b>${proposed.reason || `Proposal ${id}`}</b>
          ${steps.slice(0, STEPS_IN_A_LIST).map((step) => html`<${StepLine} step=${step} />`)}
          ${project && html`<${ProjectLine} project=${project} />`}
          <small>
            ${steps.length > STEPS_IN_A_LIST && `and ${steps.length - STEPS_IN_A_LIST} more · `}Proposed by
            ${" "}${proposed.actor} · <${Time} value=${proposed.time} />
          </small>
        </div>
        <a class="button" href=${href("releases", { proposal: id })} aria-label="Review proposal ${id}">Review</a>
      </li>`,
    )}
  </ul>`;

/** @param {{proposal: any}} props */
function ReviewStatus({ proposal: { status, closed, blocked, cannot_approve, steps } }) {
  const isPresent = !useAsOf();
  if (blocked) return html`<${Notice} tone="bad">It can no longer be approved. <${Sentence} text=${blocked} /><//>`;
  if (!closed) {
    return html`<${Notice} tone="draft">
      None of this is live yet. ${cannot_approve && html`<${Sentence} text="${cannot_approve}." />`}
    <//>`;
  }
  const isApproved = status === "approved";
  return html`<section class="card stack">
    <div>
      <h2>${isApproved ? "Approved" : "Rejected"}</h2>
      <p>${closed.reason}</p>
      <${Byline} ...${closed} />
    </div>
    ${isApproved && isPresent && steps.length > 0 && html`<${Rollout} revision=${closed.revision} steps=${steps} />`}
  </section>`;
}

/** @param {{id: string}} props */
export function Proposal({ id }) {
  const path = `proposals/${encodeURIComponent(id)}`;
  const [found, at] = [useRead(path), useAsOf()];
  const [verdict, setVerdict] = useState(/** @type {"Approve" | "Reject" | null} */ (null));
  const { status, proposed, cannot_approve, cannot_reject, blocked } = found.data ?? {};
  const past = at && "The past is read-only.";
  const actions =
    status === "pending" &&
    html`<${Button} denied=${past ?? cannot_reject} onClick=${() => setVerdict("Reject")}>Reject<//>
      <${Button} kind="primary" icon="check" denied=${past ?? cannot_approve ?? blocked} onClick=${() => setVerdict("Approve")}>
        Approve
      <//>`;
  const tone = { pending: "draft", approved: "live" }[/** @type {string} */ (status)];
  const heading = html`<a class="trail" href=${href("releases")}>Releases / </a>Proposal ${id}`;
  const lead =
    proposed &&
    html`<p class="proposal-reason">${proposed.reason}</p>
      <${Badge} tone=${tone}>${status}<//> <${Byline} ...${proposed} />`;
  return html`<${Page} title="Proposal ${id}" heading=${heading} lead=${lead} actions=${actions}>
    <${Show} of=${found}>
      ${(/** @type {any} */ proposal) => html`<${ReviewStatus} proposal=${proposal} />
        <${Warnings} warnings=${proposal.warnings} />
        ${proposal.affects && html`<${Affects} affects=${proposal.affects} />`}
        <${Steps} steps=${proposal.steps} />
        ${proposal.project && html`<${ProjectLine} project=${proposal.project} />`}
        ${proposal.project?.changes && html`<${Changes} changes=${proposal.project.changes} />`}`}
    <//>
    ${
      verdict &&
      html`<${ReasonDialog} title="${verdict} proposal ${id}" confirm=${verdict} danger=${verdict === "Reject"}
        onSubmit=${(/** @type {string} */ reason) => write("POST", `${path}/${verdict.toLowerCase()}`, { reason }).then(found.reload)}
        onClose=${() => setVerdict(null)}>
        <p>${verdict === "Approve" ? "What you reviewed goes live at once." : "Its versions stay, and nothing goes live."}</p>
      <//>`
    }
  <//>`;
}
