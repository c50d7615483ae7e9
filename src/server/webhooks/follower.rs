//! One webhook's walk through the log.
//!
//! An event is sent only once the one before it was accepted, and the cursor moves only past whole commits. So after
//! a crash events can come again, under the same ids, but none is skipped.

use std::sync::Arc;
use std::time::Duration;

use super::WebhookService;
use super::send::Sender;
use crate::api::webhooks::WebhookMessage;
use crate::api::{Cursor, Notice};
use crate::log::write_private;
use crate::model::{Code, Error, Patterns, Result};
use crate::query::{PublicCommit, StoredWebhook};
use crate::registry::Registry;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Commits with nothing to send that may pass before the cursor is saved. Reading them again sends nothing twice.
const UNSAVED: u64 = 1000;
const STANDBY_SAVE: Duration = Duration::from_secs(1);

struct Follower<'a> {
    service: &'a WebhookService,
    registry: &'a Registry,
    webhook: &'a StoredWebhook,
}

pub async fn run(service: Arc<WebhookService>, webhook: StoredWebhook) {
    let registry = &*service.registry;
    let follower = Follower { service: &service, registry, webhook: &webhook };
    let Some(mut delivers) = registry.cluster().map(|cluster| cluster.delivers.subscribe()) else {
        return follower.deliver().await;
    };
    loop {
        let is_own_turn = *delivers.borrow_and_update();
        tokio::select! {
            () = follower.deliver(), if is_own_turn => return,
            () = follower.stand_by(), if !is_own_turn => return,
            _ = delivers.changed() => {}
        }
    }
}

impl Follower<'_> {
    async fn deliver(&self) {
        // What fails here is the key file or the disk. Starting again from the cursor is right for both.
        while let Err(error) = self.follow().await {
            self.back_off(&error).await;
        }
    }

    /// While another node delivers, keeps its cursor here too.
    async fn stand_by(&self) {
        let mut saved = self.saved_place().unwrap_or_default();
        self.service.progress.reached(self.webhook, saved);
        loop {
            tokio::time::sleep(STANDBY_SAVE).await;
            let reached = self.service.progress.of(self.webhook).delivered.min(self.registry.revision());
            if reached > saved {
                saved = self.save(reached).unwrap_or(saved);
            }
        }
    }

    async fn follow(&self) -> Result<()> {
        let registry = self.registry;
        let webhook = self.webhook;
        let endpoint = self.service.endpoint(webhook)?;
        let sender = Sender::new(&endpoint)?;
        let mut revisions = registry.revisions();
        let mut revision = self.starting_place(endpoint.is_restored)?;
        let mut saved = revision;
        loop {
            self.service.progress.reached(webhook, revision);
            if revisions.wait_for(|head| *head > revision).await.is_err() {
                return Ok(());
            }
            revision += 1;
            let PublicCommit { time, mut notices, .. } = registry.inspect(|daemon| daemon.public_commit(revision))?;
            notices.retain(|notice| concerns(&endpoint.names, notice));
            let is_due = !notices.is_empty() || revision - saved >= UNSAVED;
            for data in notices {
                let message = WebhookMessage { kind: data.kind.clone(), timestamp: time, data };
                while let Err(error) = sender.send(&message).await {
                    self.back_off(&error).await;
                }
                self.service.progress.delivered(webhook);
            }
            if is_due {
                saved = self.save(revision)?;
            }
        }
    }

    /// Without a cursor of this history it starts where it was created. After a restore, it has already had those
    /// events under other ids, so it starts at the end.
    fn starting_place(&self, is_restored: bool) -> Result<u64> {
        let elsewhere = Some(self.service.progress.of(self.webhook).delivered).filter(|it| *it > 0);
        match self.saved_place().max(elsewhere) {
            Some(revision) => Ok(revision),
            None => self.save(if is_restored { self.registry.revision() } else { self.webhook.created }),
        }
    }

    fn saved_place(&self) -> Option<u64> {
        let cursor: Cursor = std::fs::read_to_string(self.service.cursor_file(self.webhook)).ok()?.parse().ok()?;
        self.registry.inspect(|daemon| daemon.reader().place_of(&cursor)).ok()
    }

    /// In place, so that no write is still under way once the follower has been stopped.
    fn save(&self, revision: u64) -> Result<u64> {
        let file = self.service.cursor_file(self.webhook);
        let cursor = self.registry.cursor(revision);
        tokio::task::block_in_place(|| write_private(&file, cursor.to_string().as_bytes())).map(|()| revision)
    }

    async fn back_off(&self, error: &Error) {
        let failures = self.service.progress.failed(self.webhook, error);
        if error.code == Code::WebhookGone {
            return std::future::pending().await;
        }
        let wait = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(failures - 1)).min(LONGEST_WAIT);
        tokio::time::sleep(wait.mul_f64(1.0 - fastrand::f64() / 4.0)).await;
    }
}

fn concerns(names: &Patterns, notice: &Notice) -> bool {
    notice.name.iter().chain(&notice.old_name).chain(notice.affects.iter().flatten()).any(|name| names.matches(name))
}
