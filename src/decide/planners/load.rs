//! From the prompts of files to the commands of one commit.

use std::sync::Arc;

use super::FilePlan;
use super::file::Merger;
use crate::api::sources::{Affected, Effect, Loaded, Pushed, Strategy};
use crate::decide;
use crate::decide::{Checked, Command, Planner, Save};
use crate::formats::Prompt;
use crate::model::diff::diff;
use crate::model::{Content, Error, ErrorKind, Label, Level, Permission, Result, SourceFile};
use crate::state::NOW;

/// How to load some files.
pub struct Load {
    pub source: Arc<str>,
    pub label: Label,
    pub strategy: Strategy,
    /// These are all the source's files, so a prompt that none gives is an orphan.
    pub whole: bool,
    pub prune: bool,
    /// Write nothing, and list the differences.
    pub check: bool,
}

/// A load that is being planned. Its caller takes each prompt through `plan`, has the new content checked, which may
/// need a worker, and hands both to `add`.
pub struct Loading<'a> {
    planner: Planner<'a>,
    load: &'a Load,
    merger: Merger<'a>,
    commands: Vec<Command>,
    /// False while the commands would only note new paths, which is worth no commit.
    matters: bool,
    loaded: Loaded,
}

impl<'a> Planner<'a> {
    /// A conflict and a check both show the live text, so a push needs the right to read each of its prompts.
    pub fn require_pusher(self, prompts: &[Pushed]) -> Result<()> {
        if !self.caller.may_somewhere(Permission::Read) && !self.caller.may_somewhere(Permission::Update) {
            return Err(Error::forbidden(
                "this token lacks `prompt:read` and `prompt:update`; a push needs one of them",
            ));
        }
        prompts.iter().try_for_each(|Pushed { prompt, .. }| self.caller.require_text(&prompt.name, &prompt.scope))
    }

    /// Whether the caller's push can change anything, as opposed to only checking.
    pub fn may_promote(self, prompt: &Prompt) -> bool {
        self.caller.may_in_some_scope(Permission::Promote, &prompt.name)
    }

    /// Whether loading it would give a user a new template, because no prompt has its name.
    pub fn starts_template(self, Prompt { name, scope, .. }: &Prompt) -> bool {
        scope.level() == Level::User && self.state.find(name, scope, NOW).is_none()
    }

    pub fn require_reloader(self) -> Result<()> {
        self.caller.require_everywhere(Permission::Promote)?;
        self.caller.require_everywhere(Permission::Read)
    }

    pub fn load(self, load: &'a Load, prompts: &'a [Pushed]) -> Loading<'a> {
        let together = prompts.iter().map(|it| ((&it.prompt.name, &it.prompt.scope), &it.prompt.content)).collect();
        let merger = Merger { state: self.state, store: self.history, together };
        Loading { planner: self, load, merger, commands: Vec::new(), matters: false, loaded: Loaded::default() }
    }
}

impl Loading<'_> {
    /// A check needs no right to write, and without it goes only as far as the diff.
    fn writes(&self, prompt: &Prompt) -> bool {
        !self.load.check || self.planner.require_author(&prompt.name, &prompt.scope).is_ok()
    }

    pub fn plan(&self, Pushed { file, prompt }: &Pushed) -> Result<FilePlan> {
        let Load { source, label, strategy, check, .. } = self.load;
        let file = SourceFile { source: source.clone(), label: label.clone(), path: file.as_str().into() };
        let plan = match self.merger.plan(&file, prompt, *strategy) {
            // A check is there to show the difference that a conflict comes from.
            Err(error) if *check && error.kind == ErrorKind::Conflict => {
                FilePlan { effect: Some(Effect::Conflicting), ..self.merger.plan(&file, prompt, Strategy::Force)? }
            }
            plan => plan?,
        };
        Ok(FilePlan { save: plan.save.filter(|_| self.writes(prompt)), ..plan })
    }

    /// `checked` is the plan's `save`, if it has one.
    pub fn add(&mut self, Pushed { file, prompt }: &Pushed, plan: FilePlan, checked: Option<Checked>) -> Result<()> {
        let Prompt { name, scope, .. } = prompt;
        if self.writes(prompt) {
            let labels = vec![self.load.label.clone()];
            let parent = plan.live.as_ref().map(|(number, _)| *number);
            let save = checked
                .map(|checked| Save { labels, parent, ..Save::new(name.clone(), scope.clone(), checked) }.into());
            self.commands.extend(plan.before_save.into_iter().chain(save).chain(plan.after_save));
        }
        self.matters |= plan.matters;
        let Some(effect) = plan.effect else {
            self.loaded.unchanged += 1;
            return Ok(());
        };
        let mut changes = Vec::new();
        if self.load.check {
            let live = plan.live.map_or_else(Arc::<Content>::default, |(_, content)| content);
            changes = diff(&live, &self.merger.complete(name, scope, &prompt.content)?);
            changes.extend(plan.details_changes);
        }
        self.loaded.prompts.push(Affected {
            name: name.clone(),
            scope: scope.clone(),
            file: file.clone(),
            effect,
            version: None,
            changes,
        });
        Ok(())
    }

    /// Lists, and perhaps prunes, the source's prompts that no file gives any more.
    pub fn add_orphans(&mut self) -> Result<()> {
        let Load { source, label, prune, .. } = self.load;
        // Layers first: once a prompt is archived, its labels cannot move.
        for (pointer, line, claim) in self.merger.orphans(source, label).into_iter().rev() {
            if !self.planner.caller.may_see(&pointer.name, &pointer.scope) {
                continue;
            }
            if *prune {
                self.commands.extend(self.merger.prune(&pointer, line, claim)?);
                self.matters = true;
            }
            self.loaded.prompts.push(Affected {
                name: pointer.name,
                scope: pointer.scope,
                file: claim.file.path.to_string(),
                effect: if *prune { Effect::Pruned } else { Effect::Orphaned },
                version: None,
                changes: Vec::new(),
            });
        }
        Ok(())
    }

    /// What `decide` would refuse, for a load that is not going to be committed.
    pub fn refusal(&self) -> Option<Error> {
        let refusal = decide::decide(self.planner.trial(), &self.commands).err();
        refusal.filter(|error| !(self.load.check && error.kind == ErrorKind::Forbidden))
    }

    pub fn finish(mut self) -> (Vec<Command>, Loaded) {
        self.commands.retain(|_| self.matters || !self.load.whole);
        (self.commands, Loaded { revision: self.planner.state.revision(), ..self.loaded })
    }
}
