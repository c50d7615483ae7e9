//! Projects, and their lookup from templates.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Call, Registry, Stored};
use crate::api::{ListProjects, Project, Projects, ShowProject, Written, first_page};
use crate::model::{Code, DocumentKind, Error, Object, Permission, Result, Store, decode, limits};
use crate::render::jinja::ProjectLookup;

/// The id is a template's value, so no error repeats it.
fn read(stored: &Stored, call: &Call, id: &str, at: u64) -> Result<Object> {
    if !call.caller.may_in_some_scope(Permission::ProjectRead, id) {
        return Err(Error::forbidden("this token lacks `project:read` on that project"));
    }
    let digest = call
        .state
        .document(DocumentKind::Project, id, at)
        .ok_or_else(|| Error::new(Code::ProjectNotFound, "there is no such project"))?;
    decode(&stored.blob(digest)?)
}

impl Registry {
    pub fn project(&self, call: &Call, id: String, request: &ShowProject) -> Result<Project> {
        Ok(Project { document: read(&self.stored, call, &id, self.revision_at(call, request.at)?)?, id })
    }

    pub fn projects(&self, call: &Call, request: &ListProjects) -> Result<Projects> {
        let ids = call.state.shelf(DocumentKind::Project, self.revision_at(call, request.at)?).map(|(id, _)| id);
        let readable = ids.filter(|id| {
            Some(*id) > request.after.as_deref() && call.caller.may_in_some_scope(Permission::ProjectRead, id)
        });
        let (projects, next) = first_page(readable.map(String::from), request.limit, String::clone);
        Ok(Projects { projects, next })
    }

    /// No document removes the project.
    pub async fn set_project(
        &self,
        call: &Call,
        id: String,
        document: Option<Object>,
        reason: Option<String>,
    ) -> Result<Written> {
        self.set_document(call, DocumentKind::Project, id, document.map(Value::Object), reason).await
    }

    /// Answers `project(id)` for one render: with the caller's rights, at the render's revision, each id once.
    pub(super) fn project_lookup(&self, call: &Call, at: u64) -> ProjectLookup {
        let stored = self.stored.clone();
        let call = call.clone();
        let found = Mutex::new(HashMap::<String, Value>::new());
        Arc::new(move |id| {
            let mut found = found.lock();
            if !found.contains_key(id) {
                limits::check_count("project lookups in one render", found.len() + 1, limits::PROJECT_LOOKUPS)?;
                found.insert(id.into(), Value::Object(read(&stored, &call, id, at)?));
            }
            Ok(found[id].clone())
        })
    }
}
