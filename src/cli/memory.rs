//! What one command leaves for the next: the newest revision that it saw of a cluster.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use super::session::one_line;
use crate::api::Cursor;
use crate::consumer::cache_folder;
use crate::consumer::transport::{Observer, Remote, Seen};
use crate::model::Error;

/// By history, not by address or token: a write through one node is then read through any other.
const FILE: &str = "revisions";
/// More than `Seen` ever writes.
const FILE_BYTES: u64 = 4096;

struct Memory {
    path: Option<PathBuf>,
    warns: bool,
}

pub fn resume(remote: Remote, warns: bool) -> Remote {
    let path = cache_folder().map(|folder| folder.join(FILE));
    let load = |path| {
        let file = File::open(path)?;
        file.lock_shared().and_then(|()| read(&file))
    };
    let seen = path.as_ref().and_then(|path| load(path).ok()).unwrap_or_default();
    remote.resuming(seen, Memory { path, warns })
}

fn read(file: &File) -> io::Result<Seen> {
    let mut bytes = Vec::new();
    file.take(FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(Seen::parse(&String::from_utf8_lossy(&bytes)))
}

/// Under a lock, so that of two commands at once, the one that saw less does not undo the other.
fn raise(path: &Path, place: &Cursor) -> io::Result<()> {
    let mut folder = fs::DirBuilder::new();
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    path.parent().map_or(Ok(()), |parent| folder.recursive(true).create(parent))?;
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let mut seen = read(&file)?;
    if seen.raise(place) {
        let text = format!("{seen}\n");
        file.rewind()?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
    }
    Ok(())
}

impl Memory {
    fn warn(&self, once: &Once, warning: impl FnOnce() -> String) {
        if self.warns {
            once.call_once(|| eprintln!("warning: {}", one_line(&warning())));
        }
    }
}

impl Observer for Memory {
    fn reached(&self, place: &Cursor) {
        static WARNED: Once = Once::new();
        if let Some(path) = &self.path
            && let Err(error) = raise(path, place)
        {
            let path = path.display();
            self.warn(&WARNED, || format!("the next command may read an older revision: cannot write {path}: {error}"));
        }
    }

    fn cut_off(&self, cause: &Error) {
        static WARNED: Once = Once::new();
        self.warn(&WARNED, || format!("{cause}, so what it shows may be old"));
    }
}
