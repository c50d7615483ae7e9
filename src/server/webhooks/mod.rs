//! Webhooks, after the Standard Webhooks specification. Each has a follower of the log to itself, so a dead endpoint
//! holds up nothing else.

mod follower;
mod send;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::http::{Id, Json, Query, Routes, Wrote};
use crate::api::webhooks::Webhooks;
use crate::api::{Nothing, WithReason};
use crate::registry::Registry;
use crate::registry::webhooks::{self, Webhook};

pub fn add(routes: &mut Routes) {
    routes.add("GET /v1/webhooks", "List webhooks", |registry, call, Query(Nothing {})| async move {
        call.caller.require_admin()?;
        Ok(Json(Webhooks { webhooks: registry.webhook_statuses(&call)? }))
    });
    routes.add("PUT /v1/webhooks/{id}", "Set a webhook", |registry, call, (Id(id), Json(request))| async move {
        let (body, created) = registry.set_webhook(call, id, request).await?;
        Ok(Wrote { revision: body.revision, created, body })
    });
    routes.add(
        "DELETE /v1/webhooks/{id}",
        "Remove a webhook",
        |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            registry.remove_webhook(&call, id, reason).await.map(Wrote::from)
        },
    );
}

pub fn start(registry: &Arc<Registry>, stop: &CancellationToken) {
    tokio::spawn(stop.clone().run_until_cancelled_owned(supervise(registry.clone(), stop.clone())));
}

/// Keeps one follower running for each webhook of the newest state.
async fn supervise(registry: Arc<Registry>, stop: CancellationToken) {
    let mut running: HashMap<Webhook, JoinHandle<_>> = HashMap::new();
    let mut revisions = registry.revisions();
    let mut documents = None;
    loop {
        let state = registry.state();
        // Most commits change no document, and then share the whole map with the state before.
        if !documents.replace(state.documents.clone()).is_some_and(|seen| seen.ptr_eq(&state.documents)) {
            let wanted: Vec<Webhook> = webhooks::all(&state).collect();
            for (old, follower) in Vec::from_iter(running.extract_if(|webhook, _| !wanted.contains(webhook))) {
                // Its successor must not start while this one can still send, or write the cursor.
                follower.abort();
                let _ = follower.await;
                registry.webhook_progress().forget(&old);
                if wanted.iter().all(|webhook| webhook.created != old.created) {
                    // One that stays behind is never read again.
                    let _ = std::fs::remove_file(registry.webhook_cursor_file(&old));
                }
            }
            for webhook in wanted {
                running.entry(webhook).or_insert_with_key(|webhook| {
                    let follow = follower::run(registry.clone(), webhook.clone());
                    tokio::spawn(stop.clone().run_until_cancelled_owned(follow))
                });
            }
        }
        drop(state);
        if revisions.changed().await.is_err() {
            return;
        }
    }
}
