//! Explanations, with who made each change and why.

use serde_json::Value;

use super::Selected;
use crate::api::{Explained, Origin, PartKind};
use crate::model::{Context, Permission, Result};
use crate::render::Pick;
use crate::render::explain::{Account, explain};
use crate::render::layers::OverrideTarget;

impl Selected<'_> {
    pub fn explain(&self, context: Context) -> Result<Vec<Explained>> {
        self.reader.require_contact()?;
        let accounts = self.with_store(|store| explain(&self.selection, context, store))?;
        let top = self.selection.root().own().name;
        // Whoever may render a prompt gets what reaches the render. The rest of an included one is not theirs to know.
        let is_listed = |account: &Account| {
            account.left_out.is_none()
                || account.prompt == top
                || self.reader.caller.may_in_some_scope(Permission::Read, account.prompt)
        };
        accounts.into_iter().filter(is_listed).map(|account| self.explained(account)).collect()
    }

    fn explained(
        &self,
        Account { prompt, target, applied, ignored, left_out, value, open }: Account,
    ) -> Result<Explained> {
        let may_read = |pick: &Pick| self.reader.caller.may(Permission::Read, pick.name, pick.scope);
        let is_shown = left_out.is_none() || applied.iter().all(|(pick, _)| may_read(pick));
        let (kind, name) = match target {
            OverrideTarget::Section(name) => (PartKind::Section, name),
            OverrideTarget::Tool(name) => (PartKind::Tool, name),
            OverrideTarget::Parameter { tool, name } => (PartKind::Parameter, format!("{tool}.{name}")),
            OverrideTarget::Setting(name) => (PartKind::Setting, name),
        };
        let mut applied = applied.into_iter().rev().map(|(pick, fields)| self.origin(&pick, fields));
        Ok(Explained {
            prompt: prompt.clone(),
            kind,
            name,
            winner: applied.next().transpose()?,
            overrode: applied.collect::<Result<_>>()?,
            ignored: ignored.iter().map(|pick| self.origin(pick, Vec::new())).collect::<Result<_>>()?,
            left_out,
            value: if is_shown { value } else { Value::Null },
            open,
        })
    }

    fn origin(&self, pick: &Pick, fields: Vec<String>) -> Result<Origin> {
        let reader = self.reader;
        // An unsaved draft has no commit, so its revision lies past the reader's.
        let is_shown = pick.version.revision <= reader.at && reader.caller.may_see(pick.name, pick.scope);
        let with_reason = reader.may_read_remarks(pick.name, pick.scope, pick.version);
        let authorship = |revision: Option<u64>| {
            revision.filter(|_| is_shown).map(|it| reader.authorship(it, with_reason)).transpose()
        };
        let line = self.state().prompt(pick.prompt_id()).line(pick.scope);
        Ok(Origin {
            prompt: pick.name.clone(),
            scope: pick.scope.clone(),
            version: pick.version.number,
            label: pick.label.cloned(),
            fields,
            saved: authorship(Some(pick.version.revision))?,
            promoted: authorship(pick.label.and_then(|label| line?.last_move(label, reader.at)))?,
        })
    }
}
