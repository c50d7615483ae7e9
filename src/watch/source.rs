//! One watched path, and where each of its files stands.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Report;
use super::folder::{self, Entry, Listing, Reading, Stamp};
use super::signals::Signals;
use crate::api::sources::Pushed;
use crate::formats::{EMPTY_FILE, Parsed};
use crate::model::{Caller, Digest, Error, ErrorKind, Label, Name, Permission, Result, Scope, SourceFile, Warning};
use crate::registry::Registry;
use crate::registry::sources::{Reload, digest_of};
use crate::state::NOW;

/// How long a file must stay as it is before it is read.
pub const QUIET: Duration = Duration::from_millis(120);
/// The same, while its writer has not closed it.
const QUIET_IF_OPEN: Duration = Duration::from_secs(2);
/// How long a refusal is held back while files that may lift it are still arriving.
const GRACE: Duration = Duration::from_secs(1);
/// Refusals of a template's own text. No change of the registry lifts them, and finding them again can cost a worker.
const OWN_FAULTS: [&str; 4] = ["template_syntax", "unsupported", "too_much_work", "too_large"];

pub struct Source {
    pub name: Arc<str>,
    label: Label,
    /// Absolute.
    pub root: PathBuf,
    files: BTreeMap<String, Tracked>,
    /// What the last look could not read or passed over.
    errors: Vec<Error>,
    warnings: Vec<Warning>,
}

struct Tracked {
    entry: Entry,
    /// Since when it has had this stamp.
    since: Instant,
    neighbours: Vec<(PathBuf, Option<Stamp>)>,
    /// The lines that it held when it was last read.
    gives: HashSet<(Name, Scope)>,
    stage: Stage,
}

enum Stage {
    Settling,
    Read(Vec<Pushed>),
    Refused(Box<Refusal>),
    Done,
}

struct Refusal {
    error: Error,
    digest: Digest,
    /// Empty if only a new file can help.
    prompts: Vec<Pushed>,
    /// The revision at which it was last tried.
    tried: u64,
    recorded: bool,
}

/// Whether the fault is the daemon's, so that the same file may load a moment later.
fn is_passing(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Busy | ErrorKind::Unavailable)
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The daemon is stopping.
        Err(_) => std::future::pending().await,
    }
}

impl Tracked {
    fn due(&self, signals: &Signals) -> Option<Instant> {
        let quiet = || if signals.is_open(&self.entry.location) { QUIET_IF_OPEN } else { QUIET };
        matches!(self.stage, Stage::Settling).then(|| self.since + quiet())
    }

    fn unsettle(&mut self) {
        (self.stage, self.since) = (Stage::Settling, Instant::now());
    }
}

impl Source {
    pub fn new(name: Arc<str>, label: Label, root: PathBuf) -> Self {
        Self { name, label, root, files: BTreeMap::new(), errors: Vec::new(), warnings: Vec::new() }
    }

    pub fn owns(&self, file: &SourceFile) -> bool {
        file.source == self.name && file.label == self.label
    }

    fn file(&self, path: &str) -> SourceFile {
        SourceFile { source: self.name.clone(), label: self.label.clone(), path: path.into() }
    }

    pub fn is_settling(&self) -> bool {
        self.files.values().any(|file| matches!(file.stage, Stage::Settling) && file.since.elapsed() < QUIET)
    }

    pub fn next_due(&self, signals: &Signals) -> Option<Instant> {
        self.files.values().filter_map(|file| file.due(signals)).min()
    }

    /// Notes which files came, changed or went. Gives the folders to watch.
    pub async fn look(&mut self) -> Vec<PathBuf> {
        let root = self.root.clone();
        // A folder that is gone has no files, until it is made again.
        let listing = off_thread(move || folder::list(&root)).await;
        let Listing { files, mut folders, errors, warnings } = listing.unwrap_or_else(|error| Listing {
            warnings: vec![Warning::new(&error.code, &error.message, error.place.clone())],
            ..Listing::default()
        });
        warnings.iter().filter(|warning| !self.warnings.contains(warning)).for_each(|warning| self.log(warning));
        (self.errors, self.warnings) = (errors, warnings);
        let mut known = std::mem::take(&mut self.files);
        for entry in files {
            let mut file = known.remove(&entry.path).unwrap_or_else(|| {
                let (neighbours, gives) = Default::default();
                Tracked { entry: entry.clone(), since: Instant::now(), neighbours, gives, stage: Stage::Settling }
            });
            let mut changed = file.entry.stamp != entry.stamp;
            for (neighbour, stamp) in &mut file.neighbours {
                changed |= std::mem::replace(stamp, Stamp::of(neighbour)) != *stamp;
            }
            if changed {
                file.unsettle();
            }
            self.files.insert(entry.path.clone(), Tracked { entry, ..file });
        }
        if !known.is_empty() {
            self.retry_all();
        }
        // The folder above sees the root replaced, and a watch on a file itself would die with the first rename.
        folders.extend(self.root.ancestors().skip(1).find(|folder| folder.is_dir()).map(Path::to_owned));
        folders
    }

    /// A file that lets go of a name can lift another's refusal without any commit.
    fn retry_all(&mut self) {
        for file in self.files.values_mut() {
            if let Stage::Refused(refusal) = &mut file.stage {
                refusal.tried = NOW;
            }
        }
    }

    fn log(&self, warning: &Warning) {
        tracing::warn!(source = ?self.name, warning = ?warning.to_string(), "a watched file needs a look");
    }

    /// Reads the files that have settled or, with `again`, all but those that are still being written.
    pub async fn read(&mut self, signals: &Signals, again: bool, report: &mut Report) {
        let now = Instant::now();
        let due = self.files.values().filter(|file| file.due(signals).map_or(again, |due| due <= now));
        let (entries, label): (Vec<Entry>, _) = (due.map(|file| file.entry.clone()).collect(), self.label.clone());
        report.loaded.warnings.extend(self.warnings.iter().cloned());
        if entries.is_empty() {
            return;
        }
        let read = move |entry: Entry| (folder::read(&entry, &label), Stamp::of(&entry.location), entry);
        let mut readings: Vec<_> = off_thread(move || entries.into_iter().map(read).collect()).await;
        for (reading, _, entry) in &mut readings {
            self.tracked(&entry.path).neighbours = std::mem::take(&mut reading.neighbours);
        }
        // What a prompt refers to is a part of it, and no prompt of its own.
        let parts: HashSet<PathBuf> =
            self.files.values().flat_map(|it| &it.neighbours).map(|it| it.0.clone()).collect();
        for (Reading { parsed, digest, .. }, stamp, entry) in readings {
            let parsed = match parsed {
                _ if stamp != Some(entry.stamp) => {
                    self.tracked(&entry.path).unsettle();
                    continue;
                }
                _ if parts.contains(&entry.location) => Ok(Parsed::default()),
                Err(error) if error.code == EMPTY_FILE => {
                    let warning = Warning::new(EMPTY_FILE, "skipped: the file is empty", error.place.clone());
                    Ok(Parsed { prompts: Vec::new(), warnings: vec![warning] })
                }
                parsed => parsed,
            };
            let stage = match parsed {
                Ok(Parsed { prompts, warnings }) => {
                    warnings.iter().for_each(|warning| self.log(warning));
                    report.loaded.warnings.extend(warnings);
                    self.tracked(&entry.path).gives =
                        prompts.iter().map(|it| (it.name.clone(), it.scope.clone())).collect();
                    let pushed = prompts.into_iter().map(|prompt| Pushed { file: entry.path.clone(), prompt });
                    Some(pushed.collect::<Vec<_>>())
                        .filter(|pushed| !pushed.is_empty())
                        .map_or(Stage::Done, Stage::Read)
                }
                Err(error) => Stage::Refused(Box::new(Refusal {
                    error,
                    digest,
                    prompts: Vec::new(),
                    tried: NOW,
                    recorded: false,
                })),
            };
            self.tracked(&entry.path).stage = stage;
        }
        self.retry_all();
    }

    fn tracked(&mut self, path: &str) -> &mut Tracked {
        self.files.get_mut(path).expect("files come and go only in `look`")
    }

    /// Tries the files that were read, and the refused ones if the registry has changed. Tells whether any loaded.
    pub async fn load(&mut self, registry: &Registry, reload: Option<&Reload>, report: &mut Report) -> bool {
        let revision = registry.state().revision;
        let waiting = self.files.iter().filter(|(_, file)| match &file.stage {
            Stage::Read(_) => true,
            Stage::Refused(it) => !it.prompts.is_empty() && (it.tried != revision || is_passing(&it.error)),
            _ => false,
        });
        let mut progress = false;
        for path in waiting.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let (mut prompts, last) = match std::mem::replace(&mut self.tracked(&path).stage, Stage::Done) {
                Stage::Read(prompts) => (prompts, None),
                Stage::Refused(refusal) => (refusal.prompts, refusal.recorded.then_some(refusal.error)),
                _ => continue,
            };
            let file = self.file(&path);
            let forced_by = reload.filter(|it| it.force && self.may_force(&it.caller, &prompts)).map(|it| &*it.caller);
            let loaded = async {
                self.check_owner(registry, &file, &prompts)?;
                registry.load_file(&file, &prompts, forced_by).await
            };
            match loaded.await {
                Ok(loaded) => {
                    progress = true;
                    if !loaded.prompts.is_empty() {
                        tracing::info!(source = ?self.name, file = ?path, revision = loaded.revision, "loaded a file");
                        loaded.warnings.iter().for_each(|warning| self.log(warning));
                    }
                    let shown = |name: &str, scope: &Scope| reload.is_some_and(|it| it.caller.may_see(name, scope));
                    report.loaded.prompts.extend(loaded.prompts.into_iter().filter(|it| shown(&it.name, &it.scope)));
                    report.loaded.unchanged += loaded.unchanged;
                    report.loaded.warnings.extend(loaded.warnings);
                }
                Err(error) => {
                    let (digest, recorded) = (digest_of(&prompts), last.as_ref() == Some(&error));
                    prompts.retain(|_| !OWN_FAULTS.contains(&&*error.code));
                    let refusal = Refusal { error, digest, prompts, tried: revision, recorded };
                    self.tracked(&path).stage = Stage::Refused(Box::new(refusal));
                }
            }
        }
        progress
    }

    fn may_force(&self, caller: &Caller, prompts: &[Pushed]) -> bool {
        prompts.iter().all(|it| caller.may_set_label(&it.prompt.name, &it.prompt.scope, &self.label))
    }

    /// Two files with one prompt would overwrite each other, so the one that had it keeps it.
    fn check_owner(&self, registry: &Registry, file: &SourceFile, prompts: &[Pushed]) -> Result<()> {
        let state = registry.state();
        let taken = prompts.iter().filter_map(|Pushed { prompt, .. }| {
            let owner = &state.find(&prompt.name, NOW)?.line(&prompt.scope)?.claim(&self.label)?.file;
            let other = self.files.get(&*owner.path).filter(|_| self.owns(owner) && owner != file)?;
            other.gives.contains(&(prompt.name.clone(), prompt.scope.clone())).then(|| {
                let error = Error::refused("duplicate_prompt", format!("{} gives this prompt too", owner.path));
                prompt.locate(&file.path, &error)
            })
        });
        Error::all(taken.collect())
    }

    /// Makes the log's refusals those of now. What cannot be written is tried again in the next round.
    pub async fn record_refusals(
        &mut self,
        registry: &Registry,
        more_is_coming: bool,
        reload: Option<&Reload>,
        report: &mut Report,
    ) {
        let mut refused = HashSet::new();
        for error in &self.errors {
            let file = self.file(error.place.file.as_deref().unwrap_or_default());
            registry.refuse_file(&file, Digest::default(), error).await.ok();
            report.errors.push(error.clone());
            refused.insert(file);
        }
        let (source, label) = (&self.name, &self.label);
        for (path, tracked) in &mut self.files {
            let file = || SourceFile { source: source.clone(), label: label.clone(), path: path.as_str().into() };
            let refusal = match &mut tracked.stage {
                Stage::Refused(refusal) => refusal,
                Stage::Settling => {
                    refused.insert(file());
                    let busy = Error::refused("file_in_use", "the file is still being written").in_file(path);
                    report.errors.extend(reload.map(|_| busy));
                    continue;
                }
                _ => continue,
            };
            refused.insert(file());
            // A conflict quotes the live text.
            let hidden =
                |caller: &Caller| tracked.gives.iter().any(|(name, scope)| !caller.may(Permission::Read, name, scope));
            report.errors.extend(reload.map(|reload| {
                match hidden(&reload.caller) {
                    true => {
                        Error::refused("file_refused", "refused, and it holds a layer that this token may not read")
                            .in_file(path)
                    }
                    false => refusal.error.clone(),
                }
            }));
            let is_early = more_is_coming && !refusal.prompts.is_empty() && tracked.since.elapsed() < GRACE;
            if !refusal.recorded && !is_early && !is_passing(&refusal.error) {
                // The cause can quote a prompt, so it is for the log of commits, which needs a token.
                tracing::warn!(?source, file = ?path, code = %refusal.error.code, "refused a file; `promptd status` says why");
                refusal.recorded = registry.refuse_file(&file(), refusal.digest, &refusal.error).await.is_ok();
            }
        }
        let state = registry.state();
        for (file, _) in
            state.files.iter().filter(|(file, it)| it.refused.is_some() && self.owns(file) && !refused.contains(*file))
        {
            registry.forget_refusal(file).await.ok();
        }
    }
}
