//! Loading watched, pushed and packaged files. One watched file, or one push, is one commit.

mod copies;
mod defaults;
mod files;
mod load;
mod packaged;
mod parts;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{mpsc, oneshot};

use super::http::{Json, Routes, Wrote};
use crate::api::WithReason;
use crate::api::sources::{Loaded, PushRequest, Pushed, ReloadRequest};
use crate::decide::Write;
use crate::decide::planners::Load;
use crate::model::name::check_title;
use crate::model::{Code, Digest, Error, Result, encode, limits};
use crate::registry::{Call, Registry};

pub use defaults::DEFAULTS_SOURCE;

const PATH_BYTES: usize = 4096;
/// Reloads that wait for the watcher.
const RELOADS: usize = 16;

pub fn add(routes: &mut Routes) {
    let wrote = |body: Loaded| Wrote { revision: body.revision, created: false, body };
    let mut routes = routes.of::<Loader>();
    routes.add("POST /v1/push", "Load a source's files as one commit", move |loader, call, Json(request)| async move {
        loader.push(&call, request).await.map(wrote)
    });
    routes.add("POST /v1/push-parts", "Send a part of a large push ahead", |loader, call, Json(part)| async move {
        loader.hold_part(&call, part).map(Json)
    });
    routes.add("POST /v1/reload", "Read the watched files now", move |loader, call, Json(request)| async move {
        loader.reload(&call, request).await.map(wrote)
    });
    routes.add(
        "POST /v1/seed",
        "Create the packaged prompts that are missing",
        |loader, call, Json(WithReason { reason })| async move {
            let body = packaged::seed(&loader.registry, &call, reason).await?;
            Ok(Wrote { revision: body.revision, created: !body.created.is_empty(), body })
        },
    );
}

pub struct Loader {
    pub registry: Arc<Registry>,
    watcher: OnceLock<mpsc::Sender<Reload>>,
    parts: parts::HeldParts,
    copies: Mutex<copies::Copies>,
    accepted: Counter,
    refused: Counter,
}

/// Asks the watcher to read all its files now.
pub struct Reload {
    pub call: Call,
    pub force: bool,
    pub reply: oneshot::Sender<Result<Loaded>>,
}

/// Of what a file says, so that a new comment or line ending is no change.
pub fn digest_of(prompts: &[Pushed]) -> Digest {
    let said =
        prompts.iter().map(|Pushed { prompt, .. }| (&prompt.name, &prompt.scope, &prompt.content, &prompt.details));
    Digest::of(encode(&said.collect::<Vec<_>>()))
}

impl Loader {
    pub fn new(registry: &Arc<Registry>) -> Self {
        let counter = |name, help| registry.metrics.add(name, help, Counter::default());
        Self {
            registry: registry.clone(),
            watcher: OnceLock::new(),
            parts: parts::HeldParts::default(),
            copies: copies::Copies::read(registry),
            accepted: counter("files_accepted", "Changes of watched files that were loaded"),
            refused: counter("files_refused", "Changes of watched files that were refused"),
        }
    }

    async fn push(&self, call: &Call, request: PushRequest) -> Result<Loaded> {
        let PushRequest { source, label, mut prompts, parts, strategy, prune, check, git, reason } = request;
        prompts.splice(..0, self.parts.take(call.actor(), &parts)?);
        check_title("source", &source)?;
        self.registry.planner(call).require_pusher(&prompts)?;
        if check {
            // It writes nothing, so no writer would find that the node is cut off.
            self.registry.reader(call)?;
        }
        for Pushed { file, prompt } in &prompts {
            limits::check_size("a file's path", file.len(), PATH_BYTES)?;
            if file.is_empty() || file.contains(char::is_control) {
                return Err(
                    Error::new(Code::InvalidField, "a file's path is empty or not printable").in_prompt(&prompt.name)
                );
            }
        }
        let reason = reason.or_else(|| Some(format!("push from `{source}`")));
        let write = &Write { commands: Vec::new(), reason, git };
        let load = &Load { source: source.into(), label, strategy, whole: true, prune, check };
        let accepted = &self.accept(call, prompts).await;
        let plan = |call: Call| async move {
            let (commands, loaded) = self.plan_load(&call, load, accepted).await?;
            Ok(((!check).then(|| Write { commands, ..write.clone() }), loaded))
        };
        load::answer(&accepted.prompts, self.registry.transact(call, plan).await)
    }

    /// For the one watcher.
    pub fn reload_requests(&self) -> mpsc::Receiver<Reload> {
        let (sender, receiver) = mpsc::channel(RELOADS);
        assert!(self.watcher.set(sender).is_ok(), "there is one watcher");
        receiver
    }

    /// Reads every watched file now. Fails with all that are refused; the others are loaded all the same.
    pub async fn reload(&self, call: &Call, ReloadRequest { force }: ReloadRequest) -> Result<Loaded> {
        self.registry.planner(call).require_reloader()?;
        self.registry.reader(call)?;
        self.load_defaults(force.then_some(call)).await?;
        let mut loaded = Loaded { revision: call.revision(), ..Loaded::default() };
        if let Some(watcher) = self.watcher.get() {
            let (reply, answer) = oneshot::channel();
            let sent = watcher.try_send(Reload { call: call.clone(), force, reply });
            sent.map_err(|_| Error::busy(format!("{RELOADS} reloads are already waiting; try again")))?;
            loaded = answer.await.map_err(|_| Error::new(Code::Stopping, "the daemon is stopping"))??;
        }
        // The watcher is often quicker than the reload that follows a save. Its proposals are named all the same, or
        // the caller would take the files to be live.
        loaded.proposals.extend(self.registry.reader(&self.registry.renewed(call))?.waiting_files());
        loaded.proposals.sort_unstable();
        loaded.proposals.dedup();
        Ok(loaded)
    }
}
