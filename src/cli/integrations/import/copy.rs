//! Writing what was read from Langfuse, through the daemon's own Langfuse routes.
//!
//! Nothing is remembered between runs: a version is known again by its number and content.

use std::collections::{BTreeMap, HashMap, HashSet};

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::source::{Prompts, is_final};
use super::{Report, progress};
use crate::api::{PromptDetails, VersionDetails, Written};
use crate::cli::Session;
use crate::consumer::transport::Remote;
use crate::decide::Checked;
use crate::model::{Code, Content, Error, ErrorKind, Name, Result};
use crate::server::compat::langfuse::text::{self, Link, LinkTarget};
use crate::server::compat::langfuse::wire::{Create, LATEST, Relabel, Template, Type};

/// The reason of an empty version that is saved and withdrawn, so that the next one gets the number it has in Langfuse.
const FILLER: &str = "Stands for a version that was not imported from Langfuse";
const LONGEST_GAP: u32 = 1000;
/// Goes on the newest version of a prompt that is included by `latest`, or that is included and has no label.
const IMPORTED_LATEST: &str = "imported-latest";

/// One prompt, on its way.
#[derive(Default)]
struct Job {
    /// In Langfuse, by number.
    waiting: BTreeMap<u32, Create>,
    /// The versions here that no version of Langfuse has been matched with.
    unmatched: BTreeMap<u32, Content>,
    /// The number here for each number there.
    numbers: HashMap<u32, u32>,
    labels: HashMap<String, u32>,
    newest: u32,
    fillers: Vec<u32>,
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Stored {
    version: u32,
    labels: Vec<String>,
}

struct Import<'a> {
    remote: &'a Remote,
    report: &'a mut Report,
    jobs: BTreeMap<String, Job>,
}

pub async fn all(session: &Session, remote: &Remote, mut prompts: Prompts, report: &mut Report) -> Result<()> {
    adapt_labels(&mut prompts, report);
    let mut import = Import { remote, report, jobs: BTreeMap::new() };
    for (name, waiting) in prompts {
        match import.look(&name).await {
            Ok(job) => drop(import.jobs.insert(name, Job { waiting, ..job })),
            Err(error) => import.note(&format!("`{name}`"), Err(error))?,
        }
    }
    let mut names = Vec::from_iter(import.jobs.keys().cloned());
    let total = import.jobs.len();
    let mut done = 0;
    let mut is_stuck = false;
    while !names.is_empty() {
        // A version waits for those that it refers to. If all wait, one goes ahead, and is refused with the cause.
        let mut goes_ahead = std::mem::replace(&mut is_stuck, true);
        for name in std::mem::take(&mut names) {
            while let Some((number, version)) = import.next(&name, std::mem::take(&mut goes_ahead)) {
                let copied = import.copy(&name, number, version).await;
                import.note(&format!("`{name}` version {number}"), copied)?;
                is_stuck = false;
            }
            if !import.jobs[&name].waiting.is_empty() {
                names.push(name);
                continue;
            }
            let finished = import.finish(&name).await;
            import.note(&format!("`{name}`"), finished)?;
            done += 1;
            progress(session, &format!("Copied {done}/{total}: {name}"));
        }
    }
    Ok(())
}

/// What a label of Langfuse is called here.
fn label_here(label: &str) -> String {
    match label {
        LATEST => IMPORTED_LATEST.into(),
        _ if label.bytes().all(|byte| byte.is_ascii_digit()) => format!("label-{label}"),
        _ => label.into(),
    }
}

fn links(version: &Create) -> Vec<Link> {
    let mut template = version.prompt.clone();
    template.texts_mut().into_iter().flat_map(|text| text::links(text).map(|(_, link)| link)).collect()
}

fn adapt_labels(prompts: &mut Prompts, report: &mut Report) {
    let is_labelled = |versions: &BTreeMap<u32, Create>| {
        versions.values().flat_map(|version| version.labels.iter().flatten()).any(|label| label != LATEST)
    };
    let needs_latest = |link: &Link| match &link.target {
        LinkTarget::Label(label) => label == LATEST,
        LinkTarget::Version(_) => !prompts.get(&link.name).is_some_and(is_labelled),
    };
    let all_links = prompts.values().flat_map(BTreeMap::values).flat_map(links);
    let keep_latest: HashSet<String> = all_links.filter(needs_latest).map(|link| link.name).collect();
    for (name, versions) in prompts {
        for labels in versions.values_mut().filter_map(|version| version.labels.as_mut()) {
            labels.retain(|label| label != LATEST || keep_latest.contains(name));
            for label in labels.iter_mut().filter(|label| label_here(label) != **label) {
                let here = label_here(label);
                report.changed.push(format!("`{name}`: the label `{label}` is `{here}` here, in references too"));
                *label = here;
            }
        }
    }
}

impl Import<'_> {
    fn note(&mut self, what: &str, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if is_final(&error) => self.report.failed.push(format!("{what}: {error}")),
            other => other?,
        }
        Ok(())
    }

    fn job(&mut self, name: &str) -> &mut Job {
        self.jobs.get_mut(name).expect("only the names of jobs are worked on")
    }

    /// What is here already.
    async fn look(&self, name: &str) -> Result<Job> {
        let query = json!({"name": name.parse::<Name>()?});
        let mut job = Job::default();
        let summary = match self.remote.get::<PromptDetails>("prompt", &query).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(job),
            details => details?.summary,
        };
        if summary.archived {
            return Err(Error::new(Code::Archived, "it is archived here")
                .with_kind(ErrorKind::Refused)
                .hint("restore it, or rename it"));
        }
        job.labels = summary.labels.into_iter().map(|(label, version)| (label.to_string(), version)).collect();
        for version in self.remote.list::<VersionDetails>("versions", &query, usize::MAX).await? {
            job.newest = version.version;
            match version.reason.as_deref() {
                Some(FILLER) => job.fillers.push(version.version),
                _ => job.unmatched.extend(version.content.map(|content| (version.version, content))),
            }
        }
        Ok(job)
    }

    fn next(&mut self, name: &str, goes_ahead: bool) -> Option<(u32, Create)> {
        let is_awaited = |link: &Link| {
            let Some(job) = self.jobs.get(&link.name) else { return false };
            let labels = || job.waiting.values().flat_map(|version| version.labels.iter().flatten());
            match &link.target {
                LinkTarget::Label(label) => labels().any(|held| *held == label_here(label)),
                // No reference to a prompt resolves until it has a label.
                LinkTarget::Version(number) => {
                    job.waiting.contains_key(number) || job.labels.is_empty() && labels().next().is_some()
                }
            }
        };
        let (_, version) = self.jobs[name].waiting.first_key_value()?;
        let is_ready = goes_ahead || !links(version).iter().any(is_awaited);
        is_ready.then(|| self.job(name).waiting.pop_first())?
    }

    async fn copy(&mut self, name: &str, number: u32, mut version: Create) -> Result<()> {
        self.job(name).tags = version.tags.clone();
        for text in version.prompt.texts_mut() {
            *text = self.with_links_for_here(text)?;
        }
        let content = text::content(&version.prompt, version.config.as_ref())?;
        Checked::pack(&content)?;
        let labels = version.labels.take().unwrap_or_default();

        let job = self.job(name);
        let same = job.unmatched.range(number..).find(|(_, held)| **held == content).map(|(here, _)| *here);
        let here = match same {
            Some(here) => {
                job.unmatched.remove(&here);
                self.report.present += 1;
                here
            }
            None => {
                self.fill_up_to(name, number, version.prompt.kind()).await?;
                let here = self.create(name, &version).await?;
                self.report.copied += 1;
                here
            }
        };
        self.job(name).numbers.insert(number, here);
        if here != number {
            self.report.changed.push(format!("`{name}` version {number} is version {here} here: its number was taken"));
        }
        for label in labels {
            let moved = self.label(name, here, &label).await;
            self.note(&format!("`{name}` label `{label}`"), moved)?;
        }
        Ok(())
    }

    fn with_links_for_here(&self, text: &str) -> Result<String> {
        let mut out = String::new();
        let mut written = 0;
        for (span, Link { name, target }) in text::links(text) {
            let job = self.jobs.get(&name);
            let here = match &target {
                LinkTarget::Label(label) => {
                    let here = label_here(label);
                    job.filter(|job| job.labels.contains_key(&here)).map(|_| LinkTarget::Label(here))
                }
                LinkTarget::Version(number) => {
                    job.and_then(|job| job.numbers.get(number)).copied().map(LinkTarget::Version)
                }
            };
            let missing = || format!("what `{}` refers to was not copied", &text[span.clone()]);
            let target = here.ok_or_else(|| Error::new(Code::MissingInclude, missing()))?;
            out.extend([&text[written..span.start], &Link { name, target }.to_string()]);
            written = span.end;
        }
        Ok(out + &text[written..])
    }

    async fn fill_up_to(&mut self, name: &str, number: u32, kind: Type) -> Result<()> {
        if number.saturating_sub(self.job(name).newest) > LONGEST_GAP {
            return Err(Error::new(Code::TooMany, format!("{LONGEST_GAP} or more versions before it are missing")));
        }
        let filler = Create {
            name: name.into(),
            kind: Some(kind),
            prompt: if kind == Type::Text { Template::Text(String::new()) } else { Template::Chat(Vec::new()) },
            config: None,
            labels: None,
            tags: None,
            commit_message: Some(FILLER.into()),
        };
        while self.job(name).newest + 1 < number {
            let here = self.create(name, &filler).await?;
            self.job(name).fillers.push(here);
        }
        Ok(())
    }

    fn request(&self, method: Method, rest: &[&str]) -> reqwest::RequestBuilder {
        self.remote.request(method, &[&["api", "public", "v2", "prompts"], rest].concat())
    }

    async fn create(&mut self, name: &str, version: &Create) -> Result<u32> {
        let stored: Stored = self.remote.fetch(self.request(Method::POST, &[]).json(version)).await?;
        self.job(name).newest = stored.version;
        Ok(stored.version)
    }

    async fn label(&mut self, name: &str, version: u32, label: &str) -> Result<()> {
        if self.job(name).labels.get(label) == Some(&version) {
            return Ok(());
        }
        let request = self.request(Method::PATCH, &[name, "versions", &version.to_string()]);
        let stored: Stored = self.remote.fetch(request.json(&Relabel { new_labels: vec![label.into()] })).await?;
        if !stored.labels.iter().any(|held| held == label) {
            return Err(Error::new(Code::NotMoved, "the move awaits approval"));
        }
        self.job(name).labels.insert(label.into(), version);
        self.report.labels_moved += 1;
        Ok(())
    }

    /// Fillers go last, so that a run that is cut short leaves them where the next one can see them.
    async fn finish(&mut self, name: &str) -> Result<()> {
        let job = self.job(name);
        let fillers = std::mem::take(&mut job.fillers);
        let tags = job.tags.take().filter(|_| !job.numbers.is_empty());
        for filler in fillers {
            self.remote.send(self.request(Method::DELETE, &[name]).query(&[("version", filler)])).await?;
        }
        if let Some(tags) = tags {
            let request =
                self.remote.request(Method::PATCH, &["v1", "prompt"]).json(&json!({"name": name, "tags": tags}));
            self.remote.fetch::<Written>(request).await?;
        }
        Ok(())
    }
}
