//! Saving a version.

use super::labels::at_version;
use super::{Pointer, Save, SavedVersion, Transaction};
use crate::model::{
    Code, Error, ErrorKind, Event, Facts, Kind, Label, Level, Name, Permission, Place, PromptId, Reference, Result,
    Scope, Warning,
};
use crate::render::{View, no_version};
use crate::state::{Line, NOW, Prompt, Version};

impl<'a> Transaction<'a> {
    pub(super) fn save(&mut self, save: &'a Save) -> Result<()> {
        let Save { name, scope, .. } = save;
        let prompt = self.state.find(name, scope, NOW);
        let line = prompt.and_then(|prompt| prompt.line_at(scope, NOW));
        // A first layer is both a new line and an edit of a prompt, so either right will do.
        let is_first_layer = line.is_none() && prompt.is_some();
        if !(is_first_layer && self.caller.may(Permission::Create, name, scope)) {
            let is_new = line.is_none() && !is_first_layer;
            self.caller.require(if is_new { Permission::Create } else { Permission::Update }, name, scope)?;
        }
        let pointers: Vec<Pointer> = save.labels.iter().map(|label| pointer(save, label)).collect();
        pointers.iter().try_for_each(|pointer| self.require_set(pointer))?;

        let newest = line.map_or(0, |line| line.versions.len() as u32);
        if let Some(expected) = save.expect_latest.filter(|expected| *expected != newest) {
            let message = format!("the newest version is {newest}, not {expected}: someone else saved first");
            return Err(Error::new(Code::StaleVersion, message));
        }
        if let Some(parent) = save.parent.filter(|parent| !(1..=newest).contains(parent)) {
            return Err(no_version(name, scope, parent));
        }
        let same = line.filter(|_| !save.always_new).and_then(|line| unchanged(line, save));
        let same = same.filter(|version| !self.is_erased(version)).map(|version| version.number);
        let version = self.add_version(save, same)?;
        self.outcome.saved.push(SavedVersion {
            name: name.clone(),
            scope: scope.clone(),
            version,
            created: same.is_none(),
        });
        for pointer in &pointers {
            self.warn_of_canary(pointer);
            self.warn_if_covered(pointer);
            self.set_label(pointer, at_version(Some(version)))?;
        }
        Ok(())
    }

    /// An edit or a file starts from the largest share, and its author may not know of the others.
    fn warn_of_canary(&mut self, Pointer { name, scope, label }: &Pointer) {
        let position = self.state.find_line(name, scope, NOW).and_then(|line| line.position(label, NOW));
        if position.is_some_and(|position| position.split.is_some()) {
            let message = format!("this ends the canary of `{label}`; a rollback brings it back");
            self.outcome.warnings.push(Warning::new("canary_ended", message, Place::default()).in_prompt(name));
        }
    }

    fn warn_if_covered(&mut self, Pointer { name, scope, label }: &Pointer) {
        let is_template = self.state.find(name, scope, NOW).is_some_and(|prompt| prompt.owner.is_some());
        if is_template && View::new(&self.state, NOW).pick(&Reference::label(name, label), &Scope::default()).is_ok() {
            let message =
                format!("a shared prompt has this name and `{label}`, and is served instead; rename this template");
            self.outcome.warnings.push(Warning::new("template_covered", message, Place::default()).in_prompt(name));
        }
    }

    /// Makes a draft live without asking for rights. A layer is read through its default label, and a base
    /// through one that no layer has, so that its layers serve theirs.
    pub(super) fn stage(&mut self, save: &'a Save) -> Result<Reference> {
        let version = self.add_version(save, None).map_err(|error| error.in_prompt(&save.name))?;
        let (prompt, header) = self.state.get(&save.name, &save.scope, NOW)?;
        let label =
            if prompt.is_layer(&save.scope) { header.default_label.clone() } else { "unsaved.draft".parse()? };
        self.set_label(&pointer(save, &label), at_version(Some(version)))?;
        Ok(Reference::label(&save.name, &label))
    }

    fn add_version(&mut self, save: &'a Save, same: Option<u32>) -> Result<u32> {
        let Save { name, scope, checked, .. } = save;
        let prompt = self.state.find(name, scope, NOW);
        if prompt.is_some_and(|prompt| prompt.header.now().archived) {
            return Err(Error::new(Code::Archived, "the prompt is archived")
                .with_kind(ErrorKind::Refused)
                .hint("restore it first"));
        }
        if prompt.is_none() && !matches!(scope.level(), Level::Base | Level::User) {
            return Err(Error::new(Code::NoBase, format!("there is no base for a layer at `{scope}` to override")));
        }
        let kind = self.kind_of(save, prompt)?;
        let newest = prompt.and_then(|prompt| prompt.line(scope)).map_or(0, |line| line.versions.len() as u32);
        let id = prompt.map(|prompt| prompt.id).unwrap_or_else(|| self.create(name, scope));
        let version = same.unwrap_or(newest + 1);
        if same.is_none() {
            let scope = self.scope_id(scope);
            self.blobs.extend(&checked.packed.blobs);
            let facts = Facts { kind, ..checked.findings.facts(&checked.content) };
            let parent = save.parent.or((newest > 0).then_some(newest));
            self.emit(Event::VersionSaved {
                prompt: id,
                scope,
                version,
                parent,
                content: checked.packed.manifest.clone(),
                facts,
            });
        }
        self.saves.push((save, id, version));
        Ok(version)
    }

    /// At a user's scope, the new prompt is that user's personal template.
    fn create(&mut self, name: &Name, scope: &Scope) -> PromptId {
        let owner = (!scope.is_base()).then(|| self.scope_id(scope));
        let prompt = self.state.next_prompt_id();
        self.emit(Event::PromptCreated { prompt, name: name.clone(), owner });
        prompt
    }

    fn kind_of(&self, save: &Save, prompt: Option<&Prompt>) -> Result<Kind> {
        let content = &save.checked.content;
        let fixed = prompt.map(Prompt::kind);
        let extended = content.extends.as_ref().and_then(|parent| self.state.shared(&parent.name, NOW));
        // The kind of a prompt that the caller may not read is not for a refusal to tell.
        let extended =
            extended.filter(|parent| self.caller.may_in_some_scope(Permission::Read, parent.name())).map(Prompt::kind);
        let claims = [fixed, save.kind, extended, content.evident_kind()];
        let mut claims = claims.into_iter().flatten();
        let kind = claims.next().unwrap_or_default();
        match claims.find(|other| *other != kind) {
            Some(other) => {
                Err(Error::new(Code::WrongKind, format!("the prompt's kind is {kind}, and this version is {other}"))
                    .hint("a prompt's kind is fixed when it is created"))
            }
            None => Ok(kind),
        }
    }
}

fn pointer(save: &Save, label: &Label) -> Pointer {
    Pointer { name: save.name.clone(), scope: save.scope.clone(), label: label.clone() }
}

/// The version that the author read and is saving back as it was, if that is what this is: the one that a
/// listed label is at, the stated parent, the newest, or any that has a label.
fn unchanged<'a>(line: &'a Line, save: &Save) -> Option<&'a Version> {
    let id = save.checked.packed.id();
    let labelled = save.labels.iter().filter_map(|label| line.labelled(label, NOW));
    let parent = save.parent.and_then(|number| line.version(number));
    labelled
        .chain(parent)
        .chain(line.versions.back().map(|it| &**it))
        .chain(line.labels_at(NOW).map(|(_, version)| version))
        .find(|version| version.id == id && version.withdrawn.is_none())
}
