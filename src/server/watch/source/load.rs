//! Loading the files that were read, and recording those that are refused.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::StreamExt;

use super::{Refusal, Source, Stage};
use crate::api::sources::{Loaded, Pushed};
use crate::decide;
use crate::model::{Code, Digest, Error, ErrorKind, Name, Result, SourceFile, Warning};
use crate::registry::Call;
use crate::server::loader::{Loader, Reload, digest_of};
use crate::server::watch::Report;

/// How long a refusal is held back while files that may lift it are still arriving.
const GRACE: Duration = Duration::from_secs(1);
/// Files whose commits are under way together, so that they share a sync.
const AT_ONCE: usize = 32;
/// Refusals of a template's own text. No change of the registry lifts them, and finding them again can cost a worker.
const OWN_FAULTS: [Code; 4] = [Code::TemplateSyntax, Code::Unsupported, Code::TooMuchWork, Code::TooLarge];

/// Whether the fault is the daemon's, so that the same file may load a moment later.
fn is_passing(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Busy | ErrorKind::Unavailable) || error.code == Code::LostRace
}

/// A user's file is a layer if another file gives the base. Loaded before that one, it would start a personal template,
/// so it is refused until then, like any other layer.
fn check_bases_came_first(loader: &Loader, path: &str, prompts: &[Pushed], bases: &HashSet<&Name>) -> Result<()> {
    let call = loader.registry.call_as_system();
    let planner = loader.registry.planner(&call);
    let has_own_base = |name: &Name| prompts.iter().any(|it| it.prompt.name == *name && it.prompt.scope.is_base());
    let mut early = prompts.iter().map(|it| &it.prompt).filter(|prompt| {
        planner.starts_template(prompt) && bases.contains(&prompt.name) && !has_own_base(&prompt.name)
    });
    early.next().map_or(Ok(()), |prompt| {
        let message = format!("the file with the base of `{}` has not been loaded", prompt.name);
        Err(prompt.locate(path, &Error::new(Code::PromptNotFound, message)))
    })
}

impl Source {
    /// Tries the files that were read, and the refused ones if the registry has changed. Tells whether another
    /// round may get further.
    pub async fn load(&mut self, loader: &Loader, reload: Option<&Reload>, report: &mut Report) -> bool {
        let revision = loader.registry.revision();
        let fresh = self.files.values().filter_map(|file| match &file.stage {
            Stage::Read(prompts) => Some((file, prompts)),
            _ => None,
        });
        let retried = self.files.values().filter_map(|file| match &file.stage {
            Stage::Refused(it) if it.tried != revision || is_passing(&it.error) => Some((file, &it.prompts)),
            _ => None,
        });
        let given = self.files.values().flat_map(|file| &file.gives);
        let bases: HashSet<&Name> = given.filter(|(_, scope)| scope.is_base()).map(|(name, _)| name).collect();
        let mut lines = HashSet::new();
        let mut attempts = Vec::new();
        for (tracked, prompts) in fresh.chain(retried).filter(|(_, prompts)| !prompts.is_empty()) {
            // Of two files with the same prompt, the second waits a round, and then finds it taken.
            if tracked.gives.iter().all(|line| !lines.contains(line)) {
                lines.extend(&tracked.gives);
                attempts.push(self.attempt(loader, &tracked.entry.path, prompts, &bases, reload));
            }
        }
        let results: Vec<_> = futures_util::stream::iter(attempts).buffered(AT_ONCE).collect().await;

        let mut progress = false;
        for (path, result) in results {
            let (mut prompts, last) = match std::mem::replace(&mut self.tracked(&path).stage, Stage::Done) {
                Stage::Read(prompts) => (prompts, None),
                Stage::Refused(refusal) => (refusal.prompts, refusal.recorded.then_some(refusal.error)),
                _ => continue,
            };
            match result {
                Ok(loaded) => {
                    progress = true;
                    if !loaded.prompts.is_empty() {
                        tracing::info!(source = ?self.name, file = ?path, revision = loaded.revision, "loaded a file");
                        loaded.warnings.iter().for_each(|warning| self.log(warning));
                    }
                    let reader = reload.map(|reload| loader.registry.serving_reader(&reload.call));
                    if let Some(reader) = reader.filter(|reader| self.files[&path].is_readable_by(*reader)) {
                        report.loaded.prompts.extend(loaded.prompts);
                        report.loaded.proposals.extend(loaded.proposals);
                        report.loaded.unchanged += loaded.unchanged;
                        // The source was told of every layer that its file strands.
                        let may_be_told =
                            |warning: &Warning| warning.code != decide::STRANDED_OVERRIDE || reader.sees_every_layer();
                        report.loaded.warnings.extend(loaded.warnings.into_iter().filter(may_be_told));
                    }
                }
                Err(error) => {
                    let digest = digest_of(&prompts);
                    let recorded = last.as_ref() == Some(&error);
                    prompts.retain(|_| !OWN_FAULTS.contains(&error.code));
                    let refusal = Refusal { error, digest, prompts, tried: revision, recorded };
                    self.tracked(&path).stage = Stage::Refused(Box::new(refusal));
                }
            }
        }
        progress || self.files.values().any(|file| matches!(file.stage, Stage::Read(_)))
    }

    async fn attempt(
        &self,
        loader: &Loader,
        path: &str,
        prompts: &[Pushed],
        bases: &HashSet<&Name>,
        reload: Option<&Reload>,
    ) -> (String, Result<Loaded>) {
        let file = self.file(path);
        let may_force =
            |call: &&Call| prompts.iter().all(|it| loader.registry.planner(call).may_force(&it.prompt, &self.label));
        let forced_by = reload.filter(|reload| reload.force).map(|reload| &reload.call).filter(may_force);
        let loaded = async {
            self.check_owner(loader, &file, prompts)?;
            check_bases_came_first(loader, path, prompts, bases)?;
            loader.load_file(&file, Some(self.files[path].entry.stamp.modified), prompts, forced_by).await
        };
        (path.into(), loaded.await)
    }

    /// Two files with one prompt would overwrite each other, so the one that had it keeps it.
    fn check_owner(&self, loader: &Loader, file: &SourceFile, prompts: &[Pushed]) -> Result<()> {
        let call = loader.registry.call_as_system();
        let taken = prompts.iter().filter_map(|Pushed { prompt, .. }| {
            let owner = loader.registry.planner(&call).other_file(file, prompt)?;
            let other = self.files.get(&*owner.path)?;
            other.gives.contains(&(prompt.name.clone(), prompt.scope.clone())).then(|| {
                let error = Error::new(Code::DuplicatePrompt, format!("{} gives this prompt too", owner.path));
                prompt.locate(&file.path, &error)
            })
        });
        Error::all(taken.collect())
    }

    /// Makes the log's refusals those of now. What cannot be written is tried again in the next round.
    pub async fn record_refusals(
        &mut self,
        loader: &Loader,
        more_is_coming: bool,
        reload: Option<&Reload>,
        report: &mut Report,
    ) {
        let mut refused = HashSet::new();
        for error in &self.errors {
            let file = self.file(error.place.file.as_deref().unwrap_or_default());
            loader.refuse_file(&file, Digest::default(), error).await.ok();
            report.errors.push(error.clone());
            refused.insert(file);
        }
        let source = &self.name;
        let label = &self.label;
        for (path, tracked) in &mut self.files {
            let file = || SourceFile { source: source.clone(), label: label.clone(), path: path.as_str().into() };
            let reader = reload
                .map(|reload| loader.registry.serving_reader(&reload.call))
                .filter(|reader| tracked.is_readable_by(*reader));
            // A path can give away a name or a user.
            let located = |error: Error| if reader.is_some() { error.in_file(path) } else { error };
            let refusal = match &mut tracked.stage {
                Stage::Refused(refusal) => refusal,
                Stage::Settling => {
                    refused.insert(file());
                    let busy = located(Error::new(Code::FileInUse, "the file is still being written"));
                    report.errors.extend(reload.map(|_| busy));
                    continue;
                }
                _ => continue,
            };
            refused.insert(file());
            report.errors.extend(reload.map(|_| {
                match reader.is_some_and(|reader| reader.may_be_told(&refusal.error)) {
                    true => refusal.error.clone(),
                    // A conflict quotes the live text.
                    false => located(Error::new(
                        Code::FileRefused,
                        "a file was refused, over a prompt or layer that this token may not read",
                    )),
                }
            }));
            let is_early = more_is_coming && !refusal.prompts.is_empty() && tracked.since.elapsed() < GRACE;
            if !refusal.recorded && !is_early && !is_passing(&refusal.error) {
                // The cause can quote a prompt, so it is for the log of commits, which needs a token.
                tracing::warn!(?source, file = ?path, code = %refusal.error.code, "refused a file; `promptd status` says why");
                refusal.recorded = loader.refuse_file(&file(), refusal.digest, &refusal.error).await.is_ok();
            }
        }

        let before = self.refused.take();
        // In a cluster the refusal may be of another node's copy. At the start there is no telling.
        let is_own = |file: &SourceFile| {
            loader.registry.cluster().is_none()
                || !self.files.contains_key(&*file.path) && before.as_ref().is_none_or(|before| before.contains(file))
        };
        for file in loader.refused_files().iter().filter(|file| self.owns(file)) {
            if !refused.contains(file) && is_own(file) && loader.forget_refusal(file).await.is_err() {
                refused.insert(file.clone());
            }
        }
        self.refused = Some(refused);
    }
}
