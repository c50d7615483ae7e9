//! Edits of single sections. Edits of one line take turns, so only a save, a promotion or a file makes one start again.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::http::{Governed, Json, Routes, Wrote};
use crate::api::edits::{EditPrompt, Edited};
use crate::decide::planners::Adapt;
use crate::model::{Code, Error, Name, Result, Scope, limits};
use crate::registry::{Call, Registry};

/// Edits that may wait for one prompt.
const WAITING: usize = 1024;

type Queue = Arc<tokio::sync::Mutex<()>>;

pub fn add(routes: &mut Routes) {
    routes.of::<Editor>().add(
        "POST /v1/edits",
        "Edit sections or variables",
        |editor, call, Json(request)| async move {
            let body = editor.edit(&call, request).await?;
            Ok(Governed {
                is_proposed: body.proposal.is_some(),
                wrote: Wrote { revision: body.revision, created: body.created, body },
            })
        },
    );
}

pub struct Editor {
    pub registry: Arc<Registry>,
    /// A queue for each prompt and scope that is being edited.
    queues: Mutex<HashMap<(Name, Scope), Queue>>,
}

impl Editor {
    pub fn new(registry: &Arc<Registry>) -> Self {
        Self { registry: registry.clone(), queues: Mutex::default() }
    }

    pub async fn edit(&self, call: &Call, request: EditPrompt) -> Result<Edited> {
        if request.edits.is_empty() {
            return Err(Error::new(Code::InvalidField, "there is nothing to change").in_field("edits"));
        }
        limits::check_count("edits", request.edits.len(), limits::SECTIONS)?;
        self.edit_with(call, request, &|_| Vec::new()).await
    }

    /// As `edit`. `adapt` is called for each attempt.
    pub async fn edit_with(&self, call: &Call, request: EditPrompt, adapt: Adapt<'_>) -> Result<Edited> {
        let registry = &*self.registry;
        let request = &request;
        let scope = &request.scope.clone().unwrap_or_default();
        // Only editors get a place in the queue.
        registry.planner(call).require_editor(&request.name, scope)?;
        let queue = self.queue(&request.name, scope)?;
        let _turn = queue.lock().await;

        let plan = |call: Call| async move {
            let planner = registry.planner(&call);
            let mut edited = planner.apply_edits(request, adapt)?;
            let checked = registry.check(&call, &request.name, scope, std::mem::take(&mut edited.content)).await?;
            let (write, warnings) = planner.save_edits(request, edited, checked);
            Ok((Some(write), warnings))
        };
        let (outcome, warnings) = registry.transact(call, plan).await?;
        let mut edited = registry.planner(&registry.renewed(call)).edited(request, outcome)?;
        edited.warnings.extend(warnings);
        Ok(edited)
    }

    fn queue(&self, name: &Name, scope: &Scope) -> Result<Queue> {
        let mut queues = self.queues.lock();
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        let queue = queues.entry((name.clone(), scope.clone())).or_default();
        if Arc::strong_count(queue) > WAITING {
            return Err(Error::busy(format!("{WAITING} edits of `{name}` are already waiting; try again")));
        }
        Ok(queue.clone())
    }
}
