//! `list`, `show`, `versions` and `diff`.

use serde::Serialize;
use serde_json::{Value, json};

use super::layout::{self, block, change, fields, joined, or, scoped, table};
use crate::api::{
    DiffVersions, Difference, ListPrompts, ListVersions, PromptDetails, PromptSummary, Resolve, Resolved, ShowPrompt,
    VersionDetails,
};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::consumer::transport::Remote;
use crate::model::{At, Code, Content, Error, Name, Reference, Result, Scope, Selector};

#[derive(clap::Args, Clone)]
pub struct Where {
    /// Read the layer at this scope, such as project:shop, instead of the base
    #[arg(long)]
    pub scope: Option<Scope>,
    /// Read as at a past revision or time
    #[arg(long, value_name = "WHEN")]
    pub at: Option<At>,
}

impl Where {
    pub async fn prompt(&self, remote: &Remote, name: &Name) -> Result<PromptDetails> {
        remote.get("prompt", &ShowPrompt { name: name.clone(), scope: self.scope.clone(), at: self.at }).await
    }

    /// The version that a reference names.
    pub async fn number(&self, remote: &Remote, reference: &Reference) -> Result<u32> {
        let labels = match &reference.selector {
            Selector::Version(number) => return Ok(*number),
            _ => self.prompt(remote, &reference.name).await?.summary.labels,
        };
        if let Selector::Label(label) = &reference.selector
            && let Some(number) = labels.get(label)
        {
            return Ok(*number);
        }
        // The daemon has the words for why a reference does not resolve.
        let request = Resolve { reference: reference.clone(), scope: self.scope.clone(), at: self.at, key: None };
        remote.get::<Resolved>("resolve", &request).await.map(|resolved| resolved.version)
    }

    /// One version with its content, or all without.
    async fn versions(&self, remote: &Remote, name: &Name, version: Option<u32>) -> Result<Vec<VersionDetails>> {
        let name = name.clone();
        let scope = self.scope.clone();
        let content = Some(version.is_some());
        let request = ListVersions { name, scope, version, content, at: self.at, after: None, limit: None };
        remote.list("versions", &request, usize::MAX).await
    }
}

fn newest(prompt: &PromptSummary) -> Result<u32> {
    prompt.latest.ok_or_else(|| {
        let message = "the prompt has only drafts, and reading those needs `prompt:update`";
        Error::new(Code::VersionNotFound, message).in_prompt(&prompt.name)
    })
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  promptd list team/ --tag support
  promptd list --json | jq -r '.prompts[].name'")]
pub struct List {
    /// Only names that start with this
    prefix: Option<String>,
    /// Only prompts with this tag
    #[arg(long)]
    tag: Option<String>,
    /// List archived prompts instead
    #[arg(long)]
    archived: bool,
    #[command(flatten)]
    place: Where,
}

impl List {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { prefix, tag, archived, place: Where { scope, at } } = self;
        let request = ListPrompts { prefix, tag, scope, archived, at, ..ListPrompts::default() };
        let prompts: Vec<PromptSummary> = session.remote()?.list("prompts", &request, usize::MAX).await?;
        session.print_list("prompts", &prompts, |prompts| {
            let row = |it: &PromptSummary| {
                let summary = it.description.lines().next().unwrap_or_default().into();
                [it.name.to_string(), or(it.latest, "-"), layout::labels(&it.labels), summary]
            };
            table(["NAME", "NEWEST", "LABELS", "DESCRIPTION"], prompts.iter().map(row))
        });
        Ok(())
    }
}

#[derive(clap::Args)]
#[command(after_help = "`promptd save` takes the output of --json back. Unedited, it makes no new version.

Examples:
  promptd show team/faq
  promptd show team/faq@3 --json | jq .content
  promptd show team/faq --scope project:shop")]
pub struct Show {
    /// NAME@LABEL, NAME@VERSION, or NAME for its default label or, if that is not set, its newest version
    reference: Reference,
    #[command(flatten)]
    place: Where,
}

#[derive(Serialize)]
struct Shown {
    name: Name,
    scope: Scope,
    #[serde(flatten)]
    version: VersionDetails,
    prompt: PromptDetails,
}

impl Show {
    pub async fn run(self, session: &Session) -> Result<()> {
        let remote = session.remote()?;
        let name = &self.reference.name;
        let prompt = self.place.prompt(&remote, name).await?;
        let summary = &prompt.summary;
        let number = match self.reference.selector {
            Selector::Default => {
                summary.labels.get(&summary.default_label).map_or_else(|| newest(summary), |it| Ok(*it))
            }
            _ => self.place.number(&remote, &self.reference).await,
        };
        let version = self.place.versions(&remote, name, Some(number?)).await?.pop();
        let version = version.ok_or_else(|| Error::new(Code::UnexpectedAnswer, "the answer holds no version"))?;
        let shown = Shown { name: name.clone(), scope: self.place.scope.unwrap_or_default(), version, prompt };
        session.print(&shown, describe);
        Ok(())
    }
}

fn describe(Shown { name, scope, version, prompt }: &Shown) -> String {
    let summary = &prompt.summary;
    let draft = if version.draft { ", a draft" } else { "" };
    let own = [
        ("Prompt", scoped(name, scope) + if summary.archived { ", archived" } else { "" }),
        ("Kind", summary.kind.to_string()),
        ("Description", summary.description.clone()),
        ("Tags", joined(&summary.tags, ", ")),
        ("Labels", layout::labels(&summary.labels)),
        (
            "Splits",
            joined(summary.splits.iter().map(|(label, split)| format!("{label}: {}", layout::shares(split))), "; "),
        ),
        ("Default label", summary.default_label.to_string()),
        ("Version", format!("{} of {}{draft}", version.version, or(summary.latest, "-"))),
        ("Saved", format!("{} by {}", layout::time(version.time), version.actor)),
        ("Reason", or(version.reason.as_ref(), "")),
        ("Git commit", or(version.git.as_ref(), "")),
        ("Variables", joined(&version.variables, ", ")),
        ("Includes", joined(&version.includes, ", ")),
    ];
    let layers = prompt.layers.iter().map(|it| ("Layer", format!("{} {}", it.scope, layout::labels(&it.labels))));
    let users = prompt.used_by.iter().map(|it| ("Used by", scoped(&it.reference, &it.scope)));
    let head = fields(own.into_iter().chain(layers).chain(users));
    joined([head].into_iter().chain(version.content.iter().flat_map(blocks)), "\n")
}

/// Each text under a heading, then the other fields as JSON.
fn blocks(content: &Content) -> Vec<String> {
    let mut rest = json!(content);
    let mut take = |key: &str| rest.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default();
    let mut blocks = texts("system", take("system"));
    for mut message in take("messages").as_array_mut().map(std::mem::take).unwrap_or_default() {
        match message["role"].take() {
            Value::String(role) => blocks.extend(texts(&role, message["content"].take())),
            _ => blocks.push(block(&format!("[messages from {}]", message["placeholder"]), "")),
        }
    }
    blocks.extend(["body", "state"].into_iter().flat_map(|key| texts(key, take(key))));
    blocks.extend((rest != json!({})).then(|| block("[other fields]", &format!("{rest:#}"))));
    blocks
}

/// One text, or a list of sections.
fn texts(part: &str, value: Value) -> Vec<String> {
    let section = |section: &Value| {
        let fields = section.as_object().into_iter().flatten();
        let options = fields.filter(|(key, _)| !matches!(key.as_str(), "name" | "content"));
        let options: String = options.map(|(key, value)| format!(" {key}={value}")).collect();
        let [name, text] = ["name", "content"].map(|key| section[key].as_str().unwrap_or_default());
        block(&format!("[{part}: {name}]{options}"), text)
    };
    match value {
        Value::String(text) => vec![block(&format!("[{part}]"), &text)],
        Value::Array(sections) => sections.iter().map(section).collect(),
        _ => Vec::new(),
    }
}

#[derive(clap::Args)]
pub struct Versions {
    name: Name,
    #[command(flatten)]
    place: Where,
}

impl Versions {
    pub async fn run(self, session: &Session) -> Result<()> {
        let versions = self.place.versions(&session.remote()?, &self.name, None).await?;
        session.print_list("versions", &versions, |versions| {
            let row = |it: &VersionDetails| {
                let labels = if it.draft { "(draft)".into() } else { joined(&it.labels, ",") };
                [it.version.to_string(), labels, layout::time(it.time), it.actor.clone(), or(it.reason.as_ref(), "")]
            };
            table(["VERSION", "LABELS", "SAVED", "BY", "REASON"], versions.iter().map(row))
        });
        Ok(())
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  promptd diff team/faq                  # what promoting the newest version would change
  promptd diff team/faq@3 team/faq@canary")]
pub struct Diff {
    /// NAME, NAME@LABEL or NAME@VERSION
    from: Reference,
    /// [default: the newest version of FROM's prompt]
    to: Option<Reference>,
    #[command(flatten)]
    place: Where,
}

impl Diff {
    pub async fn run(self, session: &Session) -> Result<()> {
        let remote = session.remote()?;
        let name = &self.from.name;
        let to = match self.to {
            Some(to) => to,
            None => Reference::version(name, newest(&self.place.prompt(&remote, name).await?.summary)?),
        };
        let request = DiffVersions { from: self.from, to, scope: self.place.scope, at: self.place.at };
        session.print(&remote.get("diff", &request).await?, |Difference { from, to, changes }| {
            let [from, to] = [from, to].map(|reference| one_line(&reference.to_string()));
            match changes.is_empty() {
                true => format!("{from} and {to} have the same content."),
                false => format!("--- {from}\n+++ {to}\n\n{}", joined(changes.iter().map(change), "\n")),
            }
        });
        Ok(())
    }
}
