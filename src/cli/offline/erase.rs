//! `promptd erase`.

use std::io::Read;
use std::path::PathBuf;

use crate::api::erasure::{EraseRequest, ErasureReport, Occurrence, Occurrences};
use crate::cli::Session;
use crate::model::{Code, Error, ErrorKind, Result, Scope};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Erase {
    /// A file that holds the text, or - for standard input. A final line break is not part of it
    // Never the text itself: other users of a machine can read command lines, and shells keep them.
    #[arg(long, group = "target", value_name = "FILE")]
    text_from: Option<PathBuf>,
    /// A user's scope, as user:ID
    #[arg(long, group = "target")]
    scope: Option<Scope>,
    /// List what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Why, for the log
    #[arg(long, short = 'm')]
    reason: Option<String>,
}

impl Erase {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { text_from, scope, dry_run, reason } = self;
        let read = |path: PathBuf| {
            let input: Box<dyn Read> =
                if path.as_os_str() == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
            std::io::read_to_string(input).map(|text| text.trim_end_matches(['\r', '\n']).to_owned())
        };
        // Without the path, which may be the secret, given by mistake.
        let unreadable = |error| {
            Error::new(Code::UnreadableFile, format!("cannot read --text-from: {error}"))
                .with_kind(ErrorKind::Malformed)
        };
        let text = text_from.map(read).transpose().map_err(unreadable)?;
        let report = session.remote()?.post("erasures", &EraseRequest { text, scope, dry_run, reason }).await?;
        session.print(&report, |report| for_people(report, dry_run));
        Ok(())
    }
}

fn for_people(report: &ErasureReport, dry_run: bool) -> String {
    let amount = format!("{} stored texts and {} answers kept for retries", report.texts, report.replies);
    let mut lines = vec![match dry_run {
        _ if report.texts + report.replies == 0 => "Found nothing to erase.".into(),
        true => format!("Would erase {amount}:"),
        false => format!("Erased {amount}, as revision {}:", report.revision),
    }];
    lines.extend(listed(&report.erased));
    lines.extend((report.remains.count > 0).then(|| "It stays in:".into()));
    lines.extend(listed(&report.remains));
    lines.extend((!report.in_use.is_empty()).then(|| "This would be refused, since:".into()));
    lines.extend(report.in_use.iter().map(|cause| format!("  {cause}")));
    lines.join("\n")
}

fn listed(Occurrences { count, places }: &Occurrences) -> impl Iterator<Item = String> {
    let lines = places.iter().map(|Occurrence { revision, part, name, scope, version }| {
        let version = version.map(|number| format!("@{number}")).unwrap_or_default();
        let of = name.as_ref().map(|name| scope.clone().unwrap_or_default().describe(format!("{name}{version}")));
        format!("  revision {revision}: {part}{}", of.map(|of| format!(" of {of}")).unwrap_or_default())
    });
    lines.chain((*count > places.len()).then(|| format!("  and {} more", count - places.len())))
}
