//! Changes to a prompt as a whole. All but `describe` change what consumers get, so they count as promotions.

use super::Step;
use crate::model::{Code, Details, Error, ErrorKind, Event, Label, Name, Permission, Result, Scope, encode};
use crate::render::no_line;
use crate::state::{Line, NOW, Prompt};

impl Step<'_> {
    pub(super) fn rename(&mut self, name: &Name, to: &Name) -> Result<()> {
        let prompt = self.require_whole(Permission::Update, name, name)?.id;
        self.require_whole(Permission::Create, name, to)?;
        if name == to {
            return Ok(());
        }
        if self.state.find(to, NOW).is_some() {
            return Err(Error::new(Code::NameTaken, format!("a prompt named `{to}` exists, perhaps archived")));
        }
        self.emit(Event::PromptRenamed { prompt, from: name.clone(), name: to.clone() });
        Ok(())
    }

    pub(super) fn set_archived(&mut self, name: &Name, archived: bool) -> Result<()> {
        let found = self.require_whole(Permission::Delete, name, name)?;
        let prompt = found.id;
        if found.header.now().archived != archived {
            self.emit(if archived { Event::PromptArchived { prompt } } else { Event::PromptRestored { prompt } });
        }
        Ok(())
    }

    pub(super) fn set_default_label(&mut self, name: &Name, label: &Label) -> Result<()> {
        let base = Scope::default();
        self.require_promote(name, &base, label)?;
        let (found, header) = self.state.live(name, NOW)?;
        self.require_promote(name, &base, &header.default_label)?;
        if found.base.labelled(label, NOW).is_none() {
            return Err(Error::new(
                Code::LabelNotFound,
                format!("`{name}` has no label `{label}` to make its default"),
            )
            .with_kind(ErrorKind::Refused));
        }
        if header.default_label == *label {
            return Ok(());
        }
        // A layer serves its default label whenever it lacks the one asked for, so this could switch it off.
        let old = &header.default_label;
        if let Some(line) =
            found.layers().find(|line| line.labelled(old, NOW).is_some() && line.labelled(label, NOW).is_none())
        {
            let which = if self.caller.may_see(name, &line.scope) {
                format!("the layer at `{}`", line.scope)
            } else {
                "a layer".into()
            };
            let error = Error::new(
                Code::LayerStranded,
                format!("{which} has `{old}` and not `{label}`, and would stop applying"),
            );
            return Err(error.hint(format!("give it `{label}` first")));
        }
        self.emit(Event::DefaultChanged { prompt: found.id, label: label.clone() });
        Ok(())
    }

    pub(super) fn describe(
        &mut self,
        name: &Name,
        scope: Option<&Scope>,
        description: Option<&String>,
        tags: Option<&Vec<String>>,
    ) -> Result<()> {
        let scope = self.described_scope(name, scope)?;
        let old_line = self.before.state.find(name, NOW).and_then(|prompt| prompt.line(&scope));
        let is_new = old_line.is_none_or(|line| line.versions.is_empty());
        self.caller.require(if is_new { Permission::Create } else { Permission::Update }, name, &scope)?;
        let (found, _) = self.state.get(name, NOW)?;
        found.line(&scope).filter(|line| !line.versions.is_empty()).ok_or_else(|| no_line(name, &scope))?;
        let prompt = found.id;
        let old = found.details(&scope, NOW);
        let details = Details {
            description: description.unwrap_or(&old.description).clone(),
            tags: tags.unwrap_or(&old.tags).clone(),
        };
        details.validate().map_err(|error| error.in_prompt(name))?;
        if details != *old {
            let details = self.blobs.put(encode(&details));
            let scope = (!scope.is_base()).then(|| self.scope_id(&scope));
            self.emit(Event::PromptDescribed { prompt, details, scope });
        }
        Ok(())
    }

    /// The base or, for a name that is only in personal libraries, one of those.
    fn described_scope(&self, name: &Name, given: Option<&Scope>) -> Result<Scope> {
        let Some(prompt) = self.state.find(name, NOW).filter(|prompt| prompt.is_personal()) else {
            return Ok(Scope::default());
        };
        if let Some(given) = given {
            return Ok(given.clone());
        }
        let mut own = prompt.layers().filter(|line| self.caller.may(Permission::Update, name, &line.scope));
        match (own.next(), own.next()) {
            (only, None) => Ok(only.map(|line| line.scope.clone()).unwrap_or_default()),
            _ => Err(Error::new(Code::InvalidScope, format!("several users have a `{name}` of their own"))
                .hint("save it at one user's scope, with the description")),
        }
    }

    /// Checks `permission` under the name `under` for the prompt `name`: on its base, or, if it is only in
    /// personal libraries, on every one of those. Also promote on each label that would start or stop resolving.
    fn require_whole(&self, permission: Permission, name: &Name, under: &Name) -> Result<&Prompt> {
        let prompt = self.state.find(name, NOW);
        if !prompt.is_some_and(|prompt| owners(prompt).all(|line| self.caller.may(permission, under, &line.scope))) {
            self.caller.require(permission, under, &Scope::default())?;
        }
        let (prompt, _) = self.state.get(name, NOW)?;
        if owners(prompt).any(|line| !self.caller.may(permission, under, &line.scope)) {
            return Err(Error::forbidden(format!("`{name}` is in a personal library that this token may not change")));
        }
        for line in owners(prompt) {
            line.labels_at(NOW).try_for_each(|(label, _)| self.require_promote(under, &line.scope, label))?;
        }
        Ok(prompt)
    }
}

fn owners(prompt: &Prompt) -> impl Iterator<Item = &Line> {
    let base = Some(&prompt.base).filter(|base| !base.versions.is_empty());
    base.into_iter().chain(base.is_none().then(|| prompt.layers()).into_iter().flatten())
}
