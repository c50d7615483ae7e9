//! Projects, policies and webhooks: what the log keeps beside prompts.

use serde::Serialize;

use super::Transaction;
use crate::model::name::check_title;
use crate::model::{
    Code, DocumentKind, Error, Event, Object, Permission, Policy, Result, WebhookDocument, encode, limits,
};
use crate::state::NOW;

impl Transaction<'_> {
    /// Templates read projects, so changing one is a promotion of every label that may look it up.
    pub(super) fn set_project(&mut self, id: &str, project: Option<&Object>) -> Result<()> {
        let may_propose = self.caller.require_unlimited(Permission::Update).is_ok();
        self.promote_or_propose(self.caller.require_unlimited(Permission::Promote), may_propose)?;
        self.set_document(DocumentKind::Project, id, project)
    }

    pub(super) fn set_policy(&mut self, id: &str, policy: Option<&Policy>) -> Result<()> {
        self.caller.require_admin()?;
        if let Some(policy) = policy {
            if policy.names.is_empty() || policy.labels.is_empty() || policy.rules.is_empty() {
                return Err(Error::new(
                    Code::InvalidPolicy,
                    "a policy needs a name pattern, a label pattern and a rule",
                ));
            }
            policy.check_patterns()?;
            let policies = self.state.policies();
            limits::check_count(
                "policies",
                policies.len() + usize::from(!policies.contains_key(id)),
                limits::POLICIES,
            )?;
        }
        self.set_document(DocumentKind::Policy, id, policy)
    }

    pub(super) fn set_webhook(&mut self, id: &str, webhook: Option<&WebhookDocument>) -> Result<()> {
        self.caller.require_admin()?;
        if let Some(webhook) = webhook {
            if webhook.names.is_empty() {
                let error = Error::new(Code::InvalidWebhook, "an empty list matches nothing").in_field("names");
                return Err(error.hint("leave it out for every prompt"));
            }
            webhook.check_patterns()?;
            let others = self.state.documents_of(DocumentKind::Webhook, NOW).filter(|(other, _)| *other != id);
            limits::check_count("webhooks", others.count() + 1, limits::WEBHOOKS)?;
        }
        self.set_document(DocumentKind::Webhook, id, webhook)
    }

    /// The caller's right and the document have been checked. No `body` removes it.
    pub(super) fn set_document(&mut self, kind: DocumentKind, id: &str, body: Option<&impl Serialize>) -> Result<()> {
        check_title(kind.as_str(), id)?;
        let bytes = body.map(encode);
        limits::check_size(&format!("the {kind}"), bytes.as_ref().map_or(0, Vec::len), limits::DOCUMENT_BYTES)?;
        let old = self.state.document(kind, id, NOW).copied();
        let new = bytes.map(|bytes| self.blobs.put(bytes));
        match (old, new) {
            (None, None) => return Err(kind.not_found(id)),
            _ if old == new => {}
            _ => self.emit(Event::DocumentSet { kind, id: id.into(), body: new }),
        }
        Ok(())
    }
}
