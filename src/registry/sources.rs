//! Loading watched and pushed files. One watched file, or one push, is one commit.

mod copies;
mod export;
mod load;
mod parts;
mod plan;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{mpsc, oneshot};

use super::metrics::add;
use super::releases::may_see;
use super::{Call, Registry, Write};
use crate::api::sources::{FileStatus, Loaded, PushRequest, Pushed, ReloadRequest, Strategy};
use crate::decide::Command;
use crate::model::name::check_title;
use crate::model::{
    Caller, Code, Digest, Error, Permission, Place, Result, SourceFile, Store, Time, Warning, encode, limits,
};
use crate::state::NOW;
use load::Load;

const PATH_BYTES: usize = 4096;
/// Reloads that wait for the watcher.
const RELOADS: usize = 16;

pub struct Sources {
    watcher: OnceLock<mpsc::Sender<Reload>>,
    parts: parts::Parts,
    copies: Mutex<copies::Copies>,
    accepted: Counter,
    refused: Counter,
}

impl Sources {
    pub fn new(folder: &Path, metrics: &mut prometheus_client::registry::Registry) -> Self {
        Self {
            watcher: OnceLock::new(),
            parts: parts::Parts::default(),
            copies: copies::Copies::read(folder),
            accepted: add(metrics, "files_accepted", "Changes of watched files that were loaded", Counter::default()),
            refused: add(metrics, "files_refused", "Changes of watched files that were refused", Counter::default()),
        }
    }
}

/// Asks the watcher to read all its files now.
pub struct Reload {
    pub caller: Arc<Caller>,
    pub force: bool,
    pub reply: oneshot::Sender<Result<Loaded>>,
}

/// Of what a file says, so that a new comment or line ending is no change.
pub fn digest_of(prompts: &[Pushed]) -> Digest {
    let said =
        prompts.iter().map(|Pushed { prompt, .. }| (&prompt.name, &prompt.scope, &prompt.content, &prompt.details));
    Digest::of(encode(&said.collect::<Vec<_>>()))
}

impl Registry {
    pub async fn push(&self, call: &Call, request: PushRequest) -> Result<Loaded> {
        let PushRequest { source, label, mut prompts, parts, strategy, prune, check, git, reason } = request;
        prompts.splice(..0, self.sources.parts.take(&call.caller, &parts)?);
        check_title("source", &source)?;
        for Pushed { file, prompt } in &prompts {
            limits::check_size("a file's path", file.len(), PATH_BYTES)?;
            if file.is_empty() || file.contains(char::is_control) {
                return Err(
                    Error::new(Code::InvalidField, "a file's path is empty or not printable").in_prompt(&prompt.name)
                );
            }
            // A conflict and a check both show the live text.
            if !call.caller.may(Permission::Update, &prompt.name, &prompt.scope) {
                call.caller.require(Permission::Read, &prompt.name, &prompt.scope)?;
            }
        }
        let reason = reason.or_else(|| Some(format!("push from `{source}`")));
        let load = Load { source: source.into(), label, strategy, whole: true, prune, check };
        self.load(call, &load, prompts, Write { commands: Vec::new(), reason, git }).await
    }

    /// Loads one watched file, unless it is as it was when last accepted. `forced_by` lets it win its conflicts.
    pub async fn load_file(
        &self,
        file: &SourceFile,
        modified: Option<Time>,
        prompts: &[Pushed],
        forced_by: Option<&Caller>,
    ) -> Result<Loaded> {
        let digest = digest_of(prompts);
        let modified = modified.filter(|_| self.cluster().is_some());
        loop {
            match self.load_copy((file, digest, modified), prompts, forced_by).await {
                // Another node's copy came first, and this one has to be judged again.
                Err(error) if error.code == Code::StaleFile => {}
                loaded => return loaded.inspect(|_| self.note_copy(file, digest)),
            }
        }
    }

    async fn load_copy(
        &self,
        copy @ (file, digest, modified): (&SourceFile, Digest, Option<Time>),
        prompts: &[Pushed],
        forced_by: Option<&Caller>,
    ) -> Result<Loaded> {
        let source = Caller::source(&file.source, &file.label);
        let call =
            self.call_as(Caller { actor: forced_by.unwrap_or(&source).actor.clone(), grants: source.grants.clone() });
        let state = &call.state;
        if forced_by.is_none() && self.is_older_copy(state, copy, prompts)? {
            let message = "skipped: another node has loaded a newer copy; `promptd reload --force` loads this one";
            let warning =
                Warning::new("older_copy", message, Place { file: Some(file.path.to_string()), ..Place::default() });
            tracing::warn!(source = ?file.source, warning = ?warning.to_string(), "a watched file is out of date");
            return Ok(Loaded {
                revision: state.revision,
                unchanged: prompts.len(),
                warnings: vec![warning],
                ..Loaded::default()
            });
        }
        let record = state.files.get(file);
        // A prompt that moved to another file may have changed there before it came back.
        let moved = |Pushed { prompt, .. }: &Pushed| {
            let claim = state.find(&prompt.name, NOW).and_then(|it| it.line(&prompt.scope)?.claim(&file.label));
            claim.is_some_and(|it| {
                it.file.source == file.source && it.file != *file && state.files.contains_key(&it.file)
            })
        };
        let is_known =
            record.and_then(|it| it.accepted).is_some_and(|it| it.digest == digest) && !prompts.iter().any(moved);
        let unchanged = if is_known { prompts.len() } else { 0 };
        if is_known && record.is_some_and(|record| record.refused.is_none()) {
            return Ok(Loaded { revision: state.revision, unchanged, ..Loaded::default() });
        }
        let strategy = if forced_by.is_some() { Strategy::Force } else { Strategy::Merge };
        let load = Load {
            source: file.source.clone(),
            label: file.label.clone(),
            strategy,
            whole: false,
            prune: false,
            check: false,
        };
        let reason = format!("{} of a watched file", if forced_by.is_some() { "forced reload" } else { "reload" });
        let replaces = record.and_then(|it| it.accepted).map(|it| it.digest);
        let write = Write::new([Command::AcceptFile { file: file.clone(), digest, modified, replaces }], Some(reason));
        let loaded = self.load(&call, &load, prompts[unchanged..].to_vec(), write).await;
        let loaded = loaded.map_err(|error| error.in_file(&file.path))?;
        self.sources.accepted.inc();
        Ok(Loaded { unchanged: loaded.unchanged + unchanged, ..loaded })
    }

    /// Records why a watched file was not loaded, unless that is on record already.
    pub async fn refuse_file(&self, file: &SourceFile, digest: Digest, error: &Error) -> Result<()> {
        let mut cause = error.to_string();
        cause.truncate(cause.floor_char_boundary(limits::DETAILS_BYTES));
        // The watcher asks at every look, and in a cluster even a write that changes nothing takes a message.
        let last = self.state().files.get(file).and_then(|record| record.refused);
        if last.is_some_and(|(attempt, last)| (attempt.digest, last) == (digest, Digest::of(&cause))) {
            return Ok(());
        }
        if self.note(file, Command::RefuseFile { file: file.clone(), digest, cause }).await? {
            self.sources.refused.inc();
        }
        Ok(())
    }

    /// Takes the refusal of a file that has gone out of the status. What an accepted file said stays on record,
    /// so that it changes nothing if it comes back.
    pub async fn forget_refusal(&self, file: &SourceFile) -> Result<()> {
        if self.state().files.get(file).is_some_and(|record| record.refused.is_some()) {
            self.note(file, Command::ForgetFile(file.clone())).await?;
        }
        Ok(())
    }

    async fn note(&self, file: &SourceFile, command: Command) -> Result<bool> {
        let call = self.call_as(Caller::source(&file.source, &file.label));
        Ok(self.write(&call, Write::new([command], None)).await?.changed)
    }

    /// For the one watcher.
    pub fn reload_requests(&self) -> mpsc::Receiver<Reload> {
        let (sender, receiver) = mpsc::channel(RELOADS);
        assert!(self.sources.watcher.set(sender).is_ok(), "there is one watcher");
        receiver
    }

    /// Reads every watched file now. Fails with all that are refused; the others are loaded all the same.
    pub async fn reload(&self, call: &Call, ReloadRequest { force }: ReloadRequest) -> Result<Loaded> {
        call.caller.require_everywhere(Permission::Promote)?;
        call.caller.require_everywhere(Permission::Read)?;
        self.load_defaults(force.then_some(&call.caller)).await?;
        let Some(watcher) = self.sources.watcher.get() else {
            return Ok(self.with_waiting(call, Loaded { revision: call.state.revision, ..Loaded::default() }));
        };
        let (reply, answer) = oneshot::channel();
        let sent = watcher.try_send(Reload { caller: call.caller.clone(), force, reply });
        sent.map_err(|_| Error::busy(format!("{RELOADS} reloads are already waiting; try again")))?;
        let loaded = answer.await.map_err(|_| Error::new(Code::Stopping, "the daemon is stopping"))??;
        Ok(self.with_waiting(call, loaded))
    }

    /// The watcher is often quicker than the reload that follows a save. Its proposals are named all the same, or the
    /// caller would take the files to be live.
    fn with_waiting(&self, call: &Call, mut loaded: Loaded) -> Loaded {
        let state = self.state();
        let of_sources = state.open_proposals().filter(|it| Caller::is_reserved_subject(&it.subject));
        loaded.proposals.extend(of_sources.filter(|it| may_see(&call.caller, &state, it)).map(|it| it.id));
        loaded.proposals.sort_unstable();
        loaded.proposals.dedup();
        loaded
    }

    pub(super) fn file_statuses(&self, call: &Call) -> Result<Vec<FileStatus>> {
        // Paths give away names, and a cause can quote any prompt or layer.
        let sees_causes = call.caller.may_everywhere(Permission::AuditRead);
        if !sees_causes && !call.caller.may_everywhere(Permission::Read) {
            return Ok(Vec::new());
        }
        let cause = |(_, cause)| match sees_causes {
            true => self.stored.text(&cause),
            false => Ok("refused; a token with `audit:read` sees why".into()),
        };
        let statuses = call.state.files.iter().map(|(file, record)| {
            let error = record.refused.map(cause).transpose()?;
            Ok(FileStatus { source: file.source.to_string(), file: file.path.to_string(), error })
        });
        statuses.collect()
    }
}
