//! What a file's prompt means for the registry as it is now. Nothing here writes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::api::sources::{Effect, Pushed, Strategy};
use crate::decide::{Assumption, Command, Planner, Pointer, PromptAddress, inherit_syntax};
use crate::formats::{self, Prompt};
use crate::model::diff::{Change, diff_documents};
use crate::model::{
    Code, Content, Details, Digest, Error, Event, History, Label, Level, Name, Packed, Result, Scope, SourceFile,
    Syntax, Time, decode, encode, limits,
};
use crate::state::{self, Claim, Line, NOW, State};

/// The path in the claim of a pruned prompt. It tells one that pruning removed, which its file brings back, from
/// one that somebody removed on purpose.
const PRUNED: &str = "";

pub(super) struct Merger<'a> {
    pub state: &'a State,
    pub store: &'a dyn History,
    /// The versions that are loaded together.
    pub together: HashMap<(&'a Name, &'a Scope), &'a Content>,
}

#[derive(Default)]
pub struct FilePlan {
    /// `None` if the live version is as the file has it.
    pub(super) effect: Option<Effect>,
    /// The live version, with its number.
    pub(super) live: Option<(u32, Arc<Content>)>,
    pub(super) before_save: Vec<Command>,
    pub save: Option<Content>,
    pub(super) after_save: Vec<Command>,
    /// Of the description and tags.
    pub(super) details_changes: Vec<Change>,
    /// Whether it does more than note the file's new path.
    pub(super) matters: bool,
}

impl Merger<'_> {
    /// `content` with the syntax that it inherits, perhaps from a version that is not saved yet.
    pub fn complete(&self, name: &Name, scope: &Scope, content: &Content) -> Result<Content> {
        let base = Scope::default();
        let mut name = name;
        let mut scope = scope;
        let mut from = content;
        for _ in 0..limits::INCLUDE_DEPTH {
            let parent = from.extends.as_ref().map(|parent| &parent.name).or((!scope.is_base()).then_some(name));
            let parent = parent.filter(|_| from.syntax.is_none());
            let Some((parent, inherited)) = parent.and_then(|it| Some((it, *self.together.get(&(it, &base))?))) else {
                break;
            };
            name = parent;
            scope = &base;
            from = inherited;
        }
        let mut origin = Content { syntax: from.syntax, extends: from.extends.clone(), ..Content::default() };
        inherit_syntax(self.state, self.store, name, scope, &mut origin)?;
        let syntax = content.syntax.or(origin.syntax.filter(|syntax| *syntax != Syntax::default()));
        Ok(Content { syntax, ..content.clone() })
    }

    pub fn plan(&self, file: &SourceFile, prompt: &Prompt, strategy: Strategy) -> Result<FilePlan> {
        let Prompt { name, scope, content, .. } = prompt;
        let packed = Packed::new(content)?;
        let found = self.state.find(name, scope, NOW);
        let line = found.and_then(|found| found.line_at(scope, NOW));
        let archived = found.is_some_and(|found| found.header.now().archived);
        let claim = line.and_then(|line| line.claim(&file.label)).filter(|claim| claim.file.source == file.source);
        let pruned = claim.is_some_and(|claim| &*claim.file.path == PRUNED);
        let live = line.and_then(|line| line.labelled(&file.label, NOW));
        let read =
            live.map(|live| self.store.content(&live.content).map(|content| (live.number, content))).transpose()?;
        let mut plan = FilePlan { live: read, ..FilePlan::default() };

        let wanted = self.complete(name, scope, content)?;
        let is_live = |content: &Content| {
            !archived && plan.live.as_ref().is_some_and(|(_, live)| encode(live) == encode(content))
        };
        let edited = claim.is_none_or(|claim| pruned || claim.content != packed.manifest);
        let refuse = |why: String| match strategy {
            Strategy::Merge => Err(Error::new(Code::MergeConflict, why).hint(formats::HOW_TO_SETTLE)),
            _ => Ok(wanted.clone()),
        };
        let next = match (line, claim, &plan.live) {
            _ if strategy == Strategy::Reset || is_live(&wanted) => Some(wanted.clone()),
            _ if !edited => None,
            _ if archived && !pruned => Some(refuse("the prompt was archived in the registry".into())?),
            (_, Some(claim), Some((_, live))) => {
                let base = self.complete(name, scope, &*self.store.content(&claim.content)?)?;
                let forced = || Ok(formats::merge_forced(&base, &wanted, live));
                Some(if strategy == Strategy::Force { forced() } else { formats::merge(&base, &wanted, live) }?)
            }
            (_, Some(_), None) if !pruned => {
                Some(refuse(format!("its label `{}` was removed in the registry", file.label))?)
            }
            (Some(line), None, live) if live.is_some() || !may_join(line, file, &wanted)? => {
                let owner = line.claim(&file.label).or(line.claims.first()).map(|claim| &claim.file.source);
                let owner = owner.map_or("the API".into(), |source| format!("the source `{source}`"));
                Some(refuse(format!("{owner} created this prompt with other content"))?)
            }
            _ => Some(wanted.clone()),
        };
        let save = next.filter(|next| !is_live(next));
        plan.effect = match &save {
            Some(_) if line.is_none() => Some(Effect::Created),
            Some(next) => Some(if *next == wanted { Effect::Updated } else { Effect::Merged }),
            None if !is_live(&wanted) => Some(Effect::Drifted),
            None => claim.is_none().then_some(Effect::Adopted),
        };
        if edited || save.is_some() {
            // The merge holds only while the label stays where it was read.
            let pointer = Pointer { name: name.clone(), scope: scope.clone(), label: file.label.clone() };
            plan.before_save
                .push(Command::Assume { assumption: Assumption::Label(pointer), since: self.state.revision() });
        }
        let restored = found.filter(|_| archived && save.is_some());
        plan.before_save.extend(restored.map(|prompt| Command::Restore(PromptAddress::at(name, &prompt.base.scope))));

        let said = claim.and_then(|claim| claim.details).map(|digest| decode::<Details>(&self.store.blob(&digest)?));
        let said = said.transpose()?.unwrap_or_default();
        if let Some([old, new]) = new_details(found, &said, prompt, strategy) {
            plan.details_changes = diff_documents(&old, &new);
            let Details { description, tags } = new;
            plan.after_save.push(Command::Describe {
                prompt: PromptAddress::at(name, scope),
                description: Some(description),
                tags: Some(tags),
            });
            plan.effect = plan.effect.or(Some(Effect::Updated));
        }
        plan.matters = edited || save.is_some() || said != prompt.details || !plan.after_save.is_empty();
        if plan.matters || claim.is_some_and(|claim| claim.file != *file) {
            let details = Some(prompt.details.clone()).filter(|details| *details != Details::default());
            plan.after_save.push(Command::Claim {
                file: file.clone(),
                name: name.clone(),
                scope: scope.clone(),
                content: packed,
                details,
            });
        }
        Ok(FilePlan { save, ..plan })
    }

    /// The lines that `source` feeds at `label` and that none of the files gives.
    pub fn orphans(&self, source: &str, label: &Label) -> Vec<(Pointer, &Line, &Claim)> {
        let mut orphans = Vec::new();
        let prompts = self.state.names_from("").flat_map(|name| self.state.named(name, NOW));
        for (prompt, header) in prompts.filter_map(|prompt| Some((prompt, prompt.live_header(NOW)?))) {
            for line in prompt.lines() {
                let lost =
                    line.labelled(label, NOW).is_some() && !self.together.contains_key(&(&header.name, &line.scope));
                if let Some(claim) = line.claim(label).filter(|claim| lost && &*claim.file.source == source) {
                    orphans.push((
                        Pointer { name: header.name.clone(), scope: line.scope.clone(), label: label.clone() },
                        line,
                        claim,
                    ));
                }
            }
        }
        orphans
    }

    /// Archiving takes every label and layer along, so a layer, or a prompt that a file still feeds at another
    /// label, loses only this label.
    pub fn prune(&self, pointer: &Pointer, line: &Line, claim: &Claim) -> Result<[Command; 2]> {
        let Pointer { name, scope, label } = pointer.clone();
        let fed = line.claims.iter().any(|other| other.file.label != label && &*other.file.path != PRUNED);
        let removal = if scope.is_base() && !fed {
            Command::Archive(PromptAddress::shared(&name))
        } else {
            Command::Move { pointer: pointer.clone(), version: None }
        };
        let file = SourceFile { path: PRUNED.into(), ..claim.file.clone() };
        let content = Packed::new(&*self.store.content(&claim.content)?)?;
        let details = claim.details.map(|digest| decode(&self.store.blob(&digest)?)).transpose()?;
        Ok([Command::Claim { file, name, scope, content, details }, removal])
    }
}

/// Whether a source may give an existing line a label that it lacks: the source already feeds another of its
/// labels, or brings content that the line has.
fn may_join(line: &Line, file: &SourceFile, content: &Content) -> Result<bool> {
    let id = Packed::new(content)?.id();
    let mut current = line.labels_at(NOW).map(|(_, version)| version).chain(line.newest(NOW));
    Ok(line.claims.iter().any(|claim| claim.file.source == file.source) || current.any(|version| version.id == id))
}

/// The description and tags before and after, if they change. They belong to the prompt as a whole, so a
/// layer's file sets them only where there is no base.
fn new_details(
    found: Option<&state::Prompt>,
    said: &Details,
    prompt: &Prompt,
    strategy: Strategy,
) -> Option<[Details; 2]> {
    let has_base = found.is_some_and(|found| found.owner.is_none());
    if !prompt.scope.is_base() && (has_base || prompt.scope.level() != Level::User) {
        return None;
    }
    let live = found.map(|found| found.details(&prompt.scope, NOW).clone()).unwrap_or_default();
    let said = if strategy == Strategy::Reset { &live } else { said };
    Some(formats::merge_details(said, &prompt.details, &live))
        .filter(|merged| *merged != live)
        .map(|merged| [live, merged])
}

impl Planner<'_> {
    /// The digest of what a watched file said when it was last loaded, and whether it has been refused since.
    pub fn last_loaded(self, file: &SourceFile) -> (Option<Digest>, bool) {
        let record = self.state.files().get(file);
        (record.and_then(|it| it.accepted).map(|it| it.digest), record.is_some_and(|it| it.refused.is_some()))
    }

    /// The file of the same source and label that last gave this prompt, if that is another one.
    pub fn other_file(self, file: &SourceFile, prompt: &Prompt) -> Option<SourceFile> {
        let claim = self.state.find_line(&prompt.name, &prompt.scope, NOW)?.claim(&file.label)?;
        Some(claim.file.clone()).filter(|other| other.source == file.source && other != file)
    }

    /// Whether the prompt is live as `content`,  and no file has fed it.
    pub fn is_as_seeded(self, name: &Name, label: &Label, content: &Content) -> Result<bool> {
        let id = Packed::new(content)?.id();
        let line = self.state.shared(name, NOW).map(|prompt| &prompt.base).filter(|line| line.claim(label).is_none());
        Ok(line.and_then(|line| line.labelled(label, NOW)).is_some_and(|live| live.id == id))
    }

    /// Whether a copy of a file was modified before the accepted one, or has been accepted and replaced.
    pub fn is_older_copy(
        self,
        file: &SourceFile,
        digest: Digest,
        modified: Option<Time>,
        prompts: &[Pushed],
    ) -> Result<bool> {
        let Some(accepted) = self.state.files().get(file).and_then(|record| record.accepted) else { return Ok(false) };
        let known = prompts.iter().filter_map(|it| self.state.find(&it.prompt.name, &it.prompt.scope, NOW));
        let revisions: BTreeSet<u64> =
            known.flat_map(|it| it.revisions.iter().copied()).chain([accepted.revision]).collect();
        for revision in revisions.into_iter().rev() {
            for event in &self.history.commit(revision)?.events {
                let Event::FileAccepted { file: which, digest: then, modified: when } = event else { continue };
                let is_earlier = modified.zip(*when).is_some_and(|(own, when)| own.0 < when);
                if which == file && (*then == digest || revision == accepted.revision && is_earlier) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the caller may have this prompt's file win a conflict.
    pub fn may_force(self, prompt: &Prompt, label: &Label) -> bool {
        self.caller.may_set_label(&prompt.name, &prompt.scope, label)
    }
}
