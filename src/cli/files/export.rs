//! `promptd export`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::api::sources::{ExportPage, ExportQuery};
use crate::cli::Session;
use crate::cli::releases::When;
use crate::formats;
use crate::model::{At, Code, Error, ErrorKind, Label, Result};

#[derive(clap::Args)]
pub struct Export {
    /// The folder to write to
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The label whose versions are written
    #[arg(long, default_value = "stable")]
    label: Label,
    /// Only the prompts that this source loaded
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    #[command(flatten)]
    when: When,
    /// Write the prompts that fit a row to prompts.csv
    #[arg(long)]
    csv: bool,
    /// Write to a folder that holds files, replacing those of the same name
    #[arg(long)]
    force: bool,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<()> {
        let mut entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        if !self.force && entries.any(|entry| !formats::is_ignored(&entry.file_name().to_string_lossy())) {
            let error = Error::new(Code::FolderNotEmpty, "the folder is not empty")
                .with_kind(ErrorKind::Refused)
                .in_file(self.folder.display());
            return Err(error.hint("name a new folder, or pass --force to replace files"));
        }
        let remote = session.remote()?;
        let mut prompts = Vec::new();
        let mut query = ExportQuery { label: self.label.clone(), source: self.source, from: None, at: self.when.at };
        loop {
            let page: ExportPage = remote.get("export", &query).await?;
            prompts.extend(page.prompts);
            query.from = page.next;
            query.at = Some(At::Revision(page.revision));
            if query.from.is_none() {
                break;
            }
        }
        let formats::Export { files, warnings } = formats::export(&prompts, &self.label, self.csv)?;
        let failed = |path: &Path, cause| {
            Error::new(Code::CannotWrite, format!("cannot write it: {cause}")).in_file(path.display())
        };
        fs::create_dir_all(&self.folder).map_err(|cause| failed(&self.folder, cause))?;
        for (path, text) in &files {
            write(&self.folder, path, text).map_err(|cause| failed(&self.folder.join(path), cause))?;
        }
        session.warn(&warnings);
        let paths: Vec<&String> = files.iter().map(|(path, _)| path).collect();
        session.print(
            &json!({"revision": query.at, "prompts": prompts.len(), "files": paths, "warnings": warnings}),
            |_| {
                format!(
                    "wrote {} prompts with the label {} to {} files in {}",
                    prompts.len(),
                    self.label,
                    files.len(),
                    self.folder.display()
                )
            },
        );
        Ok(())
    }
}

/// Follows no link below `root`, since one could lead out of it.
fn write(root: &Path, path: &str, text: &str) -> io::Result<()> {
    let file = root.join(path);
    if file.ancestors().skip(1).take(path.matches('/').count()).any(Path::is_symlink) {
        return Err(io::Error::other("a folder on the way is a link"));
    }
    fs::create_dir_all(file.parent().unwrap_or(root))?;
    if file.symlink_metadata().is_ok() {
        fs::remove_file(&file)?;
    }
    fs::File::create_new(&file)?.write_all(text.as_bytes())
}
