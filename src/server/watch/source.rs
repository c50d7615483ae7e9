//! One watched path, and where each of its files stands.

mod load;
mod one_file;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Report;
use super::folder::{self, Entry, Listing, Reading, Stamp};
use super::signals::Signals;
use crate::api::sources::Pushed;
use crate::formats::Parsed;
use crate::model::{Code, Digest, Error, Label, Name, Scope, SourceFile, Warning, limits};
use crate::query::Reader;

/// Stands for the revision at which a refused file was last tried, so that it is tried again in any case.
const NEVER: u64 = u64::MAX;
/// How long a file must stay as it is before it is read.
pub const QUIET: Duration = Duration::from_millis(120);
/// The same, while its writer has not closed it.
const QUIET_IF_OPEN: Duration = Duration::from_secs(2);

pub struct Source {
    pub name: Arc<str>,
    label: Label,
    /// Absolute.
    pub root: PathBuf,
    files: BTreeMap<String, Tracked>,
    /// What the last look could not read or passed over.
    errors: Vec<Error>,
    warnings: Vec<Warning>,
    /// In the last round, if there was one.
    refused: Option<HashSet<SourceFile>>,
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

    fn is_readable_by(&self, reader: Reader) -> bool {
        self.gives.iter().all(|(name, scope)| reader.may_read(name, scope))
    }

    fn unsettle(&mut self) {
        self.stage = Stage::Settling;
        self.since = Instant::now();
    }
}

impl Source {
    pub fn new(name: Arc<str>, label: Label, root: PathBuf) -> Self {
        Self { name, label, root, files: BTreeMap::new(), errors: Vec::new(), warnings: Vec::new(), refused: None }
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
        self.errors = errors;
        self.warnings = warnings;
        let mut known = std::mem::take(&mut self.files);
        for entry in files {
            let mut file = known.remove(&entry.path).unwrap_or_else(|| Tracked {
                entry: entry.clone(),
                since: Instant::now(),
                neighbours: Default::default(),
                gives: HashSet::new(),
                stage: Stage::Settling,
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
                refusal.tried = NEVER;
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
        let entries: Vec<Entry> = due.map(|file| file.entry.clone()).collect();
        let label = self.label.clone();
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
                Err(error) if error.code == Code::EmptyFile => {
                    let warning = Warning::new("empty_file", "skipped: the file is empty", error.place.clone());
                    Ok(Parsed { prompts: Vec::new(), warnings: vec![warning] })
                }
                Ok(parsed) => {
                    limits::check_count("prompts in one watched file", parsed.prompts.len(), limits::WATCHED_PROMPTS)
                        .map(|()| parsed)
                        .map_err(|error| {
                            error.in_file(&entry.path).hint("split the file, or load it with `promptd push`")
                        })
                }
                Err(error) => Err(error),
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
                    tried: NEVER,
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
}
