//! `promptd push`.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use crate::api::sources::{Effect, HeldPart, Loaded, PushPart, PushRequest, Pushed, Strategy};
use crate::cli::Session;
use crate::consumer::transport::Remote;
use crate::model::{Code, Error, Label, Result, limits};
use crate::server::watch::folder::{self, Contents};
use crate::server::watch::source_name;

/// A part is closed at this size, which leaves room in a request for the largest prompt.
const PART_BYTES: usize = limits::REQUEST_BYTES / 2;

#[derive(clap::Args)]
pub struct Push {
    /// The source's whole folder, or its one file
    #[arg(value_name = "DIR")]
    path: PathBuf,
    /// Who owns these prompts [default: the folder's name]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The label to move
    #[arg(long, default_value = "stable")]
    label: Label,
    /// Write nothing: print a diff, and fail if the registry differs from the files
    #[arg(long)]
    check: bool,
    /// Let the files win each conflict with an edit made in the registry
    #[arg(long)]
    force: bool,
    /// Make the live versions equal to the files, dropping every edit made in the registry
    #[arg(long)]
    reset: bool,
    /// Archive this source's prompts that have lost their file
    #[arg(long)]
    prune: bool,
    /// The git commit to record [default: HEAD of the folder's repository]
    #[arg(long, value_name = "HASH")]
    git_commit: Option<String>,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Push {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let Contents { prompts, mut errors, warnings } = folder::read_all(&self.path, &self.label)?;
        if prompts.is_empty() && errors.is_empty() && !self.prune {
            session.warn(&warnings);
            return Err(Error::new(Code::NoPrompts, "it holds no prompt file").in_file(self.path.display()));
        }
        let request = PushRequest {
            source: self.source.unwrap_or_else(|| source_name(&self.path)),
            label: self.label,
            prompts,
            parts: Vec::new(),
            strategy: match (self.reset, self.force) {
                (true, _) => Strategy::Reset,
                (_, true) => Strategy::Force,
                _ => Strategy::Merge,
            },
            // With a bad file the rest is only checked, for the problems that the daemon alone can find.
            prune: self.prune && errors.is_empty(),
            check: self.check || !errors.is_empty(),
            git: self.git_commit.or_else(|| git_commit(&self.path)),
            reason: self.reason,
        };
        let answer = async { send(&session.remote()?, request).await }.await;
        errors.extend(answer.as_ref().err().cloned());
        if !errors.is_empty() {
            session.warn(&warnings);
        }
        let mut loaded = Error::all(errors).and(answer)?;
        loaded.warnings.splice(..0, warnings);
        super::print(session, &loaded);

        let has = |wanted: fn(Effect) -> bool| loaded.prompts.iter().any(|affected| wanted(affected.effect));
        if self.check && has(|effect| effect != Effect::Adopted) {
            return Err(Error::new(Code::Drift, "the registry differs from the files; nothing was written"));
        }
        if has(|effect| effect == Effect::Orphaned) && !session.json {
            eprintln!("note: orphaned prompts have lost their file and still serve; `--prune` archives them");
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn send(remote: &Remote, mut request: PushRequest) -> Result<Loaded> {
    let size = |pushed: &Pushed| serde_json::to_vec(pushed).expect("a prompt has only string keys").len();
    let mut bytes = 0;
    for pushed in std::mem::take(&mut request.prompts) {
        if bytes >= PART_BYTES {
            let part = PushPart { prompts: std::mem::take(&mut request.prompts) };
            request.parts.push(remote.post::<HeldPart>("push-parts", &part).await?.part);
            bytes = 0;
        }
        bytes += size(&pushed) + 1;
        request.prompts.push(pushed);
    }
    remote.post("push", &request).await
}

/// `None` outside a repository, or without git.
fn git_commit(path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    let folder = path.ancestors().find(|folder| folder.is_dir())?;
    let git = |arguments: &[&std::ffi::OsStr]| {
        let output =
            Command::new("git").arg("--no-optional-locks").args(arguments).current_dir(folder).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let head = git(&["rev-parse".as_ref(), "HEAD".as_ref()])?;
    let changes = git(&["status".as_ref(), "--porcelain".as_ref(), "--".as_ref(), path.as_os_str()])?;
    Some(if changes.is_empty() { head } else { format!("{head}-dirty") })
}
