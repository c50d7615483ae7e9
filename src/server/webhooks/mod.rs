//! Webhooks, after the Standard Webhooks specification. Each has a follower of the log to itself, so a dead endpoint
//! holds up nothing else.

mod follower;
mod progress;
mod send;
mod settings;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::http::{Id, Json, Query, Routes, Wrote};
use super::writes::write_one;
use crate::api::webhooks::{ChangeWebhook, SetWebhook, WebhookSet, WebhookStatus, Webhooks};
use crate::api::{Nothing, WithReason};
use crate::decide::Command;
use crate::model::{Patterns, Result, WebhookDocument};
use crate::query::{Administrator, StoredWebhook};
use crate::registry::{Call, Registry};

pub fn add(routes: &mut Routes) {
    let mut routes = routes.of::<WebhookService>();
    routes.add("GET /v1/webhooks", "List webhooks", |service, call, Query(Nothing {})| async move {
        Ok(Json(Webhooks { webhooks: service.statuses(service.registry.reader(&call)?.administrator()?)? }))
    });
    routes.add("PUT /v1/webhooks/{id}", "Set a webhook", |service, call, (Id(id), Json(request))| {
        let SetWebhook { url, names, auth_header, rotate_secret, reason } = request;
        let names = Some(names.unwrap_or_else(Patterns::everything));
        change(
            service,
            call,
            id,
            ChangeWebhook {
                url: Some(url),
                names,
                auth_header: Some(auth_header),
                rotate_secret: Some(rotate_secret),
                reason,
            },
        )
    });
    routes.add(
        "PATCH /v1/webhooks/{id}",
        "Change some fields of a webhook",
        |service, call, (Id(id), Json(request))| change(service, call, id, request),
    );
    routes.add(
        "DELETE /v1/webhooks/{id}",
        "Remove a webhook",
        |service, call, (Id(id), Query(WithReason { reason }))| async move {
            write_one(&service.registry, &call, Command::SetWebhook { id, webhook: None }, reason)
                .await
                .map(Wrote::from)
        },
    );
}

async fn change(
    service: Arc<WebhookService>,
    call: Call,
    id: String,
    request: ChangeWebhook,
) -> Result<Wrote<WebhookSet>> {
    let (body, created) = service.change(call, id, request).await?;
    Ok(Wrote { revision: body.revision, created, body })
}

pub struct WebhookService {
    registry: Arc<Registry>,
    progress: progress::Progress,
}

impl WebhookService {
    pub fn new(registry: &Arc<Registry>) -> Self {
        Self {
            registry: registry.clone(),
            progress: progress::Progress::new(&registry.metrics, registry.cluster().map(Arc::as_ref)),
        }
    }

    pub fn start(self: &Arc<Self>, stop: &CancellationToken) {
        tokio::spawn(stop.clone().run_until_cancelled_owned(self.clone().supervise(stop.clone())));
    }

    pub fn statuses(&self, stored: Administrator) -> Result<Vec<WebhookStatus>> {
        let status = |webhook: StoredWebhook| {
            let WebhookDocument { origin, names, auth_header, .. } = stored.webhook_document(&webhook)?;
            let delivered = self.delivered(&webhook);
            let behind = stored.reader().revision().saturating_sub(delivered);
            let failure = self.progress.of(&webhook).failure;
            Ok(WebhookStatus { id: webhook.id, origin, names, auth_header, delivered, behind, failure })
        };
        stored.webhooks().map(status).collect()
    }

    /// Commits that the slowest webhook has not had.
    pub fn lag(&self) -> u64 {
        let slowest = self.all().iter().map(|webhook| self.delivered(webhook)).min();
        slowest.map_or(0, |delivered| self.registry.revision().saturating_sub(delivered))
    }

    pub fn failing(&self) -> u64 {
        self.all().iter().filter(|webhook| self.progress.of(webhook).failure.is_some()).count() as u64
    }

    fn all(&self) -> Vec<StoredWebhook> {
        self.registry.inspect(|daemon| daemon.webhooks().collect())
    }

    fn delivered(&self, webhook: &StoredWebhook) -> u64 {
        self.progress.of(webhook).delivered.max(webhook.created)
    }

    fn cursor_file(&self, webhook: &StoredWebhook) -> PathBuf {
        self.registry.data_file(&format!("webhook-{}.cursor", webhook.created))
    }

    /// Keeps one follower running for each webhook of the newest state.
    async fn supervise(self: Arc<Self>, stop: CancellationToken) {
        let mut running: HashMap<StoredWebhook, JoinHandle<_>> = HashMap::new();
        let mut revisions = self.registry.revisions();
        loop {
            let wanted = self.all();
            for (old, follower) in Vec::from_iter(running.extract_if(|webhook, _| !wanted.contains(webhook))) {
                // Its successor must not start while this one can still send, or write the cursor.
                follower.abort();
                let _ = follower.await;
                self.progress.forget(&old);
                if wanted.iter().all(|webhook| webhook.created != old.created) {
                    // One that stays behind is never read again.
                    let _ = std::fs::remove_file(self.cursor_file(&old));
                }
            }
            for webhook in wanted {
                running.entry(webhook).or_insert_with_key(|webhook| {
                    tokio::spawn(stop.clone().run_until_cancelled_owned(follower::run(self.clone(), webhook.clone())))
                });
            }
            if revisions.changed().await.is_err() {
                return;
            }
        }
    }
}
