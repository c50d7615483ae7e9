//! `promptd section`.

use std::path::PathBuf;

use crate::api::edits::{EditPrompt, Edited};
use crate::api::{Resolve, Resolved};
use crate::cli::Session;
use crate::cli::prompts::input::{read_json, read_text};
use crate::model::edit::{Edit, Inherited, no_section};
use crate::model::{Code, Content, Error, ErrorKind, Reference, Result, Scope, Section, Selector};
use crate::render::tokens;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the sections in rendering order
    List(SectionArguments),
    /// Print the text of one section, unrendered
    Show {
        #[command(flatten)]
        target: SectionArguments,
        section: String,
    },
    /// Change a section's text or flags; on a layer, override it
    Set(Fields),
    /// Add a section
    Add(Fields),
    /// Remove a section; on a layer, its override
    Remove {
        #[command(flatten)]
        change: Change,
        section: String,
    },
    /// Rename a section
    Rename {
        #[command(flatten)]
        change: Change,
        section: String,
        new_name: String,
    },
    /// Replace all sections with a JSON list
    Replace(FromFile),
    /// Replace all variable declarations with a JSON object
    Variables(FromFile),
}

#[derive(clap::Args)]
pub struct SectionArguments {
    /// NAME, NAME@LABEL or NAME@VERSION
    reference: Reference,
    /// The layer at this scope, such as project:shop
    #[arg(long)]
    scope: Option<Scope>,
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    target: SectionArguments,
    /// Why, for the log
    #[arg(long, short = 'm')]
    reason: Option<String>,
    /// Fail unless the label is at this version
    #[arg(long, value_name = "VERSION")]
    expect: Option<u32>,
    /// Start from this version instead of the label's
    #[arg(long, value_name = "VERSION")]
    from: Option<u32>,
    /// Save a draft, and leave the label where it is
    #[arg(long)]
    draft: bool,
}

#[derive(clap::Args)]
pub struct FromFile {
    #[command(flatten)]
    change: Change,
    /// `-` is standard input
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Fields {
    #[command(flatten)]
    change: Change,
    section: String,
    /// The section's text
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Take the text from a file, byte for byte; `-` is standard input
    #[arg(long, conflicts_with = "text")]
    file: Option<PathBuf>,
    /// Sections are rendered in ascending order
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    order: Option<serde_json::Number>,
    /// Whether it is rendered at all
    #[arg(long, value_name = "BOOL")]
    enabled: Option<bool>,
    /// Leave it out of workflow renders
    #[arg(long, value_name = "BOOL")]
    chat_only: Option<bool>,
    /// Leave it out of chat renders
    #[arg(long, value_name = "BOOL")]
    workflow_only: Option<bool>,
    /// End the cached prefix just before it
    #[arg(long, value_name = "BOOL")]
    cache_break: Option<bool>,
    /// Why the prefix ends here
    #[arg(long, value_name = "TEXT")]
    cache_break_reason: Option<String>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (change, edit) = match self {
            Self::List(target) => {
                let content = target.read(session).await?;
                let in_messages = content.sections().skip(content.system.len());
                let sections: Vec<&Section> = content.system.sorted().into_iter().chain(in_messages).collect();
                session.print(&sections, |sections| sections.iter().map(|section| line(section)).collect());
                return Ok(());
            }
            Self::Show { target, section } => {
                let content = target.read(session).await?;
                let found = content.sections().find(|it| it.name == section);
                let found = found.ok_or_else(|| no_section(&content, &Inherited::default(), &section))?;
                match session.json {
                    true => session.print(found, |_| String::new()),
                    false => session.write(found.text()),
                }
                return Ok(());
            }
            Self::Set(fields) => fields.edit(Edit::Set)?,
            Self::Add(fields) => fields.edit(Edit::Add)?,
            Self::Remove { change, section } => (change, Edit::Remove(section)),
            Self::Rename { change, section, new_name } => (change, Edit::Rename { name: section, to: new_name }),
            Self::Replace(FromFile { change, file }) => (change, Edit::Replace(read_json(&file)?)),
            Self::Variables(FromFile { change, file }) => (change, Edit::Variables(read_json(&file)?)),
        };
        let edited: Edited = session.remote()?.post("edits", &change.request(edit)).await?;
        session.warn(&edited.warnings);
        session.print(&edited, Edited::summary);
        Ok(())
    }
}

impl SectionArguments {
    async fn read(self, session: &Session) -> Result<Content> {
        let request = Resolve { scope: self.scope, ..self.reference.into() };
        session.remote()?.get("resolve", &request).await.map(|resolved: Resolved| resolved.content)
    }
}

impl Change {
    fn request(self, edit: Edit) -> EditPrompt {
        let Self { target: SectionArguments { reference, scope }, reason, expect, from, draft } = self;
        let request = EditPrompt { scope, expect, from, draft, reason, ..EditPrompt::new(reference.name, vec![edit]) };
        match reference.selector {
            Selector::Default => request,
            Selector::Label(label) => EditPrompt { label: Some(label), ..request },
            // A reference by number names no label to move.
            Selector::Version(number) => EditPrompt { from: from.or(Some(number)), draft: true, ..request },
        }
    }
}

impl Fields {
    fn edit(self, edit: fn(Section) -> Edit) -> Result<(Change, Edit)> {
        let section = Section {
            name: self.section,
            content: self.file.as_deref().map(read_text).transpose()?.or(self.text),
            order: self.order,
            enabled: self.enabled,
            chat_only: self.chat_only,
            workflow_only: self.workflow_only,
            cache_break: self.cache_break,
            cache_break_reason: self.cache_break_reason,
            ..Section::default()
        };
        if section == (Section { name: section.name.clone(), ..Section::default() }) {
            return Err(Error::new(Code::InvalidField, "no field is given")
                .with_kind(ErrorKind::Malformed)
                .hint("give --text, --file or a flag"));
        }
        Ok((self.change, edit(section)))
    }
}

fn line(section: &Section) -> String {
    let flags = [
        (!section.is_enabled(), ", disabled"),
        (section.chat_only == Some(true), ", chat only"),
        (section.workflow_only == Some(true), ", workflow only"),
        (section.breaks_cache(), ", cache break"),
    ];
    let flags: String = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| *flag).collect();
    format!("{}\torder {}, about {} tokens{flags}\n", section.name, section.rank(), tokens::estimate(section.text()))
}
