//! The versions that make up one answer.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use crate::model::{Label, Mention, Name, PromptId, Reference, Scope, Split};
use crate::state::{Line, Position, Prompt, Version};

/// One version that takes part.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    pub(super) prompt: &'a Prompt,
    pub name: &'a Name,
    pub scope: &'a Scope,
    /// The label that led to it, unless it was asked for by number.
    pub label: Option<&'a Label>,
    pub version: &'a Version,
    /// How its label is shared among versions, if it is.
    pub split: Option<&'a Split>,
}

impl<'a> Pick<'a> {
    /// A version of `line` by itself, as a reference by number gives it.
    pub fn numbered(prompt: &'a Prompt, name: &'a Name, line: &'a Line, version: &'a Version) -> Self {
        Self { prompt, name, scope: &line.scope, label: None, version, split: None }
    }

    pub fn prompt_id(&self) -> PromptId {
        self.prompt.id
    }

    pub fn mention(&self) -> Mention {
        Mention { name: self.name.clone(), scope: self.scope.clone() }
    }

    pub(super) fn by_label(
        prompt: &'a Prompt,
        name: &'a Name,
        line: &'a Line,
        (label, position): (&'a Label, &'a Position),
        bucket: Option<u8>,
    ) -> Option<Self> {
        let version = line.version(position.version_for(bucket)?)?;
        Some(Self { prompt, name, scope: &line.scope, label: Some(label), version, split: position.split.as_ref() })
    }
}

/// The versions that make up one prompt.
pub struct Node<'a> {
    /// What it extends, furthest first, and last itself.
    pub bases: Vec<Pick<'a>>,
    /// Widest first.
    pub layers: Vec<Pick<'a>>,
    /// Each reference that it includes, with the index of that node.
    pub includes: Vec<(&'a Reference, usize)>,
    /// The longest chain of links below it.
    pub height: usize,
}

impl<'a> Node<'a> {
    pub fn own(&self) -> &Pick<'a> {
        self.bases.last().expect("a node holds at least its own version")
    }

    pub fn picks(&self) -> impl Iterator<Item = &Pick<'a>> {
        self.bases.iter().chain(&self.layers)
    }
}

/// A node comes after all that it includes, so the prompt that was asked for is last.
pub struct Selection<'a> {
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Selection<'a> {
    pub fn root(&self) -> &Node<'a> {
        self.nodes.last().expect("a selection holds at least what was asked for")
    }

    pub fn picks(&self) -> impl Iterator<Item = &Pick<'a>> {
        self.nodes.iter().flat_map(Node::picks)
    }

    /// The prompt's own model, or that of what it extends. No layer can change it.
    pub fn model(&self) -> Option<&'a str> {
        self.root().bases.iter().rev().find_map(|pick| pick.version.facts.model.as_deref())
    }

    /// Whether another key could get another selection.
    pub fn is_split(&self) -> bool {
        self.picks().any(|pick| pick.split.is_some())
    }

    /// The variables that a caller can send, those of included prompts too.
    pub fn variables(&self) -> Vec<String> {
        self.open_names(|pick| &pick.version.facts.variables).into_iter().map(Into::into).collect()
    }

    /// The variables without which a render fails.
    pub fn needs(&self) -> IndexSet<&'a str> {
        self.open_names(|pick| &pick.version.facts.needs)
    }

    fn open_names(&self, names: impl Fn(&Pick<'a>) -> &'a Vec<String>) -> IndexSet<&'a str> {
        let mut open = IndexSet::new();
        for node in self.nodes.iter().rev() {
            let fixed: BTreeSet<&String> =
                node.picks().chain(self.root().picks()).flat_map(|pick| &pick.version.facts.fixes).collect();
            open.extend(node.picks().flat_map(&names).filter(|name| !fixed.contains(name)).map(String::as_str));
        }
        open
    }

    /// Equal for two selections that give the same plan. It names content and not versions or users, so
    /// nothing has to be invalidated, and users with the same overrides share a plan.
    pub fn key(&self) -> Vec<u8> {
        let mut key = Vec::with_capacity(768);
        for node in &self.nodes {
            for pick in node.picks() {
                let tool = pick.scope.tool().unwrap_or_default();
                // Names hold no control characters, so zero can end them.
                for part in [
                    &[1 + pick.scope.level() as u8][..],
                    &pick.version.id.0,
                    pick.name.as_bytes(),
                    &[0],
                    tool.as_bytes(),
                    &[0],
                ] {
                    key.extend_from_slice(part);
                }
            }
            key.push(0);
            key.extend(node.includes.iter().flat_map(|(_, index)| (*index as u16).to_le_bytes()));
        }
        key
    }
}
