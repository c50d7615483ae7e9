//! Loading one watched file, and keeping the record of those that are refused.

use super::{Loader, digest_of};
use crate::api::sources::{Loaded, Pushed, Strategy};
use crate::decide::planners::Load;
use crate::decide::{Command, Write};
use crate::model::{Digest, Error, Place, Result, SourceFile, Time, Warning, limits};
use crate::registry::Call;

impl Loader {
    /// Loads one watched file, unless it is as it was when last accepted. `forced_by` lets it win its conflicts.
    pub async fn load_file(
        &self,
        file: &SourceFile,
        modified: Option<Time>,
        prompts: &[Pushed],
        forced_by: Option<&Call>,
    ) -> Result<Loaded> {
        let registry = &*self.registry;
        let digest = digest_of(prompts);
        let modified = modified.filter(|_| registry.cluster().is_some());
        let load = &Load {
            source: file.source.clone(),
            label: file.label.clone(),
            strategy: if forced_by.is_some() { Strategy::Force } else { Strategy::Merge },
            whole: false,
            prune: false,
            check: false,
        };
        let reason = &format!("{} of a watched file", if forced_by.is_some() { "forced reload" } else { "reload" });

        let plan = |call: Call| async move {
            let planner = registry.planner(&call);
            let (accepted, is_refused) = planner.last_loaded(file);
            let all_unchanged = Loaded { unchanged: prompts.len(), ..Loaded::default() };
            if forced_by.is_none()
                && self.may_be_behind(file, digest, accepted)
                && planner.is_older_copy(file, digest, modified, prompts)?
            {
                return Ok((None, Loaded { warnings: vec![older_copy(file)], ..all_unchanged }));
            }
            // A prompt that moved to another file may have changed there before it came back.
            let has_moved = |pushed: &Pushed| {
                planner
                    .other_file(file, &pushed.prompt)
                    .is_some_and(|other| planner.last_loaded(&other) != (None, false))
            };
            let is_known = accepted == Some(digest) && !prompts.iter().any(has_moved);
            if is_known && !is_refused {
                return Ok((None, all_unchanged));
            }
            let (mut commands, loaded) = match is_known {
                true => (Vec::new(), all_unchanged),
                false => self.plan_load(&call, load, &self.accept(&call, prompts.to_vec()).await).await?,
            };
            commands.push(Command::AcceptFile { file: file.clone(), digest, modified, replaces: accepted });
            Ok((Some(Write::new(commands, Some(reason.clone()))), loaded))
        };
        let done = registry.transact(&registry.call_as_source(&file.source, forced_by), plan).await;
        self.accepted.inc_by(done.as_ref().is_ok_and(|(outcome, _)| outcome.changed).into());
        let loaded = super::load::answer(prompts, done).map_err(|error| error.in_file(&file.path))?;
        self.note_copy(file, digest);
        Ok(loaded)
    }

    /// Records why a watched file was not loaded, unless that is on record already.
    pub async fn refuse_file(&self, file: &SourceFile, digest: Digest, error: &Error) -> Result<()> {
        let mut cause = error.to_string();
        cause.truncate(cause.floor_char_boundary(limits::DETAILS_BYTES));
        // The watcher asks at every look, and in a cluster even a write that changes nothing takes a message.
        if self.registry.inspect(|daemon| daemon.refusal_of(file)) == Some((digest, Digest::of(&cause))) {
            return Ok(());
        }
        if self.note(file, Command::RefuseFile { file: file.clone(), digest, cause }).await? {
            self.refused.inc();
        }
        Ok(())
    }

    /// Takes the refusal of a file that has gone out of the status. What an accepted file said stays on record,
    /// so that it changes nothing if it comes back.
    pub async fn forget_refusal(&self, file: &SourceFile) -> Result<()> {
        if self.registry.inspect(|daemon| daemon.refusal_of(file)).is_some() {
            self.note(file, Command::ForgetFile(file.clone())).await?;
        }
        Ok(())
    }

    pub fn refused_files(&self) -> Vec<SourceFile> {
        self.registry.inspect(|daemon| daemon.refused_files().cloned().collect())
    }

    async fn note(&self, file: &SourceFile, command: Command) -> Result<bool> {
        let call = self.registry.call_as_source(&file.source, None);
        Ok(self.registry.write(&call, Write::new([command], None)).await?.changed)
    }
}

fn older_copy(file: &SourceFile) -> Warning {
    let message = "skipped: another node has loaded a newer copy; `promptd reload --force` loads this one";
    let warning = Warning::new("older_copy", message, Place { file: Some(file.path.to_string()), ..Place::default() });
    tracing::warn!(source = ?file.source, warning = ?warning.to_string(), "a watched file is out of date");
    warning
}
