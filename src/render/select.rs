//! The first step of a read: which version of what applies. It fixes every label, layer and include at one
//! revision, and touches no text.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;

use crate::model::{
    BUCKETS, Code, Error, Kind, Label, Level, Name, Reference, Result, Scope, Selector, limits, suggestion,
};
use crate::state::{Header, Line, Position, Prompt, State, Version, no_prompt};

/// A moment of the registry, as one project, agent and user see it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub state: &'a State,
    pub at: u64,
    /// As `Scopes::named` gives them.
    pub scopes: &'a [Scope],
}

/// One version that takes part.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    pub prompt: &'a Prompt,
    pub name: &'a Name,
    pub scope: &'a Scope,
    /// The label that led to it, unless it was asked for by number.
    pub label: Option<&'a Label>,
    pub version: &'a Version,
    /// Whether its label is shared among versions.
    pub is_split: bool,
}

impl<'a> Pick<'a> {
    fn by_label(
        prompt: &'a Prompt,
        name: &'a Name,
        line: &'a Line,
        (label, position): (&'a Label, &Position),
        bucket: Option<u8>,
    ) -> Option<Self> {
        let version = line.version(position.version_for(bucket)?)?;
        Some(Self { prompt, name, scope: &line.scope, label: Some(label), version, is_split: position.split.is_some() })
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

impl<'a> View<'a> {
    pub fn select(self, reference: &Reference) -> Result<Selection<'a>> {
        self.select_for(reference, None)
    }

    /// Every selection that some key gets, each with its buckets. The first is the one for no key, and lists none
    /// if no label on the way is split.
    pub fn variants(self, reference: &Reference) -> Result<Vec<(Vec<u8>, Selection<'a>)>> {
        let mut variants = vec![(Vec::new(), self.select(reference)?)];
        let versions =
            |selection: &Selection| selection.picks().map(|pick| std::ptr::from_ref(pick.version)).collect::<Vec<_>>();
        for bucket in 0..if variants[0].1.is_split() { BUCKETS } else { 0 } {
            let selection = self.select_for(reference, Some(bucket))?;
            match variants.iter_mut().find(|(_, known)| versions(known) == versions(&selection)) {
                Some((buckets, _)) => buckets.push(bucket),
                None => variants.push((vec![bucket], selection)),
            }
        }
        Ok(variants)
    }

    /// `bucket` is that of the caller's key, and chooses wherever a label is split.
    pub fn select_for(self, reference: &Reference, bucket: Option<u8>) -> Result<Selection<'a>> {
        let mut walk = Walk { view: self, bucket, nodes: Vec::new(), seen: HashMap::new(), path: Vec::new() };
        walk.visit(reference)?;
        Ok(Selection { nodes: walk.nodes })
    }

    /// The one version that `reference` names at `scope`, without layers or links.
    pub fn pick(self, reference: &Reference, scope: &Scope) -> Result<Pick<'a>> {
        self.pick_for(reference, scope, None)
    }

    pub fn pick_for(self, reference: &Reference, scope: &Scope, bucket: Option<u8>) -> Result<Pick<'a>> {
        let (prompt, header) = self.state.live(&reference.name, self.at)?;
        let line = prompt
            .line(scope)
            .filter(|line| line.newest(self.at).is_some())
            .ok_or_else(|| no_line(&header.name, scope))?;
        self.pick_in(prompt, header, line, &reference.selector, bucket)
    }

    fn pick_in(
        self,
        prompt: &'a Prompt,
        header: &'a Header,
        line: &'a Line,
        selector: &Selector,
        bucket: Option<u8>,
    ) -> Result<Pick<'a>> {
        let what = || line.scope.describe(&header.name);
        let label = match selector {
            Selector::Default => &header.default_label,
            Selector::Label(label) => label,
            Selector::Version(_) if !line.was_released(self.at) => {
                return Err(
                    Error::new(Code::LabelNotFound, format!("{} has no label yet", what())).hint("promote a version")
                );
            }
            Selector::Version(number) => {
                let version = line.version_at(*number, self.at);
                return version
                    .map(|version| Pick {
                        prompt,
                        name: &header.name,
                        scope: &line.scope,
                        label: None,
                        version,
                        is_split: false,
                    })
                    .ok_or_else(|| no_version(&header.name, &line.scope, *number));
            }
        };
        line.held(label, self.at).and_then(|held| Pick::by_label(prompt, &header.name, line, held, bucket)).ok_or_else(
            || {
                let error = Error::new(Code::LabelNotFound, format!("{} has no label `{label}`", what()));
                match suggestion(label, line.labels_at(self.at).map(|(label, _)| &**label)) {
                    Some(hint) => error.hint(hint),
                    None if line.was_released(self.at) => error,
                    None => error.hint("its versions are drafts until one is promoted"),
                }
            },
        )
    }
}

pub fn no_line(name: &Name, scope: &Scope) -> Error {
    if scope.is_base() {
        return no_prompt(name);
    }
    Error::new(Code::LayerNotFound, format!("`{name}` has no layer at `{scope}`"))
}

pub fn no_version(name: &Name, scope: &Scope, number: u32) -> Error {
    Error::new(Code::VersionNotFound, format!("{} has no version {number}", scope.describe(name)))
}

struct Walk<'a> {
    view: View<'a>,
    bucket: Option<u8>,
    nodes: Vec<Node<'a>>,
    seen: HashMap<&'a Reference, usize>,
    /// The links from the top down to here.
    path: Vec<Pick<'a>>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, reference: &Reference) -> Result<usize> {
        let depth = self.path.len();
        let mut node = Node { bases: Vec::with_capacity(1), layers: Vec::new(), includes: Vec::new(), height: 0 };
        let mut next = Some(reference);
        while let Some(reference) = next {
            let base = self.base(reference).map_err(|error| self.broken(error, reference))?;
            self.descend(base)?;
            node.bases.push(base);
            next = base.version.facts.extends.as_ref();
        }
        node.bases.reverse();
        node.height = node.bases.len() - 1;
        node.bases.iter().for_each(|base| self.add_layers(base, &mut node.layers));
        node.layers.sort_by_key(|layer| layer.scope.level());

        let targets = node.picks().flat_map(|pick| &pick.version.facts.includes);
        for target in targets.collect::<IndexSet<&'a Reference>>() {
            let index = self.include(target)?;
            node.height = node.height.max(node.bases.len() + self.nodes[index].height);
            node.includes.push((target, index));
        }
        if depth + node.height > limits::INCLUDE_DEPTH {
            return Err(self.too_deep());
        }
        self.path.truncate(depth);
        self.nodes.push(node);
        Ok(self.nodes.len() - 1)
    }

    fn include(&mut self, target: &'a Reference) -> Result<usize> {
        if let Some(index) = self.seen.get(target) {
            return Ok(*index);
        }
        limits::check_count("different includes", self.seen.len() + 1, limits::INCLUDES)?;
        let index = self.visit(target)?;
        if self.nodes[index].own().version.facts.kind == Kind::Decision {
            return Err(
                self.broken(Error::new(Code::InvalidInclude, "a decision has no system text to include"), target)
            );
        }
        self.seen.insert(target, index);
        Ok(index)
    }

    /// A name with no base is a user's own template. Nothing can link to one, so no user can slip text
    /// into a shared prompt by taking a name first.
    fn base(&self, reference: &Reference) -> Result<Pick<'a>> {
        let View { state, at, scopes } = self.view;
        let (prompt, header) = state.live(&reference.name, at)?;
        let has_versions = |line: &&Line| line.version(1).is_some_and(|first| first.revision <= at);
        let personal = || scopes.last().filter(|scope| self.path.is_empty() && scope.level() == Level::User);
        let line = Some(&prompt.base).filter(has_versions).or_else(|| prompt.line(personal()?).filter(has_versions));
        self.view.pick_in(
            prompt,
            header,
            line.ok_or_else(|| no_prompt(&header.name))?,
            &reference.selector,
            self.bucket,
        )
    }

    fn descend(&mut self, pick: Pick<'a>) -> Result<()> {
        let again = self.path.iter().position(|above| std::ptr::eq(above.version, pick.version));
        self.path.push(pick);
        if let Some(start) = again {
            let message =
                format!("the prompts would include or extend each other in a cycle: {}", arrows(&self.path[start..]));
            return Err(Error::new(Code::IncludeCycle, message));
        }
        if self.path.len() > limits::INCLUDE_DEPTH + 1 { Err(self.too_deep()) } else { Ok(()) }
    }

    /// A layer that lacks the label serves its default one, so that trying `@canary` drops no project's rules.
    fn add_layers(&self, base: &Pick<'a>, layers: &mut Vec<Pick<'a>>) {
        let at = self.view.at;
        let prompt = base.prompt;
        let Some(header) = prompt.header.at(at).filter(|_| base.scope.is_base()) else { return };
        prompt.layers_for(self.view.scopes, |line| {
            let held =
                base.label.and_then(|label| line.held(label, at)).or_else(|| line.held(&header.default_label, at));
            layers.extend(held.and_then(|held| Pick::by_label(prompt, base.name, line, held, self.bucket)));
        });
    }

    fn too_deep(&self) -> Error {
        let message =
            format!("includes are nested too deep; the limit is {}: {}", limits::INCLUDE_DEPTH, arrows(&self.path));
        Error::new(Code::IncludeTooDeep, message)
    }

    /// Only the top of a read can be "not found". Below it, the fault is in the prompt that links.
    fn broken(&self, error: Error, target: &Reference) -> Error {
        if self.path.is_empty() {
            return error;
        }
        Error::new(Code::BrokenInclude, format!("{} → {target}: {error}", arrows(&self.path)))
    }
}

fn arrows(path: &[Pick]) -> String {
    path.iter().map(|pick| &**pick.name).collect::<Vec<_>>().join(" → ")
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
        self.picks().any(|pick| pick.is_split)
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
