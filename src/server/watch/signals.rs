//! What the operating system says about the watched folders. It only tells the watcher where to look first,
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

/// Past this many, one look at everything is as good.
const NAMED: usize = 256;

/// What has happened since the watcher last asked.
#[derive(Default)]
pub struct News {
    /// Prompt files.
    pub files: HashSet<PathBuf>,
    /// Anything else, which only a look at everything can place.
    pub elsewhere: bool,
}

#[derive(Default)]
struct Shared {
    wake: Notify,
    news: Mutex<News>,
    /// Files that were written to and not yet closed.
    open: Mutex<HashSet<PathBuf>>,
}

impl Shared {
    fn note(&self, event: &Event, roots: &[PathBuf]) {
        if event.need_rescan() {
            self.open.lock().clear();
            self.tell(None);
        }
        for path in event.paths.iter().filter(|path| roots.iter().any(|root| concerns(root, path))) {
            let is_prompt = formats::has_format(&path.to_string_lossy());
            match event.kind {
                // Other files, such as a database or a log, may be written all the time.
                EventKind::Modify(ModifyKind::Data(_)) | EventKind::Access(_) if !is_prompt => continue,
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
            self.tell(is_prompt.then_some(path));
        }
    }

    fn tell(&self, file: Option<&PathBuf>) {
        let mut news = self.news.lock();
        match file.filter(|_| news.files.len() < NAMED) {
            Some(file) => drop(news.files.insert(file.clone())),
            None => news.elsewhere = true,
        }
        self.wake.notify_one();
    }
}

/// Kubernetes swaps a volume by renaming the link `..data`, in the folder or beside the file.
fn concerns(root: &Path, path: &Path) -> bool {
    let is_seen = |name: &std::ffi::OsStr| name == "..data" || !formats::is_ignored(&name.to_string_lossy());
    path.starts_with(root) && path.file_name().is_some_and(is_seen)
        || root.starts_with(path)
        || path == root.with_file_name("..data")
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
            self.shared.tell(None);
        }
        self.watched = wanted;
    }

    pub fn take_news(&self) -> News {
        std::mem::take(&mut self.shared.news.lock())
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
