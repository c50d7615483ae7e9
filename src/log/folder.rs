//! The data folder, which one process at a time may write.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::model::{Code, Error, Result};

/// Holds the folder's lock until dropped. The lock is apart from redb's, which lapses while the log is reopened.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

pub(super) fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::new(Code::StorageFailed, error).in_file(path.display())
}

pub(super) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

pub(super) fn sync_folder_of(file: &Path) -> io::Result<()> {
    File::open(std::path::absolute(file)?.parent().unwrap_or(file))?.sync_all()
}

impl Folder {
    pub const LOG: &str = "log.redb";
    pub const ADMIN_TOKEN: &str = "admin.token";
    pub const SECRET_KEY: &str = "secret.key";

    /// Creates the folder if it is missing, for its owner alone.
    pub fn lock(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(path)
                .and_then(|()| sync_folder_of(path))
                .map_err(failed(path))?;
        }
        let lock = private().open(path.join("lock")).map_err(failed(path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                let message = format!("the data folder {} is already in use by another promptd", path.display());
                Err(Error::new(Code::FolderInUse, message).hint("stop that one, or choose another folder with --data"))
            }
            Err(TryLockError::Error(error)) => Err(failed(path)(error)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn log_path(&self) -> PathBuf {
        self.path.join(Self::LOG)
    }

    /// Fails if the folder has one of `companions`, which a first start makes after the log, and no log. A start would
    /// begin an empty registry there, and consumers would find all their prompts gone.
    pub fn check_log_is_not_lost(&self, companions: &[&str]) -> Result<()> {
        let state = match fs::metadata(self.log_path()) {
            Ok(log) if log.len() == 0 => "empty",
            Err(error) if error.kind() == io::ErrorKind::NotFound => "missing",
            _ => return Ok(()),
        };
        let Some(found) = companions.iter().find(|name| self.path.join(name).exists()) else { return Ok(()) };
        let message = format!("the log is {state}, though {found} shows that this folder has held a registry");
        let hint =
            "put the log back, or run `promptd restore` into a new folder; to begin anew, give --data a new folder";
        Err(Error::new(Code::NoData, message).in_file(self.log_path().display()).hint(hint))
    }

    /// Makes an empty file for the owner alone, unless there is one, and makes its name durable.
    pub(super) fn create_private(&self, path: &Path) -> Result<()> {
        private().open(path).and_then(|_| sync_folder_of(path)).map_err(failed(path))
    }
}

/// Replaces a file that only its owner can read. A crash leaves the old content or the new.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let temporary = path.with_added_extension("new");
    let write = || {
        let mut file = private().truncate(true).open(&temporary)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&temporary, path)?;
        sync_folder_of(path)
    };
    write().map_err(failed(path))
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}
