//! Hot reload of prompt files.
//!
//! The watcher compares the folders with what it saw last, whenever the system wakes it and also from time to time.
//! It never acts on what an event says, so renames, swapped links and lost events need no handling of their own.

pub mod folder;
mod signals;
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::loader::{DEFAULTS_SOURCE, Loader, Reload};
use crate::api::sources::Loaded;
use crate::model::name::check_title;
use crate::model::{Code, Error, ErrorKind, Label, Result};
use signals::{News, Signals};
use source::{QUIET, Source};

/// Between two looks that nothing asked for. Large folders get more, to keep an idle daemon idle.
const PERIOD: Duration = Duration::from_secs(1);
const IDLE_TO_BUSY: u32 = 100;
/// Between two looks, however many files come and go.
const REST: Duration = Duration::from_millis(50);
const RESTING_TO_BUSY: u32 = 4;
/// Lets the events of one save, or of a checkout, gather.
const GATHER: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "watching")]
pub struct Settings {
    /// A prompt file or a folder of them, to load and follow; NAME=PATH names the source. May be repeated
    #[arg(long, env = "PROMPTD_WATCH", value_name = "PATH")]
    watch: Vec<PathBuf>,
    /// The label that watched files move
    #[arg(long, env = "PROMPTD_WATCH_LABEL", default_value = "stable", value_name = "LABEL")]
    watch_label: Label,
}

/// What a source at `path` is called unless it is given a name: the same from any working directory.
pub fn source_name(path: &Path) -> String {
    let real = path.canonicalize().unwrap_or_default();
    path.file_name().or(real.file_name()).map_or("root".into(), |name| name.to_string_lossy().into())
}

impl Settings {
    fn sources(&self) -> Result<Vec<Source>> {
        let mut sources: Vec<Source> = Vec::new();
        for given in &self.watch {
            let named = given.to_str().and_then(|text| text.split_once('=')).filter(|_| !given.exists());
            let path = named.map_or(&**given, |(_, path)| Path::new(path));
            let invalid = |cause| Error::new(Code::InvalidSetting, format!("cannot watch {}: {cause}", path.display()));
            let root = path.metadata().and_then(|_| std::path::absolute(path)).map_err(invalid)?;
            let is_taken = |name: &str| sources.iter().any(|source| *source.name == *name);
            let name = match named {
                Some((name, _)) => name.into(),
                None if is_taken(&source_name(path)) => root.to_string_lossy().into(),
                None => source_name(path),
            };
            check_title("source", &name)?;
            if is_taken(&name) {
                return Err(Error::new(Code::InvalidSetting, format!("two watched paths are named `{name}`")));
            }
            sources.push(Source::new(name.into(), self.watch_label.clone(), root));
        }
        Ok(sources)
    }
}

/// Loads the watched files, then keeps following them until `stop`.
pub(super) async fn start(loader: &Arc<Loader>, settings: &Settings, stop: &CancellationToken) -> Result<()> {
    let sources = settings.sources()?;
    // A refusal would otherwise stay in the status for ever. In a cluster, the file may be another node's.
    for file in loader
        .refused_files()
        .iter()
        .filter(|_| loader.registry.cluster().is_none())
        .filter(|file| *file.source != *DEFAULTS_SOURCE && !sources.iter().any(|source| source.owns(file)))
    {
        loader.forget_refusal(file).await?;
    }
    if sources.is_empty() {
        return Ok(());
    }
    let signals = Signals::new(sources.iter().map(|source| source.root.clone()).collect());
    let mut watcher =
        Watcher { loader: loader.clone(), sources, signals, next_look: Instant::now(), rested: Instant::now() };
    watcher.look().await;
    watcher.settle().await;
    watcher.load(None).await;
    tokio::spawn(stop.clone().run_until_cancelled_owned(watcher.run(loader.reload_requests())));
    Ok(())
}

struct Watcher {
    loader: Arc<Loader>,
    sources: Vec<Source>,
    signals: Signals,
    next_look: Instant,
    /// No news brings a look at everything before this.
    rested: Instant,
}

impl Watcher {
    async fn run(mut self, mut reloads: tokio::sync::mpsc::Receiver<Reload>) {
        loop {
            let due = self.next_due().filter(|due| *due < self.next_look);
            let (reload, look) = tokio::select! {
                reload = reloads.recv() => (reload, true),
                // A file that is due is checked as it is read, so that needs no look at all the others.
                () = tokio::time::sleep_until(due.unwrap_or(self.next_look).into()) => (None, due.is_none()),
                () = self.signals.woken() => {
                    tokio::time::sleep(GATHER).await;
                    self.check_named_files();
                    continue;
                }
            };
            if look {
                self.look().await;
            }
            if reload.is_some() {
                self.settle().await;
            }
            let report = self.load(reload.as_ref()).await;
            if let Some(Reload { reply, .. }) = reload {
                // The caller may have gone.
                let _ = reply.send(report.into_answer(self.loader.registry.revision()));
            }
        }
    }

    fn next_due(&self) -> Option<Instant> {
        self.sources.iter().filter_map(|source| source.next_due(&self.signals)).min()
    }

    /// Looks at the files that the system named. Other news brings the next look at everything forward.
    fn check_named_files(&mut self) {
        let News { files, mut elsewhere } = self.signals.take_news();
        for source in &mut self.sources {
            files.iter().for_each(|file| elsewhere |= !source.check_one_file(file));
        }
        if elsewhere {
            self.next_look = self.next_look.min(self.rested);
        }
    }

    async fn look(&mut self) {
        let started = Instant::now();
        let mut folders = Vec::new();
        for source in &mut self.sources {
            folders.extend(source.look().await);
        }
        self.signals.watch(folders.into_iter());
        self.rested = Instant::now() + REST.max(started.elapsed() * RESTING_TO_BUSY);
        self.next_look = Instant::now() + PERIOD.max(started.elapsed() * IDLE_TO_BUSY);
    }

    /// Gives files that were just saved their quiet time, for those who wait for the result.
    async fn settle(&mut self) {
        if self.sources.iter().any(Source::is_settling) {
            tokio::time::sleep(QUIET).await;
            self.look().await;
        }
    }

    /// A file may need what another brings, so loading goes round until it gets no further. Only then is a file refused.
    async fn load(&mut self, reload: Option<&Reload>) -> Report {
        let mut report = Report::default();
        for source in &mut self.sources {
            source.read(&self.signals, reload.is_some(), &mut report).await;
        }
        let mut progress = true;
        while std::mem::take(&mut progress) {
            for source in &mut self.sources {
                progress |= source.load(&self.loader, reload, &mut report).await;
            }
        }
        let more_is_coming = reload.is_none() && self.next_due().is_some();
        for source in &mut self.sources {
            source.record_refusals(&self.loader, more_is_coming, reload, &mut report).await;
        }
        self.loader.save_copies();
        report
    }
}

/// What one round did.
#[derive(Default)]
struct Report {
    loaded: Loaded,
    errors: Vec<Error>,
}

impl Report {
    fn into_answer(self, revision: u64) -> Result<Loaded> {
        let refusal =
            |error: Error| if error.kind == ErrorKind::TooLarge { error.with_kind(ErrorKind::Refused) } else { error };
        Error::all(self.errors).map_err(refusal).map(|()| Loaded { revision, ..self.loaded })
    }
}
