//! Labelled versions, as files would give them.

use crate::api::sources::{ExportPage, ExportQuery};
use crate::decide::inherit_syntax;
use crate::formats::Prompt;
use crate::model::{Content, Details, Permission, Result, Store, encode, limits};
use crate::registry::{Call, Registry};

impl Registry {
    pub fn export(&self, call: &Call, ExportQuery { label, source, from, at }: &ExportQuery) -> Result<ExportPage> {
        let at = self.revision_at(call, *at)?;
        let mut page = ExportPage { revision: at, prompts: Vec::new(), next: None };
        let mut bytes = 0;
        for (prompt, header) in call.state.prompts_from(from.as_deref().unwrap_or_default(), at) {
            let name = &header.name;
            if header.archived || !call.caller.may_in_some_scope(Permission::Read, name) {
                continue;
            }
            if page.prompts.len() >= limits::PAGE || bytes >= limits::REQUEST_BYTES {
                page.next = Some(name.to_string());
                break;
            }
            let mut lines: Vec<_> = prompt.lines().collect();
            lines.retain(|line| call.caller.may(Permission::Read, name, &line.scope));
            lines.retain(|line| {
                source.as_deref().is_none_or(|it| line.claim(label).is_some_and(|own| *own.file.source == *it))
            });
            lines.sort_by_key(|line| &line.scope);
            for line in lines {
                let Some(version) = line.labelled(label, at) else { continue };
                let mut content = Content::clone(&*self.stored.content(&version.content)?);
                // A file leaves an inherited syntax unsaid, and an agent definition has no place for it.
                let mut bare = Content { extends: content.extends.clone(), ..Content::default() };
                inherit_syntax(&call.state, &*self.stored, name, &line.scope, &mut bare)?;
                content.syntax = content.syntax.filter(|own| Some(*own) != bare.syntax);
                let describes = line.scope.is_base() || prompt.is_personal();
                let details = if describes { prompt.details(&line.scope, at).clone() } else { Details::default() };
                bytes += encode(&content).len();
                page.prompts.push(Prompt { scope: line.scope.clone(), ..Prompt::new(name.clone(), content, details) });
            }
        }
        Ok(page)
    }
}
