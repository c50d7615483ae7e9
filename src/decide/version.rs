//! Checks of one version against what it builds on: its includes, what it extends, and its base.

use std::sync::Arc;

use super::{Save, Transaction};
use crate::model::{
    Code, Content, Error, ErrorKind, Label, Level, Name, Permission, Place, Reference, Result, SYSTEM_VARIABLES, Scope,
    Store, Syntax, Warning, limits, suggestion,
};
use crate::render::layers::{Openings, targets};
use crate::render::{Composed, Findings, Pick, Selection, View, lint};
use crate::state::{NOW, Prompt, State, Version};

/// Gives a layer, or a prompt that extends another, the syntax of its base unless it states its own. This is
/// stored, so a later change of the base cannot change how the text reads.
pub fn inherit_syntax(
    state: &State,
    store: &dyn Store,
    name: &Name,
    scope: &Scope,
    content: &mut Content,
) -> Result<()> {
    let view = View::new(state, NOW);
    let base = match &content.extends {
        _ if content.syntax.is_some() => None,
        Some(parent) => view.pick(parent, &Scope::default()).ok().map(|pick| pick.version),
        None if scope.is_base() => None,
        None => state.find(name, scope, NOW).filter(|it| it.is_layer(scope)).and_then(|prompt| base_for(prompt, None)),
    };
    if let Some(base) = base {
        content.syntax = store.content(&base.content)?.syntax.filter(|syntax| *syntax != Syntax::default());
    }
    Ok(())
}

/// The base version that a layer with this label has to fit.
fn base_for<'a>(prompt: &'a Prompt, label: Option<&Label>) -> Option<&'a Version> {
    let labelled = |label| prompt.base.labelled(label, NOW);
    let any_labelled = || prompt.base.labels_at(NOW).map(|(_, version)| version).max_by_key(|version| version.number);
    label
        .and_then(labelled)
        .or_else(|| labelled(&prompt.header.now().default_label))
        .or_else(any_labelled)
        .or_else(|| prompt.base.newest(NOW))
}

impl Transaction<'_> {
    pub(super) fn check_versions(&mut self) -> Result<()> {
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        for (save, prompt, number) in &self.saves {
            match self.check_save(save, self.state.prompt(*prompt), *number) {
                Ok(found) => warnings.extend(found.into_iter().map(|warning| warning.in_prompt(&save.name))),
                Err(error) => errors.push(error.in_prompt(&save.name)),
            }
        }
        self.outcome.warnings.extend(warnings);
        Error::all(errors)
    }

    fn check_save(&self, save: &Save, prompt: &Prompt, number: u32) -> Result<Vec<Warning>> {
        let content = &save.checked.content;
        let findings = &save.checked.findings;
        // Without the user's scope: a link never leads to a personal template, but a read from the top could.
        let scopes = if save.scope.level() == Level::User { Vec::new() } else { save.scope.chain() };
        let view = View { state: &self.state, at: NOW, scopes: &scopes };
        let extends = Place { field: Some("extends".into()), ..Place::default() };
        let links = content
            .extends
            .iter()
            .map(|parent| (parent, &extends))
            .chain(findings.includes.iter().map(|(it, place)| (it, place)));
        let mut seen = indexmap::IndexSet::new();
        let links = links
            .filter(|(link, _)| seen.insert(*link))
            .map(|(link, place)| self.follow(view, save, link).map_err(|error| error.at(place)));
        let links: Vec<Selection> = links.collect::<Result<_>>()?;
        limits::check_count("different includes", links.len(), limits::INCLUDES)?;

        let version = prompt.line(&save.scope).and_then(|line| line.version(number)).expect("it was just saved");
        let composed = if prompt.is_layer(&save.scope) {
            Arc::new(self.check_layer(prompt, &save.scope, content, save.labels.first())?)
        } else if content.extends.is_some() {
            let composed = self.composed(prompt, version)?;
            composed.validate()?;
            Arc::new(composed)
        } else {
            content.clone()
        };
        if content.syntax() == Syntax::Jinja {
            check_declared(findings, &composed)?;
        } else if let Some(parent) = version.parent.and_then(|parent| prompt.line(&save.scope)?.version(parent)) {
            check_kept(parent, findings, &composed)?;
        }
        Ok(lint::warnings(&lint::Subject { content, findings, composed: &composed, links: &links }))
    }

    /// Whoever renders the saved prompt gets the linked one with its layers. So the author must be able to read that
    /// wherever they can read this one.
    fn follow<'v>(&self, view: View<'v, '_>, save: &Save, link: &Reference) -> Result<Selection<'v>> {
        let base = Scope::default();
        if !self.caller.may(Permission::Read, &link.name, &base) {
            self.caller.require_read(&link.name, &save.scope.chain())?;
        }
        if !self.caller.renders_wherever(&link.name, &save.name) {
            let message = format!(
                "this token lacks `prompt:read` on `{}` at some scope where it may read `{}`",
                link.name, save.name
            );
            return Err(Error::forbidden(message).hint("a render would give it that prompt's layers there"));
        }
        let selection = view.select(link).map_err(|error| match error.kind {
            ErrorKind::NotFound => {
                let missing = Error::new(Code::MissingInclude, format!("cannot use `{link}`: {}", error.message));
                missing.hint(error.hint.as_deref().unwrap_or("save and promote it first, or check the reference"))
            }
            _ => error,
        })?;
        if selection.root().own().version.is_draft(NOW) {
            self.caller.require_drafts(&link.name, &base)?;
        }
        if selection.root().height >= limits::INCLUDE_DEPTH {
            let message =
                format!("through `{link}`, includes are nested too deep; the limit is {}", limits::INCLUDE_DEPTH);
            return Err(Error::new(Code::IncludeTooDeep, message));
        }
        Ok(selection)
    }

    /// Fails unless the base lets this layer's level override all that it does. Gives that base.
    pub(super) fn check_layer(
        &self,
        prompt: &Prompt,
        scope: &Scope,
        layer: &Content,
        label: Option<&Label>,
    ) -> Result<Content> {
        let base = self.composed(prompt, base_for(prompt, label).expect("a layer has a base"))?;
        let openings = Openings::of(&base);
        let closed =
            targets(layer, scope)?.iter().filter_map(|target| openings.check(target, scope.level()).err()).collect();
        Error::all(closed).map(|()| base)
    }

    /// A version with all that it extends, labelled or not.
    fn composed(&self, prompt: &Prompt, version: &Version) -> Result<Content> {
        let view = View::new(&self.state, NOW);
        let parent = version.facts.extends.as_ref().map(|parent| view.select(parent)).transpose()?;
        let mut bases = parent.map(|parent| parent.root().bases.clone()).unwrap_or_default();
        bases.push(Pick::numbered(prompt, prompt.name(), &prompt.base, version));
        Ok(Composed::bases(&bases, &self.store())?.content)
    }
}

fn check_declared(findings: &Findings, composed: &Content) -> Result<()> {
    let Some(declared) = &composed.variables else { return Ok(()) };
    let undeclared = findings.uses.iter().filter(|found| !composed.knows(&found.name)).map(|found| {
        let hint = suggestion(&found.name, declared.keys().map(String::as_str))
            .unwrap_or_else(|| "add it to `variables`".into());
        Error::new(Code::UndeclaredVariable, format!("the variable `{}` is not declared", found.name))
            .hint(hint)
            .at(&found.place)
    });
    Error::all(undeclared.take(20).collect())
}

/// In `plain` an undeclared placeholder is text, so without this a prompt would quietly stop filling one.
fn check_kept(parent: &Version, findings: &Findings, composed: &Content) -> Result<()> {
    let is_removed = |name: &String| {
        parent.facts.variables.contains(name)
            && composed.variables.is_some()
            && !composed.knows(name)
            && !SYSTEM_VARIABLES.contains(&name.as_str())
    };
    let refusals = findings.uses.iter().filter(|found| is_removed(&found.name)).map(|found| {
        Error::new(Code::VariableInUse, format!("the variable `{}` is used here, so it must stay", found.name))
            .hint("take it out of the text first")
            .at(&found.place)
    });
    Error::all(refusals.take(20).collect())
}
