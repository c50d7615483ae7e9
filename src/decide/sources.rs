//! The record of what watched and pushed files said.

use super::Transaction;
use crate::model::name::check_title;
use crate::model::{Details, Digest, Error, Event, Name, Packed, Permission, Result, Scope, SourceFile, Time, encode};
use crate::render::no_line;
use crate::state::{Claim, NOW};

impl Transaction<'_> {
    pub(super) fn accept_file(
        &mut self,
        file: &SourceFile,
        digest: Digest,
        modified: Option<Time>,
        replaces: Option<Digest>,
    ) -> Result<()> {
        self.check_file(file)?;
        let known = self.state.files().get(file);
        if known.and_then(|known| known.accepted).map(|last| last.digest) != replaces {
            return Err(super::assumptions::lost_race());
        }
        if !known
            .is_some_and(|known| known.refused.is_none() && known.accepted.is_some_and(|last| last.digest == digest))
        {
            self.emit(Event::FileAccepted { file: file.clone(), digest, modified: modified.map(|time| time.0) });
        }
        Ok(())
    }

    pub(super) fn refuse_file(&mut self, file: &SourceFile, digest: Digest, cause: &str) -> Result<()> {
        self.check_file(file)?;
        let cause = self.blobs.put(cause);
        let last = self.state.files().get(file).and_then(|known| known.refused);
        if last.is_none_or(|(attempt, last_cause)| (attempt.digest, last_cause) != (digest, cause)) {
            self.emit(Event::FileRefused { file: file.clone(), digest, cause });
        }
        Ok(())
    }

    pub(super) fn forget_file(&mut self, file: &SourceFile) -> Result<()> {
        self.check_file(file)?;
        if self.state.files().contains_key(file) {
            self.emit(Event::FileForgotten { file: file.clone() });
        }
        Ok(())
    }

    /// A claim decides what the next reload changes, so it needs the right to move its label.
    pub(super) fn claim(
        &mut self,
        file: &SourceFile,
        name: &Name,
        scope: &Scope,
        content: &Packed,
        details: Option<&Details>,
    ) -> Result<()> {
        self.require_set(&super::Pointer { name: name.clone(), scope: scope.clone(), label: file.label.clone() })?;
        let (prompt, _) = self.state.get(name, scope, NOW)?;
        let line = prompt.line(scope).ok_or_else(|| no_line(name, scope))?;
        let prompt = prompt.id;
        let details = details.map(|details| self.blobs.put(encode(details)));
        if line.claim(&file.label) != Some(&Claim { file: file.clone(), content: content.manifest.clone(), details }) {
            let scope = self.scope_id(scope);
            self.blobs.extend(&content.blobs);
            self.emit(Event::FileClaimed {
                file: file.clone(),
                prompt,
                scope,
                content: content.manifest.clone(),
                details,
            });
        }
        Ok(())
    }

    /// A file's record belongs to no one prompt, so any caller that can promote something may write it.
    fn check_file(&self, file: &SourceFile) -> Result<()> {
        check_title("source", &file.source)?;
        if !self.caller.may_somewhere(Permission::Promote) && !self.caller.may_somewhere(Permission::AgentWrite) {
            return Err(Error::forbidden("this token lacks `prompt:promote`, which loading files needs"));
        }
        Ok(())
    }
}
