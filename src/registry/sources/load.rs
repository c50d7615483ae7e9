//! From the prompts of files to one commit.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::{Plan, Planner};
use crate::api::sources::{Affected, Effect, Loaded, Pushed, Strategy};
use crate::decide::{self, Command, Outcome, Save};
use crate::formats::Prompt;
use crate::model::diff::diff;
use crate::model::{
    Code, Content, Error, ErrorKind, Label, Name, Permission, Place, Result, Scope, SourceFile, Warning,
};
use crate::registry::{Call, Registry, Write};

/// Merges that are made again because a label moved meanwhile.
const ATTEMPTS: usize = 32;

pub struct Load {
    pub source: Arc<str>,
    pub label: Label,
    pub strategy: Strategy,
    /// These are all the source's files, so a prompt that none gives is an orphan.
    pub whole: bool,
    pub prune: bool,
    pub check: bool,
}

#[derive(Default)]
struct Draft {
    commands: Vec<Command>,
    /// False while the commands would only note new paths, which is worth no commit.
    matters: bool,
    loaded: Loaded,
    errors: Vec<Error>,
}

impl Registry {
    /// Adds what `prompts` change to `write`, and commits it. The error lists every problem that was found.
    pub(super) async fn load(
        &self,
        call: &Call,
        load: &Load,
        mut prompts: Vec<Pushed>,
        write: Write,
    ) -> Result<Loaded> {
        // A layer needs its base, and a tool's layer its agent's.
        prompts.sort_by_key(|pushed| pushed.prompt.scope.level());
        let (prompts, warnings, errors) = self.accept(call, prompts).await;
        let origins: HashMap<&str, &Pushed> =
            prompts.iter().rev().map(|pushed| (&*pushed.prompt.name, pushed)).collect();
        let origin = |place: &Place| place.prompt.as_deref().and_then(|name| origins.get(name));
        let locate = |error: Error| {
            error.map_parts(|error| match origin(&error.place) {
                Some(Pushed { file, prompt }) => prompt.locate(file, &error),
                None => error,
            })
        };

        let mut lease = None;
        let mut may_be_behind = !load.check;
        for _ in 0..ATTEMPTS {
            let call = Call { state: self.state(), ..call.clone() };
            let Draft { mut commands, matters, mut loaded, errors: found } = self.draft(&call, load, &prompts).await?;
            let mut errors = [errors.clone(), found].concat();
            let has_conflict = errors.iter().any(|error| error.kind == ErrorKind::Conflict);
            if has_conflict && std::mem::take(&mut may_be_behind) && self.was_behind(&call).await? {
                continue;
            }
            let outcome = if load.check || !errors.is_empty() {
                match decide::decide(self.situation(&call), &commands) {
                    // A check needs no right to write, and without it goes only as far as the diff.
                    Err(error) if load.check && error.kind == ErrorKind::Forbidden => {}
                    tried => errors.extend(tried.err().map(locate)),
                }
                Error::all(errors)?;
                Outcome { revision: call.state.revision, ..Outcome::default() }
            } else {
                commands.retain(|_| matters || !load.whole);
                commands.extend(write.commands.iter().cloned());
                match self.write(&call, Write { commands, ..write.clone() }).await {
                    Err(error) if error.code == Code::StaleLabel => {
                        lease.get_or_insert_with(|| self.lease_turn());
                        continue;
                    }
                    written => written.map_err(locate)?,
                }
            };
            let saved: HashMap<_, _> = outcome.saved.iter().map(|it| ((&it.name, &it.scope), it.version)).collect();
            for affected in &mut loaded.prompts {
                affected.version = saved.get(&(&affected.name, &affected.scope)).copied();
            }
            let placed = outcome.warnings.into_iter().map(|warning| match origin(&warning.place) {
                Some(Pushed { file, prompt }) => Warning { place: prompt.place(file, &warning.place), ..warning },
                None => warning,
            });
            return Ok(Loaded {
                revision: outcome.revision,
                proposals: outcome.proposal.filter(|_| !load.check).into_iter().collect(),
                warnings: warnings.into_iter().chain(placed).collect(),
                ..loaded
            });
        }
        Err(Error::busy("these prompts kept changing during the merge; try again"))
    }

    /// The checks that do not depend on what is live. Gives the prompts that pass them.
    async fn accept(&self, call: &Call, prompts: Vec<Pushed>) -> (Vec<Pushed>, Vec<Warning>, Vec<Error>) {
        let mut accepted = Vec::new();
        let mut warnings = Vec::new();
        let mut errors = Vec::new();
        let mut files: HashMap<(Name, Scope), String> = HashMap::new();
        for mut pushed in prompts {
            let Pushed { file, prompt } = &mut pushed;
            let checked = match files.insert((prompt.name.clone(), prompt.scope.clone()), file.clone()) {
                Some(other) => Err(Error::new(Code::DuplicatePrompt, format!("{other} gives this prompt too"))),
                None if prompt.declare_missing => self.declare_missing(call, file, prompt).await,
                None => prompt.content.validate().map(|()| Vec::new()),
            };
            match checked {
                Ok(found) => {
                    warnings.extend(found);
                    accepted.push(pushed);
                }
                Err(error) => errors.push(prompt.locate(file, &error)),
            }
        }
        (accepted, warnings, errors)
    }

    async fn declare_missing(&self, call: &Call, file: &str, prompt: &mut Prompt) -> Result<Vec<Warning>> {
        let checked = self.check(call, &prompt.name, &prompt.scope, prompt.content.clone()).await?;
        Ok(prompt.declare(file, &checked.findings.uses))
    }

    async fn draft(&self, call: &Call, load: &Load, prompts: &[Pushed]) -> Result<Draft> {
        let together = prompts.iter().map(|it| ((&it.prompt.name, &it.prompt.scope), &it.prompt.content)).collect();
        let planner = Planner { state: &call.state, store: &self.stored, together };
        let mut draft = Draft::default();
        for Pushed { file, prompt } in prompts {
            // A large push must not hold up the reads that share this thread.
            tokio::task::coop::consume_budget().await;
            let own = SourceFile { source: load.source.clone(), label: load.label.clone(), path: file.as_str().into() };
            if let Err(error) = self.add_prompt(call, load, &planner, &own, prompt, &mut draft).await {
                draft.errors.push(prompt.locate(file, &error));
            }
        }
        // With a file in error, its prompts would pass for orphans.
        let orphans = (load.whole && draft.errors.is_empty()).then(|| planner.orphans(&load.source, &load.label));
        // Layers first: once a prompt is archived, its labels cannot move.
        for (pointer, line, claim) in orphans.into_iter().flatten().rev() {
            if !call.caller.may_see(&pointer.name, &pointer.scope) {
                continue;
            }
            if load.prune {
                draft.commands.extend(planner.prune(&pointer, line, claim)?);
                draft.matters = true;
            }
            let effect = if load.prune { Effect::Pruned } else { Effect::Orphaned };
            let name = pointer.name;
            let scope = pointer.scope;
            let file = claim.file.path.to_string();
            draft.loaded.prompts.push(Affected { name, scope, file, effect, version: None, changes: Vec::new() });
        }
        Ok(draft)
    }

    async fn add_prompt(
        &self,
        call: &Call,
        load: &Load,
        planner: &Planner<'_>,
        file: &SourceFile,
        prompt: &Prompt,
        draft: &mut Draft,
    ) -> Result<()> {
        let name = prompt.name.clone();
        let scope = prompt.scope.clone();
        let plan = match planner.plan(file, prompt, load.strategy) {
            // A check is there to show the difference that a conflict comes from.
            Err(error) if load.check && error.kind == ErrorKind::Conflict => {
                Plan { effect: Some(Effect::Conflicting), ..planner.plan(file, prompt, Strategy::Force)? }
            }
            plan => plan?,
        };
        let may_save = [Permission::Create, Permission::Update].iter().any(|it| call.caller.may(*it, &name, &scope));
        let mut save = None;
        if let Some(content) = plan.save.filter(|_| may_save || !load.check) {
            // `decide` has the rule. This only keeps those who cannot save at all away from the workers.
            if !may_save {
                call.caller.require(Permission::Update, &name, &scope)?;
            }
            let checked = self.check(call, &name, &scope, content).await?;
            let labels = vec![load.label.clone()];
            let parent = plan.live.as_ref().map(|(number, _)| *number);
            save = Some(Save { labels, parent, ..Save::new(name.clone(), scope.clone(), checked) }.into());
        }
        if may_save || !load.check {
            draft.commands.extend(plan.before_save.into_iter().chain(save).chain(plan.after_save));
        }
        draft.matters |= plan.matters;
        let Some(effect) = plan.effect else {
            draft.loaded.unchanged += 1;
            return Ok(());
        };
        let mut changes = Vec::new();
        if load.check {
            let live = plan.live.map_or_else(Arc::<Content>::default, |(_, content)| content);
            changes = diff(&live, &planner.complete(&name, &scope, &prompt.content)?);
            changes.extend(plan.details_changes);
        }
        draft.loaded.prompts.push(Affected {
            name,
            scope,
            file: file.path.to_string(),
            effect,
            version: None,
            changes,
        });
        Ok(())
    }
}
