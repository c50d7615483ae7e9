//! Explanations, with who made each change and why.

use super::render::Selected;
use super::{Call, Registry};
use crate::api::{Explained, Explanation, FetchPlan, Origin, PartKind, Render};
use crate::model::{Context, Permission, Result, Scopes};
use crate::render::explain::{Account, explain};
use crate::render::layers::Target;
use crate::render::{Output, Pick, Plan};

impl Registry {
    /// What a render's `explain` gives, without needing the variables for one.
    pub async fn explanation(&self, call: &Call, request: FetchPlan) -> Result<Explanation> {
        let FetchPlan { reference, context, key, project, agent, user, at } = request;
        let at = self.revision_at(call, at)?;
        let scopes = Scopes { project, agent, user };
        let read = |selected: &Selected| {
            let own = selected.selection.root().own();
            let parts = self.explain(call, selected, context, at)?;
            Ok(Explanation { name: own.name.clone(), version: own.version.number, label: own.label.cloned(), parts })
        };
        self.select(call, &mut Render { reference: Some(reference), scopes, key, ..Render::default() }, at, read).await
    }

    pub(super) fn explain(
        &self,
        call: &Call,
        selected: &Selected,
        context: Context,
        at: u64,
    ) -> Result<Vec<Explained>> {
        let explained = |Account { prompt, target, applied, ignored, left_out, value, open }: Account| {
            // Whoever may render a prompt gets the text that reaches the render, and no more.
            let may_read = |pick: &Pick| call.caller.may(Permission::Read, pick.name, pick.scope);
            let is_shown = left_out.is_none() || applied.iter().all(|(pick, _)| may_read(pick));
            let (kind, name) = match target {
                Target::Section(name) => (PartKind::Section, name),
                Target::Tool(name) => (PartKind::Tool, name),
                Target::Parameter { tool, name } => (PartKind::Parameter, format!("{tool}.{name}")),
                Target::Setting(name) => (PartKind::Setting, name),
            };
            let mut applied = applied.into_iter().rev().map(|(pick, fields)| self.origin(call, &pick, fields, at));
            Ok(Explained {
                prompt: prompt.clone(),
                kind,
                name,
                winner: applied.next().transpose()?,
                overrode: applied.collect::<Result<_>>()?,
                ignored: ignored.iter().map(|pick| self.origin(call, pick, Vec::new(), at)).collect::<Result<_>>()?,
                left_out,
                value: if is_shown { value } else { Default::default() },
                open,
            })
        };
        explain(&selected.selection, context, selected.store)?.into_iter().map(explained).collect()
    }

    fn origin(&self, call: &Call, pick: &Pick, fields: Vec<String>, at: u64) -> Result<Origin> {
        // A draft has no commit, so its revision lies past `at`.
        let is_shown = pick.version.revision <= at && call.caller.may_see(pick.name, pick.scope);
        let authorship =
            |revision: Option<u64>| revision.filter(|_| is_shown).map(|it| self.stored.authorship(it)).transpose();
        let moved = pick.label.and_then(|label| pick.prompt.line(pick.scope)?.history(label)?.entry(at));
        Ok(Origin {
            prompt: pick.name.clone(),
            scope: pick.scope.clone(),
            version: pick.version.number,
            label: pick.label.cloned(),
            fields,
            saved: authorship(Some(pick.version.revision))?,
            promoted: authorship(moved.map(|(revision, _)| *revision))?,
        })
    }
}

/// Adds what only the render knows: the sections that it skipped because their variable was blank.
pub(super) fn add_skipped(explanation: &mut [Explained], plan: &Plan, output: &Output) {
    let skipped: std::collections::HashSet<_> =
        output.skipped.iter().map(|(prompt, section)| (prompt.as_str(), section.as_str())).collect();
    for part in plan.units.iter().flat_map(|unit| unit.parts()) {
        let (Some(prompt), Some(section), Some(variable)) =
            (&part.place.prompt, &part.place.section, &part.skip_if_blank)
        else {
            continue;
        };
        let is_it = |it: &&mut Explained| it.kind == PartKind::Section && *it.prompt == **prompt && it.name == *section;
        if skipped.contains(&(prompt.as_str(), section.as_str())) {
            explanation
                .iter_mut()
                .filter(is_it)
                .for_each(|it| it.left_out = Some(format!("the variable `{variable}` is blank")));
        }
    }
}
