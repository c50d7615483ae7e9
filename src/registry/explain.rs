//! Explanations, with who made each change and why.

use super::render::Selected;
use super::{Call, Registry};
use crate::api::{Explained, Origin, PartKind};
use crate::model::{Context, Result};
use crate::render::explain::{Account, explain};
use crate::render::layers::Target;
use crate::render::{Output, Pick, Plan};

impl Registry {
    pub(super) fn explain(
        &self,
        call: &Call,
        selected: &Selected,
        context: Context,
        at: u64,
    ) -> Result<Vec<Explained>> {
        let explained = |Account { prompt, target, applied, ignored, left_out }: Account| {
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
