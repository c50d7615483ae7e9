//! Parsing and rendering templates: in this process if they are proven bounded, and else in a worker.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Call, Registry};
use crate::api::WorkerStatus;
use crate::decide::Checked;
use crate::model::{At, Content, Error, Name, Result, Scope, limits};
use crate::query::Reader;
use crate::render::{self, Input, Output, Plan};

impl Registry {
    /// Validates content that the caller is about to save, and parses its templates.
    pub async fn check(&self, call: &Call, name: &Name, scope: &Scope, content: Content) -> Result<Checked> {
        self.planner(call).require_author(name, scope)?;
        self.analyse(call, name, scope, content).await
    }

    /// As `check`, for a caller whose right to have this content looked at is known in another way.
    pub async fn analyse(&self, call: &Call, name: &Name, scope: &Scope, mut content: Content) -> Result<Checked> {
        let checked = async {
            self.planner(call).inherit_syntax(name, scope, &mut content)?;
            let packed = Checked::pack(&content)?;
            let findings = match render::needs_worker(&content) {
                true => self.sandbox.analyse(call.actor(), &content).await?,
                false => render::analyse(&content)?,
            };
            Ok(Checked { content: Arc::new(content), packed, findings })
        };
        checked.await.map_err(|error: Error| error.in_prompt(name))
    }

    /// Its templates get `project(id)` with the caller's rights, at the revision `at`, and each id once.
    pub async fn render_in_worker(&self, call: &Call, at: u64, plan: &Arc<Plan>, input: &Input) -> Result<Output> {
        let stored = self.stored.clone();
        let Call { state, caller, .. } = call.clone();
        let found = Mutex::new(HashMap::<String, Value>::new());
        let lookup: render::jinja::ProjectLookup = Arc::new(move |id| {
            let mut found = found.lock();
            if !found.contains_key(id) {
                limits::check_count("project lookups in one render", found.len() + 1, limits::PROJECT_LOOKUPS)?;
                let reader = Reader::new(&state, &*stored, &caller).at(Some(At::Revision(at)))?;
                found.insert(id.into(), Value::Object(reader.project_document(id)?));
            }
            Ok(found[id].clone())
        });
        self.sandbox.render(call.actor(), plan, input, &lookup).await
    }

    /// Holds work that takes a worker more than once to the time limit of one render.
    pub async fn in_worker_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.sandbox.in_time(work).await
    }

    pub fn worker_status(&self) -> WorkerStatus {
        self.sandbox.status()
    }
}
