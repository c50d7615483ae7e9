//! What only an administrator reads, or the daemon itself.

use super::Reader;
use crate::model::{
    Digest, DocumentKind, Model, Permission, Place, Policy, Provider, Result, SourceFile, Warning, WebhookDocument,
    decode,
};
use crate::state::NOW;

/// A reader whose caller is known to be an administrator.
#[derive(Clone, Copy)]
pub struct Administrator<'a>(pub(super) Reader<'a>);

/// A webhook as the state names it. It is another value whenever its settings change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoredWebhook {
    pub id: String,
    /// The revision that created it. It tells this webhook from an earlier one with the same id.
    pub created: u64,
    document: Digest,
}

/// The sizes that metrics give.
pub struct Counts {
    pub prompts: usize,
    pub pending_proposals: usize,
    pub failing_files: usize,
}

impl<'a> Reader<'a> {
    pub fn administrator(self) -> Result<Administrator<'a>> {
        self.caller.require_admin().map(|()| Administrator(self))
    }

    pub fn counts(self) -> Result<Counts> {
        self.caller.require_everywhere(Permission::MetricsRead)?;
        Ok(Counts {
            prompts: self.state.next_prompt_id().0 as usize,
            pending_proposals: self.state.open_proposals().count(),
            failing_files: Administrator(self).refused_files().count(),
        })
    }
}

impl<'a> Administrator<'a> {
    pub fn reader(self) -> Reader<'a> {
        self.0
    }

    /// In order of slug.
    pub fn providers(self) -> impl Iterator<Item = (&'a String, &'a Provider)> {
        self.0.catalogue().providers.iter()
    }

    pub fn provider(self, slug: &str) -> Option<&'a Provider> {
        self.0.catalogue().providers.get(slug)
    }

    pub fn model(self, slug: &str) -> Option<&'a Model> {
        self.0.catalogue().models.get(slug)
    }

    pub fn policy(self, id: &str) -> Option<&'a Policy> {
        self.0.state.policies().get(id)
    }

    /// In order of id.
    pub fn webhooks(self) -> impl Iterator<Item = StoredWebhook> {
        let state = self.0.state;
        state.documents_of(DocumentKind::Webhook, NOW).map(|(id, document)| {
            let settings = state.documents()[&(DocumentKind::Webhook, id.into())].newest_first();
            let created = settings.take_while(|(_, body)| body.is_some()).last().map_or(0, |(revision, _)| *revision);
            StoredWebhook { id: id.into(), created, document: *document }
        })
    }

    pub fn webhook_document(self, webhook: &StoredWebhook) -> Result<WebhookDocument> {
        decode(&self.0.history.blob(&webhook.document)?)
    }

    pub fn refused_files(self) -> impl Iterator<Item = &'a SourceFile> {
        self.0.state.files().iter().filter(|(_, record)| record.refused.is_some()).map(|(file, _)| file)
    }

    /// The digests of what a file said when it was refused, and of the cause, unless it has been accepted since.
    pub fn refusal_of(self, file: &SourceFile) -> Option<(Digest, Digest)> {
        self.0.state.files().get(file)?.refused.map(|(attempt, cause)| (attempt.digest, cause))
    }

    /// A warning for each stored pattern that nothing can match. None can be saved now, but format 1 took them.
    pub fn unmatchable_patterns(self) -> Result<Vec<Warning>> {
        let state = self.0.state;
        let mut faults = Vec::new();
        for (id, policy) in state.policies() {
            faults.extend(policy.check_patterns().err().map(|error| (format!("the policy `{id}`"), error)));
        }
        for token in state.tokens().filter(|token| token.revoked.is_none()) {
            let errors = token.caller.grants.iter().filter_map(|grant| grant.check_patterns().err());
            faults.extend(errors.map(|error| (format!("token {} (`{}`)", token.id.0, token.name), error)));
        }
        for webhook in self.webhooks() {
            let error = self.webhook_document(&webhook)?.check_patterns().err();
            faults.extend(error.map(|error| (format!("the webhook `{}`", webhook.id), error)));
        }
        let parts = faults
            .into_iter()
            .flat_map(|(holder, error)| error.into_parts().into_iter().map(move |part| format!("in {holder}, {part}")));
        Ok(parts.map(|message| Warning::new("unmatchable_pattern", message, Place::default())).collect())
    }
}
