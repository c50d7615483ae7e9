//! Taking the prompts of files through the planner, with their templates checked on the way.

use std::collections::HashMap;

use super::Loader;
use crate::api::sources::{Loaded, Pushed};
use crate::decide::planners::{Load, Loading};
use crate::decide::{Command, Outcome};
use crate::formats::Prompt;
use crate::model::{Code, Error, Name, Place, Result, Scope, Warning};
use crate::registry::Call;

/// Prompts that have been through the checks which do not depend on what is live.
pub(super) struct Accepted {
    /// Those that passed, each base before its layers.
    pub prompts: Vec<Pushed>,
    warnings: Vec<Warning>,
    errors: Vec<Error>,
}

impl Loader {
    pub(super) async fn accept(&self, call: &Call, mut prompts: Vec<Pushed>) -> Accepted {
        // A layer needs its base, and a tool's layer its agent's.
        prompts.sort_by_key(|pushed| pushed.prompt.scope.level());
        let mut accepted = Accepted { prompts: Vec::new(), warnings: Vec::new(), errors: Vec::new() };
        let mut files: HashMap<(Name, Scope), String> = HashMap::new();
        for mut pushed in prompts {
            let Pushed { file, prompt } = &mut pushed;
            let checked = match files.insert((prompt.name.clone(), prompt.scope.clone()), file.clone()) {
                Some(other) => Err(Error::new(Code::DuplicatePrompt, format!("{other} gives this prompt too"))),
                None if prompt.declare_missing => self.declare_missing(call, file, prompt).await,
                None => prompt.content.validate().map(|()| Vec::new()),
            };
            match checked {
                Ok(warnings) => {
                    accepted.warnings.extend(warnings);
                    accepted.prompts.push(pushed);
                }
                Err(error) => accepted.errors.push(prompt.locate(file, &error)),
            }
        }
        accepted
    }

    async fn declare_missing(&self, call: &Call, file: &str, prompt: &mut Prompt) -> Result<Vec<Warning>> {
        let checked = self.registry.analyse(call, &prompt.name, &prompt.scope, prompt.content.clone()).await?;
        Ok(prompt.declare(file, &checked.findings.uses))
    }

    /// The error lists every problem that was found.
    pub(super) async fn plan_load(
        &self,
        call: &Call,
        load: &Load,
        accepted: &Accepted,
    ) -> Result<(Vec<Command>, Loaded)> {
        let mut loading = self.registry.planner(call).load(load, &accepted.prompts);
        let mut errors = accepted.errors.clone();
        for pushed in &accepted.prompts {
            // A large push must not hold up the reads that share this thread.
            tokio::task::coop::consume_budget().await;
            if let Err(error) = self.add_prompt(call, &mut loading, pushed).await {
                errors.push(pushed.prompt.locate(&pushed.file, &error));
            }
        }
        // With a file in error, its prompts would pass for orphans.
        if load.whole && errors.is_empty() {
            loading.add_orphans()?;
        }
        if load.check || !errors.is_empty() {
            errors.extend(loading.refusal());
        }
        Error::all(errors)?;
        let (commands, loaded) = loading.finish();
        Ok((commands, Loaded { warnings: accepted.warnings.clone(), ..loaded }))
    }

    async fn add_prompt(&self, call: &Call, loading: &mut Loading<'_>, pushed: &Pushed) -> Result<()> {
        let Prompt { name, scope, .. } = &pushed.prompt;
        let mut plan = loading.plan(pushed)?;
        let checked = match plan.save.take() {
            Some(content) => Some(self.registry.check(call, name, scope, content).await?),
            None => None,
        };
        loading.add(pushed, plan, checked)
    }
}

/// Joins what the planner found with what the commit did. Errors and warnings get their place in the files.
pub(super) fn answer(prompts: &[Pushed], done: Result<(Outcome, Loaded)>) -> Result<Loaded> {
    let mut origins: HashMap<&str, &Pushed> = HashMap::new();
    for pushed in prompts {
        let known = origins.entry(&pushed.prompt.name).or_insert(pushed);
        *known = std::cmp::min_by_key(*known, pushed, |it| it.prompt.scope.level());
    }
    let origin = |place: &Place| origins.get(place.prompt.as_deref()?).filter(|_| place.file.is_none());
    let locate = |error: Error| match origin(&error.place) {
        Some(Pushed { file, prompt }) => prompt.locate(file, &error),
        None => error,
    };
    let (outcome, mut loaded) = done.map_err(|error| error.map_parts(locate))?;

    let saved: HashMap<_, _> = outcome.saved.iter().map(|it| ((&it.name, &it.scope), it.version)).collect();
    for affected in &mut loaded.prompts {
        affected.version = saved.get(&(&affected.name, &affected.scope)).copied();
    }
    loaded.warnings.extend(outcome.warnings.into_iter().map(|warning| match origin(&warning.place) {
        Some(Pushed { file, prompt }) => Warning { place: prompt.place(file, &warning.place), ..warning },
        None => warning,
    }));
    Ok(Loaded { revision: outcome.revision, proposals: Vec::from_iter(outcome.proposal), ..loaded })
}
