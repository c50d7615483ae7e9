//! What the operating system says about the watched folders. It only wakes the watcher, which then looks for itself,
//! so a lost, merged or misnamed event costs time and never a change.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use notify::event::{AccessKind, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::formats;

#[derive(Default)]
struct Shared {
    wake: Notify,
    /// Files that were written to and not yet closed.
    open: Mutex<HashSet<PathBuf>>,
}

impl Shared {
    fn note(&self, event: &Event, roots: &[PathBuf]) {
        if event.need_rescan() {
            self.open.lock().clear();
            self.wake.notify_one();
        }
        for path in event.paths.iter().filter(|path| roots.iter().any(|root| concerns(root, path))) {
            match event.kind {
                // Other files, such as a database or a log, may be written all the time.
                EventKind::Modify(ModifyKind::Data(_)) if !formats::has_format(&path.to_string_lossy()) => continue,
                // Only Linux reports the close that follows.
                EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
                    self.open.lock().insert(path.clone());
                }
                EventKind::Access(AccessKind::Close(_))
                | EventKind::Remove(_)
                | EventKind::Modify(ModifyKind::Name(_)) => {
                    self.open.lock().remove(path);
                }
                _ => {}
            }
            self.wake.notify_one();
        }
    }
}

/// Kubernetes swaps a volume by renaming the link `..data` beside its files.
fn concerns(root: &Path, path: &Path) -> bool {
    path.starts_with(root) || root.starts_with(path) || path == root.with_file_name("..data")
}

/// Tells a folder from a later one at the same path, which may get the same inode.
type Identity = (u64, Option<SystemTime>);

pub struct Signals {
    /// `None` if the system has no watcher to spare.
    watcher: Option<RecommendedWatcher>,
    watched: HashMap<PathBuf, Identity>,
    shared: Arc<Shared>,
}

impl Signals {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        let shared = Arc::new(Shared::default());
        let noting = shared.clone();
        let note = move |event: notify::Result<Event>| event.iter().for_each(|event| noting.note(event, &roots));
        // Without opens and reads, or loading a file would wake the watcher again.
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let watcher = RecommendedWatcher::new(note, config).inspect_err(warn_of_polling).ok();
        Self { watcher, watched: HashMap::new(), shared }
    }

    /// Watches exactly these folders, each on its own: a recursive watch would take in `.git` too.
    pub fn watch(&mut self, folders: impl Iterator<Item = PathBuf>) {
        let Some(watcher) = &mut self.watcher else { return };
        let identify = |folder: PathBuf| folder.metadata().ok().map(|it| (folder, (it.ino(), it.created().ok())));
        let wanted: HashMap<PathBuf, Identity> = folders.filter_map(identify).collect();
        for (folder, _) in self.watched.iter().filter(|(folder, identity)| wanted.get(*folder) != Some(identity)) {
            // The watch of a deleted folder has gone with it.
            watcher.unwatch(folder).ok();
        }
        for (folder, _) in wanted.iter().filter(|(folder, identity)| self.watched.get(*folder) != Some(identity)) {
            watcher.watch(folder, RecursiveMode::NonRecursive).inspect_err(warn_of_polling).ok();
            // A file may have come between the listing and the watch.
            self.shared.wake.notify_one();
        }
        self.watched = wanted;
    }

    pub fn is_open(&self, file: &Path) -> bool {
        self.shared.open.lock().contains(file)
    }

    pub fn woken(&self) -> impl Future<Output = ()> + use<> {
        let shared = self.shared.clone();
        async move { shared.wake.notified().await }
    }
}

fn warn_of_polling(error: &notify::Error) {
    tracing::warn!(%error, "cannot watch a folder, so its changes are found only by looking from time to time");
}
