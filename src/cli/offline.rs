//! Tools that work on a data folder, and erasure, which goes through the daemon.

mod backup;
mod erase;
mod replay;

use std::cell::Cell;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use super::{DEFAULT_DATA, Session};
use crate::log::{self, Folder, Log, Progress, Verified};
use crate::model::{Code, Digest, Error, Result};

#[derive(clap::Args)]
pub struct Data {
    /// The folder that holds the log
    #[arg(long, env = "PROMPTD_DATA", default_value = DEFAULT_DATA, value_name = "DIR")]
    data: PathBuf,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a data folder's hash chain and every stored text
    Verify {
        #[command(flatten)]
        data: Data,
        /// A head hash that was kept elsewhere, of this or any earlier revision
        #[arg(long, value_name = "HASH", value_parser = |text: &str| blake3::Hash::from_hex(text))]
        head: Option<blake3::Hash>,
    },
    /// Rebuild the state from a data folder's log, and print it
    Replay {
        #[command(flatten)]
        data: Data,
        /// Stop at this revision
        #[arg(long, value_name = "REVISION")]
        at: Option<u64>,
    },
    /// Write the daemon's log, or a data folder's, to one file
    Backup(backup::Backup),
    /// Make a new data folder from a backup
    Restore {
        #[command(flatten)]
        data: Data,
        /// The backup to read
        file: PathBuf,
    },
    /// Erase a leaked text or a user's scope from the log, for good
    Erase(erase::Erase),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Verify { data, head } => {
                let head = head.map(|hash| Digest(hash.into()));
                session.print(&data.read("verifying", |log, progress| log.verify(head, progress))?, |found| {
                    let known = found.known_revision.map(|at| format!("\nThe given hash is that of revision {at}."));
                    format!("The log is sound: {}{}", summary(found), known.unwrap_or_default())
                });
            }
            Self::Replay { data, at } => {
                let replayed = data.read("replaying", |log, progress| replay::replay(log, at, progress))?;
                session.print(&replayed, replay::Replayed::for_people);
            }
            Self::Backup(backup) => backup.run(session).await?,
            Self::Restore { data: Data { data }, file } => {
                session.print(&with_progress("restoring", |progress| log::restore(&file, &data, progress))?, |found| {
                    let data = data.display();
                    let key = Folder::SECRET_KEY;
                    format!(
                        "Restored {data} as the new history {}: {}\n\
                         Copy {key} into it before you start the daemon. The backup's tokens work;\n\
                         `promptd token reset --data {data}` makes a new admin token.",
                        found.history,
                        summary(found)
                    )
                });
            }
            Self::Erase(erase) => erase.run(session).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn summary(Verified { revision, texts, erased, head, .. }: &Verified) -> String {
    format!("{revision} revisions, {texts} stored texts, {erased} erased.\nHead: {head}")
}

impl Data {
    fn read<T>(&self, doing: &str, work: impl FnOnce(&Log, Progress) -> Result<T>) -> Result<T> {
        let path = self.data.join(Folder::LOG);
        if !path.is_file() {
            return Err(Error::new(Code::NoData, format!("{} is not a promptd data folder", self.data.display())));
        }
        log::catching_damage(&path, || with_progress(doing, |progress| work(&Log::open_read_only(&path)?, progress)))
    }
}

/// On a terminal, shows a percentage that is gone when the work ends.
fn with_progress<T>(doing: &str, work: impl FnOnce(Progress) -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work(&|_, _| ());
    }
    let shown = Cell::new(None);
    let result = work(&|done, total| {
        let percent = 100 * done / total.max(1);
        if shown.replace(Some(percent)) != Some(percent) {
            eprint!("\r{doing}: {percent}%");
        }
    });
    eprint!("\r\x1b[K");
    result
}
