//! What any token may ask for beside prompts: projects, policies, models, its own rights, and the state of files.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::Reader;
use crate::api::console::{Rights, ShowRights};
use crate::api::sources::FileStatus;
use crate::api::{
    AsOf, ListProjects, ListTokens, ModelDetails, ModelStatus, Models, Policies, Project, Projects, Settings,
    ShowProject, TokenDetails, Tokens, first_page,
};
use crate::model::{
    Code, Digest, DocumentKind, Error, Kind, Model, Name, Object, Permission, Policy, Provider, Result, Scope, decode,
};
use crate::state::{Catalogue, NOW};

impl<'a> Reader<'a> {
    /// The id can be a template's value, so no error repeats it.
    pub fn project_document(self, id: &str) -> Result<Object> {
        if !self.caller.may_in_some_scope(Permission::ProjectRead, id) {
            return Err(Error::forbidden("this token lacks `project:read` on that project"));
        }
        let digest = self.state.document(DocumentKind::Project, id, self.at);
        decode(
            &self.history.blob(digest.ok_or_else(|| Error::new(Code::ProjectNotFound, "there is no such project"))?)?,
        )
    }

    pub fn project(self, id: String, request: &ShowProject) -> Result<Project> {
        Ok(Project { document: self.at(request.at)?.project_document(&id)?, id })
    }

    pub fn projects(self, request: &ListProjects) -> Result<Projects> {
        let ids = self.state.documents_of(DocumentKind::Project, self.at(request.at)?.at).map(|(id, _)| id);
        let readable = ids.filter(|id| {
            Some(*id) > request.after.as_deref() && self.caller.may_in_some_scope(Permission::ProjectRead, id)
        });
        let (projects, next) = first_page(readable.map(String::from), request.limit, String::clone);
        Ok(Projects { projects, next })
    }

    /// Those that the caller's own writes can meet.
    pub fn policies(self, request: &AsOf) -> Result<Policies> {
        let mut policies = BTreeMap::new();
        for (id, digest) in self.state.documents_of(DocumentKind::Policy, self.at(request.at)?.at) {
            policies.extend(self.shown_policy(digest)?.map(|policy| (id.into(), policy)));
        }
        Ok(Policies { policies })
    }

    /// Without the patterns that match none of the caller's prompts, since those are other teams' names.
    fn shown_policy(self, body: &Digest) -> Result<Option<Policy>> {
        let policy: Policy = decode(&self.history.blob(body)?)?;
        if self.caller.may_everywhere(Permission::AuditRead) {
            return Ok(Some(policy));
        }
        let concerns = |pattern: &str| {
            self.caller.grants.iter().any(|grant| grant.is_about_prompts() && grant.names.overlaps(pattern))
        };
        Ok(Some(Policy { names: policy.names.filtered(concerns), ..policy }).filter(|policy| !policy.names.is_empty()))
    }

    /// Without its secrets, even though they are sealed. Null for a policy that does not concern the caller.
    pub(super) fn shown_document(self, kind: DocumentKind, body: &Digest) -> Result<Value> {
        if kind == DocumentKind::Policy {
            return Ok(json!(self.shown_policy(body)?));
        }
        let mut document: Value = decode(&self.history.blob(body)?)?;
        if let Some(fields) = document.as_object_mut().filter(|_| kind != DocumentKind::Project) {
            fields.retain(|key, _| !key.starts_with("sealed"));
        }
        Ok(document)
    }

    /// Any token may list them: an author has to choose one.
    pub fn models(self, request: &AsOf) -> Result<Models> {
        let catalogue = self.at(request.at)?.catalogue();
        Ok(Models { models: catalogue.models.keys().filter_map(|slug| model_details(catalogue, slug)).collect() })
    }

    pub fn model(self, slug: &str, request: &AsOf) -> Result<ModelDetails> {
        model_details(self.at(request.at)?.catalogue(), slug).ok_or_else(|| DocumentKind::Model.not_found(slug))
    }

    pub fn settings(self, request: &AsOf) -> Result<Settings> {
        Ok(Settings { condensing_model: self.at(request.at)?.catalogue().condensing_model.clone() })
    }

    pub(super) fn catalogue(self) -> &'a Catalogue {
        self.state.catalogue(self.at)
    }

    pub(super) fn model_status(self, name: &str, kind: Kind) -> ModelStatus {
        let entry = self.catalogue().entry(name);
        ModelStatus {
            model_id: entry.map(|(model, _)| model.model_id.clone()),
            model_driver: entry.map(|(_, provider)| provider.driver),
            model_usable: entry.is_some() && self.catalogue().usable(name, kind).is_ok(),
        }
    }

    /// For the daemon to call, and not to show. A call is made now, also in a render of the past.
    pub fn callable_model(self, name: &str, kind: Kind) -> Result<(&'a Model, &'a Provider)> {
        self.state.catalogue(NOW).usable(name, kind)
    }

    /// Disabling the model leaves the condensing to callers again.
    pub fn condensing_model(self) -> Option<&'a str> {
        let model = self.state.catalogue(NOW).condensing_model.as_deref();
        model.filter(|model| self.callable_model(model, Kind::Generative).is_ok())
    }

    pub fn rights(self, request: &ShowRights) -> Rights {
        let caller = self.caller;
        let scope = request.scope.clone().unwrap_or_default();
        let holds = |permission: &Permission| match (&request.name, &request.label) {
            (Some(name), Some(label)) if matches!(permission, Permission::Promote | Permission::AgentWrite) => {
                caller.may_move(*permission, name, &scope, label)
            }
            (Some(name), _) => caller.may(*permission, name, &scope),
            (None, _) => caller.may_somewhere(*permission),
        };
        let pointer = request.name.as_ref().zip(request.label.as_ref());
        Rights {
            subject: caller.actor.subject.to_string(),
            token: caller.actor.token,
            admin: caller.is_admin(),
            permissions: Permission::ALL.into_iter().filter(holds).collect(),
            everywhere: Permission::ALL.into_iter().filter(|permission| caller.may_everywhere(*permission)).collect(),
            may_set_label: pointer.map(|(name, label)| caller.may_set_label(name, &scope, label)),
        }
    }

    /// All of them for an administrator; for anyone else, the token that asks.
    pub fn tokens(self, request: &ListTokens) -> Result<Tokens> {
        let at = self.at(request.at)?.at;
        let is_admin = self.caller.is_admin();
        let later =
            self.state.tokens().take_while(|token| token.since <= at).filter(|token| Some(token.id.0) > request.after);
        let details =
            later.filter(|token| is_admin || Some(token.id) == self.caller.actor.token).map(|token| TokenDetails {
                id: token.id,
                name: token.name.clone(),
                subject: token.caller.actor.subject.to_string(),
                grants: token.caller.grants.clone(),
                created: token.created,
                expires: token.expires,
                revoked: token.revoked.is_some_and(|since| since <= at),
            });
        let (tokens, next) = first_page(details, request.limit, |last| last.id.0);
        Ok(Tokens { tokens, next })
    }

    /// Paths give away names and users, and a cause can quote any prompt or layer.
    pub fn file_statuses(self) -> Result<Vec<FileStatus>> {
        let sees_causes = self.caller.may_everywhere(Permission::AuditRead);
        if self.state.files().is_empty() || !sees_causes && !self.caller.may_everywhere(Permission::Read) {
            return Ok(Vec::new());
        }
        let mut hidden = HashSet::new();
        for prompt in self.state.prompts().filter(|_| !sees_causes && !self.sees_every_layer()) {
            let fed = prompt
                .lines()
                .filter(|line| !line.claims.is_empty() && !self.caller.may_see(prompt.name(), &line.scope));
            hidden.extend(fed.flat_map(|line| &line.claims).map(|claim| &claim.file));
        }
        let cause = |(_, cause)| match sees_causes {
            true => self.history.text(&cause),
            false => Ok("refused; a token with `audit:read` sees why".into()),
        };
        let statuses = self.state.files().iter().filter(|(file, _)| !hidden.contains(file)).map(|(file, record)| {
            let error = record.refused.map(cause).transpose()?;
            Ok(FileStatus { source: file.source.to_string(), file: file.path.to_string(), error })
        });
        statuses.collect()
    }

    pub fn sees_every_layer(self) -> bool {
        self.caller.may_at_all_scopes(Permission::Read)
    }

    /// For passing on what came of a watched file: whether the caller may read what the file gives.
    pub fn may_read(self, name: &Name, scope: &Scope) -> bool {
        self.caller.may(Permission::Read, name, scope)
    }

    /// For passing on an error that was made for another caller.
    pub fn may_be_told(self, error: &Error) -> bool {
        error.is_fit_for(self.caller)
    }
}

fn model_details(catalogue: &Catalogue, slug: &str) -> Option<ModelDetails> {
    let (model, provider) = catalogue.entry(slug)?;
    let usable = catalogue.usable(slug, model.kind).is_ok();
    Some(ModelDetails { slug: slug.into(), model: model.clone(), driver: provider.driver, usable })
}
