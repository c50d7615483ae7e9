//! `promptd backup`.

use std::path::{Path, PathBuf};

use reqwest::Method;
use serde::Serialize;

use super::{Data, summary};
use crate::cli::Session;
use crate::client::causes;
use crate::log::{BackupFile, Folder};
use crate::model::{Code, Error, Result};

#[derive(clap::Args)]
pub struct Backup {
    /// Read this data folder, with no daemon and no token
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The backup to write
    file: PathBuf,
}

#[derive(Serialize)]
struct Downloaded {
    bytes: usize,
}

impl Backup {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { data, file } = self;
        let wrote = |what: String| {
            format!(
                "Wrote {}: {what}\nThe key file ({}) is not in it: keep that apart.",
                file.display(),
                Folder::SECRET_KEY
            )
        };
        match data {
            Some(data) => {
                let found = Data { data }.read("backing up", |log, progress| log.backup(&file, progress))?;
                session.print(&found, |found| wrote(summary(found)));
            }
            None => session.print(&download(session, &file).await?, |it| wrote(format!("{} bytes.", it.bytes))),
        }
        Ok(())
    }
}

async fn download(session: &Session, path: &Path) -> Result<Downloaded> {
    let remote = session.remote()?;
    let mut file = BackupFile::create(path)?;
    let mut response = remote.send(remote.request(Method::GET, &["v1", "backup"])).await?;
    let broke_off = |error: reqwest::Error| {
        let message = format!("the backup broke off: {}", causes(&error.without_url()));
        Error::new(Code::InvalidBackup, message).hint("if the log is damaged, the daemon's own log says where")
    };
    let mut bytes = 0;
    while let Some(piece) = response.chunk().await.map_err(broke_off)? {
        file.append(&piece)?;
        bytes += piece.len();
    }
    file.check_and_finish().map(|()| Downloaded { bytes })
}
