//! Labelled versions, as files would give them.

use super::Reader;
use crate::api::sources::{ExportPage, ExportQuery};
use crate::decide::inherit_syntax;
use crate::formats::Prompt;
use crate::model::{Content, Details, Permission, Result, encode, limits};

impl Reader<'_> {
    pub fn export(self, ExportQuery { label, source, from, at }: &ExportQuery) -> Result<ExportPage> {
        let at = self.at(*at)?.at;
        let mut page = ExportPage { revision: at, prompts: Vec::new(), next: None };
        let mut bytes = 0;
        for name in self.state.names_from(from.as_deref().unwrap_or_default()) {
            let live = self.state.named(name, at).filter(|prompt| prompt.live_header(at).is_some());
            let mut lines: Vec<_> = live.flat_map(|prompt| prompt.lines().map(move |line| (prompt, line))).collect();
            lines.retain(|(_, line)| self.caller.may(Permission::Read, name, &line.scope));
            if lines.is_empty() {
                continue;
            }
            if page.prompts.len() >= limits::PAGE || bytes >= limits::REQUEST_BYTES {
                page.next = Some(name.to_string());
                break;
            }
            lines.retain(|(_, line)| {
                source.as_deref().is_none_or(|it| line.claim(label).is_some_and(|own| *own.file.source == *it))
            });
            lines.sort_by_key(|(_, line)| &line.scope);
            // A user can have both a layer and a template under one name, and a file can give only the layer.
            lines.dedup_by_key(|(_, line)| line.scope.clone());
            for (prompt, line) in lines {
                let Some(version) = line.labelled(label, at) else { continue };
                let mut content = Content::clone(&*self.history.content(&version.content)?);
                // A file leaves an inherited syntax unsaid, and an agent definition has no place for it.
                let mut bare = Content { extends: content.extends.clone(), ..Content::default() };
                inherit_syntax(self.state, self.history, name, &line.scope, &mut bare)?;
                content.syntax = content.syntax.filter(|own| Some(*own) != bare.syntax);
                let describes = !prompt.is_layer(&line.scope);
                let details = if describes { prompt.details(&line.scope, at).clone() } else { Details::default() };
                bytes += encode(&content).len();
                page.prompts.push(Prompt { scope: line.scope.clone(), ..Prompt::new(name.clone(), content, details) });
            }
        }
        Ok(page)
    }
}
