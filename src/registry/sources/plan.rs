//! What a file's prompt means for the registry as it is now. Nothing here writes.

use std::collections::HashMap;
use std::sync::Arc;

use crate::api::sources::{Effect, Strategy};
use crate::decide::{Command, Pointer, inherit_syntax};
use crate::formats::{self, Prompt};
use crate::model::diff::{Change, diff_documents};
use crate::model::{
    Code, Content, Details, Error, Label, Level, Name, Packed, Result, Scope, SourceFile, Store, Syntax, decode,
    encode, limits,
};
use crate::registry::Stored;
use crate::state::{self, Claim, Line, NOW, State};

/// The path in the claim of a pruned prompt. It tells one that pruning removed, which its file brings back, from
/// one that somebody removed on purpose.
const PRUNED: &str = "";

pub struct Planner<'a> {
    pub state: &'a State,
    pub store: &'a Stored,
    /// The versions that are loaded together.
    pub together: HashMap<(&'a Name, &'a Scope), &'a Content>,
}

#[derive(Default)]
pub struct Plan {
    /// `None` if the live version is as the file has it.
    pub effect: Option<Effect>,
    /// The live version, with its number.
    pub live: Option<(u32, Arc<Content>)>,
    pub before_save: Vec<Command>,
    pub save: Option<Content>,
    pub after_save: Vec<Command>,
    /// Of the description and tags.
    pub details_changes: Vec<Change>,
    /// Whether it does more than note the file's new path.
    pub matters: bool,
}

impl Planner<'_> {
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

    pub fn plan(&self, file: &SourceFile, prompt: &Prompt, strategy: Strategy) -> Result<Plan> {
        let Prompt { name, scope, content, .. } = prompt;
        let packed = Packed::new(content)?;
        let found = self.state.find(name, NOW);
        let line = found.and_then(|found| found.line(scope)).filter(|line| !line.versions.is_empty());
        let archived = found.is_some_and(|found| found.header.now().archived && !found.is_free_for(scope));
        let claim = line.and_then(|line| line.claim(&file.label)).filter(|claim| claim.file.source == file.source);
        let pruned = claim.is_some_and(|claim| &*claim.file.path == PRUNED);
        let live = line.and_then(|line| line.labelled(&file.label, NOW));
        let read =
            live.map(|live| self.store.content(&live.content).map(|content| (live.number, content))).transpose()?;
        let mut plan = Plan { live: read, ..Plan::default() };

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
            plan.before_save.push(Command::Expect { pointer, version: live.map(|live| live.number) });
        }
        plan.before_save.extend((archived && save.is_some()).then(|| Command::Restore(name.clone())));

        let said = claim.and_then(|claim| claim.details).map(|digest| decode::<Details>(&self.store.blob(&digest)?));
        let said = said.transpose()?.unwrap_or_default();
        if let Some([old, new]) = new_details(found, &said, prompt, strategy) {
            plan.details_changes = diff_documents(&old, &new);
            let Details { description, tags } = new;
            plan.after_save.push(Command::Describe {
                scope: Some(scope.clone()),
                name: name.clone(),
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
        Ok(Plan { save, ..plan })
    }

    /// The lines that `source` feeds at `label` and that none of the files gives.
    pub fn orphans(&self, source: &str, label: &Label) -> Vec<(Pointer, &Line, &Claim)> {
        let mut orphans = Vec::new();
        for (prompt, header) in self.state.prompts_from("", NOW).filter(|(_, header)| !header.archived) {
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
            Command::Archive(name.clone())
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
    let has_base = found.is_some_and(|found| !found.is_personal());
    if !prompt.scope.is_base() && (has_base || prompt.scope.level() != Level::User) {
        return None;
    }
    let live = found.map(|found| found.details(&prompt.scope, NOW).clone()).unwrap_or_default();
    let said = if strategy == Strategy::Reset { &live } else { said };
    Some(formats::merge_details(said, &prompt.details, &live))
        .filter(|merged| *merged != live)
        .map(|merged| [live, merged])
}
