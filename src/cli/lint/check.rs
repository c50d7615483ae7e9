//! Saves prompts into a registry that exists only in memory, so that every finding is the daemon's own.
//!
//! Each prompt is a commit of its own, after those that it builds on. One bad prompt then hides no other's findings.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Estimate, Report, SectionEstimate, finding};
use crate::api::sources::{Prompt, Pushed};
use crate::cli::analyser::Analyser;
use crate::decide::{self, Checked, Command, Decision, Save, Situation};
use crate::model::{
    AGENT_TEXT, Blobs, Caller, Code, Content, Error, Label, Level, Name, Place, Reference, Result, Scope, Selector,
    Warning, suggestion,
};
use crate::render::lint::{STATIC_CACHE_BREAK, UNUSED_VARIABLE};
use crate::render::{Composed, Findings, View, plain, tokens};
use crate::state::{NOW, State};

struct Item {
    source: Pushed,
    /// Set once its syntax is known, and its templates are parsed.
    checked: Option<Checked>,
}

struct Linter<'a> {
    report: &'a mut Report,
    caller: Caller,
    state: State,
    blobs: Blobs,
    analyser: Analyser,
    /// For each line that the files give, how many of them are still to be checked.
    pending: HashMap<(Name, Scope), usize>,
}

pub async fn run(prompts: Vec<Pushed>, report: &mut Report) {
    let mut linter = Linter {
        report,
        caller: Caller::system(),
        state: State::default(),
        blobs: Blobs::default(),
        analyser: Default::default(),
        pending: Default::default(),
    };
    let line_of = |source: &Pushed| (source.prompt.name.clone(), source.prompt.scope.clone());
    prompts.iter().for_each(|source| *linter.pending.entry(line_of(source)).or_default() += 1);
    let mut items: Vec<Item> = prompts.into_iter().map(|source| Item { source, checked: None }).collect();
    while !items.is_empty() {
        let before = items.len();
        for mut item in std::mem::take(&mut items) {
            if linter.advance(&mut item).await {
                linter.pending.entry(line_of(&item.source)).and_modify(|count| *count -= 1);
            } else {
                items.push(item);
            }
        }
        if items.len() == before {
            linter.refuse_cycles(std::mem::take(&mut items)).await;
        }
    }
}

/// Whatever label a reference names, the file is the version that it is checked against. A version's number says
/// nothing about a file, and neither does another label of the prompt itself.
fn in_files(reference: &Reference, own: &Name) -> Option<Reference> {
    let file = Reference::label(&reference.name, &Label::default());
    match reference.selector {
        Selector::Version(_) => None,
        Selector::Label(_) if reference.name == *own && *reference != file => None,
        _ => Some(file),
    }
}

fn save(source: &Pushed, checked: Checked) -> Command {
    let save = Save::new(source.prompt.name.clone(), source.prompt.scope.clone(), checked);
    Save { labels: vec![Label::default()], ..save }.into()
}

impl Linter<'_> {
    /// Checks a prompt, unless it has to wait for another. True if it is done with.
    async fn advance(&mut self, item: &mut Item) -> bool {
        let name = item.source.prompt.name.clone();
        let scope = item.source.prompt.scope.clone();
        let mut wider = scope.chain().into_iter().chain([Scope::default()]).filter(|wider| *wider != scope);
        if wider.any(|wider| self.is_pending(&name, wider))
            || item.source.prompt.content.extends.as_ref().is_some_and(|parent| self.waits_for(parent, &name))
        {
            return false;
        }
        if item.checked.is_none() {
            if !self.has_base(&item.source) {
                self.estimate(&item.source, &item.source.prompt.content);
                return true;
            }
            match self.parse(&item.source).await {
                Ok(checked) => item.checked = Some(checked),
                Err(error) => self.fail(&item.source, &error),
            }
        }
        let includes = item.checked.iter().flat_map(|checked| &checked.findings.includes);
        if includes.into_iter().any(|(link, _)| self.waits_for(link, &name)) {
            return false;
        }
        let composed = item.checked.take().and_then(|checked| self.commit(&item.source, checked));
        self.estimate(&item.source, composed.as_ref().unwrap_or(&item.source.prompt.content));
        true
    }

    fn is_pending(&self, name: &Name, scope: Scope) -> bool {
        self.pending.get(&(name.clone(), scope)).is_some_and(|count| *count > 0)
    }

    fn waits_for(&self, link: &Reference, own: &Name) -> bool {
        in_files(link, own).is_some() && self.is_pending(&link.name, Scope::default())
    }

    /// The reference to use for `link`, if its target is or will be saved here. Otherwise the user is told.
    fn resolve(&mut self, source: &Pushed, link: &Reference, place: &Place) -> Option<Reference> {
        let is_here = self.state.shared(&link.name, NOW).is_some() || self.is_pending(&link.name, Scope::default());
        let resolved = in_files(link, &source.prompt.name).filter(|_| is_here);
        if resolved.is_none() {
            let near =
                suggestion(&link.name, self.pending.keys().map(|(name, _)| &**name).filter(|it| *it != &*link.name));
            let hint = near.map(|hint| format!(" (hint: {hint})")).unwrap_or_default();
            let message = format!("no valid file here gives `{link}`, so what depends on it is not checked{hint}");
            self.warn(source, Warning::new("unchecked_reference", message, place.clone()));
        }
        resolved
    }

    /// Without its base, not even a prompt's syntax is known.
    fn has_base(&mut self, source: &Pushed) -> bool {
        let prompt = &source.prompt;
        match &prompt.content.extends {
            Some(parent) => {
                self.resolve(source, parent, &Place { field: Some("extends".into()), ..Place::default() }).is_some()
            }
            None if matches!(prompt.scope.level(), Level::Base | Level::User) => true,
            None => {
                self.resolve(source, &Reference::label(&prompt.name, &Label::default()), &Place::default()).is_some()
            }
        }
    }

    async fn parse(&mut self, source: &Pushed) -> Result<Checked> {
        let name = &source.prompt.name;
        let mut content = source.prompt.content.clone();
        content.extends = content.extends.and_then(|parent| in_files(&parent, name));
        decide::inherit_syntax(&self.state, &self.blobs, name, &source.prompt.scope, &mut content)?;
        let findings = self.analyser.analyse(&content).await?;
        let mut prompt = Prompt { content, ..source.prompt.clone() };
        self.report.warnings.extend(prompt.declare(&source.file, &findings.uses));
        Ok(Checked { packed: Checked::pack(&prompt.content)?, content: Arc::new(prompt.content), findings })
    }

    /// Drops the includes that lead elsewhere. True if there were none.
    fn link(&mut self, source: &Pushed, findings: &mut Findings) -> bool {
        let before = findings.includes.len();
        findings.includes.retain_mut(|(link, place)| self.resolve(source, link, place).map(|it| *link = it).is_some());
        findings.includes.len() == before
    }

    fn decide(&self, commands: &[Command]) -> Result<Decision> {
        let Self { state, blobs, caller, .. } = self;
        decide::decide(Situation::trial(state, blobs, caller), commands)
    }

    /// Gives the prompt with all that it extends, if it is valid and no layer.
    fn commit(&mut self, source: &Pushed, mut checked: Checked) -> Option<Content> {
        let is_whole = self.link(source, &mut checked.findings);
        let decision = self.decide(&[save(source, checked.clone())]);
        let decision = decision.map_err(|error| self.refuse(source, &checked, error)).ok()?;
        self.state = decision.state;
        self.blobs.extend(&decision.blobs);
        // An include that is not here may well use a variable.
        let is_sure = |warning: &Warning| is_whole || ![UNUSED_VARIABLE, STATIC_CACHE_BREAK].contains(&&*warning.code);
        decision.outcome.warnings.into_iter().filter(is_sure).for_each(|warning| self.warn(source, warning));

        let own = Reference::label(&source.prompt.name, &Label::default());
        let selection = View::new(&self.state, NOW).select(&own).ok();
        let selection = selection.filter(|_| source.prompt.scope.is_base())?;
        Composed::new(selection.root(), &self.blobs).ok().map(|composed| composed.content)
    }

    /// Undeclared variables come listed in one error. Each is tried alone, so that each gets its line in the file.
    fn refuse(&mut self, source: &Pushed, checked: &Checked, error: Error) {
        if error.code != Code::UndeclaredVariable || error.place.line.is_some() {
            return self.fail(source, &error);
        }
        for found in checked.findings.uses.iter().filter(|it| error.message.contains(&format!("`{}`", it.name))) {
            let findings = Findings { uses: vec![found.clone()], ..Findings::default() };
            let alone = Checked { content: checked.content.clone(), packed: checked.packed.clone(), findings };
            self.decide(&[save(source, alone)]).err().inspect(|error| self.fail(source, error));
        }
    }

    /// These prompts wait for each other. Saved together, they get the error that names the path.
    async fn refuse_cycles(&mut self, mut items: Vec<Item>) {
        items.sort_by_key(|item| item.source.prompt.scope.level());
        let mut commands = Vec::new();
        for Item { source, checked } in &mut items {
            let checked = match checked.take() {
                Some(checked) => Ok(checked),
                None => self.parse(source).await,
            };
            if let Ok(mut checked) = checked.inspect_err(|error| self.fail(source, error)) {
                self.link(source, &mut checked.findings);
                commands.push(save(source, checked));
            }
            self.estimate(source, &source.prompt.content);
        }
        for error in self.decide(&commands).err().into_iter().flat_map(Error::into_parts) {
            let named = items.iter().find(|item| error.place.prompt.as_deref() == Some(&item.source.prompt.name));
            self.fail(&named.unwrap_or(&items[0]).source, &error);
        }
    }

    fn fail(&mut self, Pushed { file, prompt }: &Pushed, error: &Error) {
        self.report.errors.extend(prompt.locate(file, error).into_parts().iter().map(finding));
    }

    fn warn(&mut self, Pushed { file, prompt }: &Pushed, warning: Warning) {
        self.report.warnings.push(Warning { place: prompt.place(file, &warning.place), ..warning });
    }

    fn estimate(&mut self, Pushed { file, prompt }: &Pushed, content: &Content) {
        let disabled: HashSet<&String> = content.sections().filter(|it| !it.is_enabled()).map(|it| &it.name).collect();
        let templates = content.templates().into_iter().map(|(place, text)| SectionEstimate {
            enabled: place.section.as_ref().is_none_or(|name| !disabled.contains(name)),
            name: place.section.or(place.field).unwrap_or_default(),
            tokens: tokens::estimate(text),
        });
        let agent_text = content.values.get(AGENT_TEXT).map(|text| SectionEstimate {
            name: format!("values.{AGENT_TEXT}"),
            tokens: tokens::estimate(&plain::text_of(text)),
            enabled: true,
        });
        let sections: Vec<SectionEstimate> = templates.chain(agent_text.filter(|it| it.tokens > 0)).collect();
        let tokens = sections.iter().filter(|section| section.enabled).map(|section| section.tokens).sum();
        let file = file.clone();
        let name = prompt.name.clone();
        let scope = prompt.scope.clone();
        self.report.prompts.push(Estimate { file, name, scope, tokens, sections });
    }
}
