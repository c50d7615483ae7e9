//! The first step of a read: which version of what applies. It fixes every label, layer and include at one
//! revision, and touches no text.

use super::walk::Walk;
use super::{Pick, Selection};
use crate::model::{
    BUCKETS, Code, Error, Label, Level, Name, Reference, Result, Scope, Selector, Store, limits, suggestion,
    unless_erased,
};
use crate::state::{Header, Line, Prompt, State, Version, no_prompt};

/// A moment of the registry, as one project, agent and user see it.
#[derive(Clone, Copy)]
pub struct View<'a, 's> {
    pub state: &'a State,
    pub at: u64,
    /// As `Scopes::named` gives them.
    pub scopes: &'s [Scope],
}

/// What some of the keys get.
pub struct Variant<'a> {
    /// Empty if every key gets it, or only a read with no key.
    pub buckets: Vec<u8>,
    pub selection: Result<Selection<'a>>,
}

impl<'a> View<'a, '_> {
    /// For a read that names no scope.
    pub fn new(state: &'a State, at: u64) -> Self {
        Self { state, at, scopes: &[] }
    }

    pub fn select(self, reference: &Reference) -> Result<Selection<'a>> {
        self.select_for(reference, None)
    }

    /// `bucket` is that of the caller's key, and chooses wherever a label is split.
    pub fn select_for(self, reference: &Reference, bucket: Option<u8>) -> Result<Selection<'a>> {
        Walk::new(self, bucket).select(self.pick_root(reference, bucket)?)
    }

    /// With a version that is chosen already, such as a draft that no reference names.
    pub fn select_from(self, root: Pick<'a>) -> Result<Selection<'a>> {
        Walk::new(self, None).select(root)
    }

    /// All that any key gets. The first is the one for no key.
    pub fn variants(self, reference: &Reference) -> Vec<Variant<'a>> {
        let select = |bucket| {
            let mut walk = Walk::new(self, bucket);
            let selection = self.pick_root(reference, bucket).and_then(|root| walk.select(root));
            (selection, walk.splits)
        };
        let (selection, keyless_splits) = select(None);
        let mut variants = vec![Variant { buckets: Vec::new(), selection }];
        let mut left: Vec<u8> = if keyless_splits.is_empty() { Vec::new() } else { (0..BUCKETS).collect() };
        while let Some(bucket) = left.first().copied() {
            let (selection, splits) = select(Some(bucket));
            // Keys that choose alike at every split on the way take the same way, so one walk serves them all.
            let chooses_alike =
                |other: &mut u8| splits.iter().all(|split| split.version(*other) == split.version(bucket));
            let buckets = left.extract_if(.., chooses_alike).collect();
            if keyless_splits.iter().all(|split| split.version(bucket) == split.largest()) {
                variants[0].buckets = buckets;
            } else {
                variants.push(Variant { buckets, selection });
            }
        }
        variants
    }

    /// The version at the top of a read. A user gets their own template only where no shared prompt answers to the
    /// reference, so that taking a name first is no way around what is released under it.
    pub fn pick_root(self, reference: &Reference, bucket: Option<u8>) -> Result<Pick<'a>> {
        let shared = self.pick_for(reference, &Scope::default(), bucket);
        if shared.as_ref().is_ok_and(|shared| !shared.version.is_draft(self.at)) {
            return shared;
        }
        let user = self.scopes.last().filter(|scope| scope.level() == Level::User);
        let Some(template) = user.and_then(|user| self.state.template(&reference.name, user, self.at)) else {
            return shared;
        };
        let own = template
            .require_live(self.at)
            .and_then(|(_, header)| self.pick_in(template, header, &template.base, &reference.selector, bucket));
        own.or_else(|error| shared.map_err(|_| error))
    }

    /// The one version that `reference` names at `scope`, without layers or links.
    pub fn pick(self, reference: &Reference, scope: &Scope) -> Result<Pick<'a>> {
        self.pick_for(reference, scope, None)
    }

    pub fn pick_for(self, reference: &Reference, scope: &Scope, bucket: Option<u8>) -> Result<Pick<'a>> {
        let (prompt, header) = self.state.live(&reference.name, scope, self.at)?;
        let line = prompt.line_at(scope, self.at).ok_or_else(|| no_line(&header.name, scope))?;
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
        let name = &header.name;
        let label = match selector {
            Selector::Default => &header.default_label,
            Selector::Label(label) => label,
            Selector::Version(_) if !line.was_released(self.at) => {
                let message = format!("{} has no label yet", line.scope.describe(name));
                return Err(Error::new(Code::LabelNotFound, message).hint("promote a version"));
            }
            Selector::Version(number) => {
                let version =
                    line.version_at(*number, self.at).ok_or_else(|| no_version(name, &line.scope, *number))?;
                return Ok(Pick::numbered(prompt, name, line, version));
            }
        };
        let pick = line.held(label, self.at).and_then(|held| Pick::by_label(prompt, name, line, held, bucket));
        pick.ok_or_else(|| {
            let error = no_label(name, &line.scope, label);
            match suggestion(label, line.labels_at(self.at).map(|(label, _)| &**label)) {
                Some(hint) => error.hint(hint),
                None if line.was_released(self.at) => error,
                None => error.hint("its versions are drafts until one is promoted"),
            }
        })
    }

    /// Whether a version, or what it extends, is more than a system text. `None` if the content was erased.
    pub fn is_chat(self, version: &'a Version, store: &dyn Store) -> Result<Option<bool>> {
        let parent = |child: &&Version| Some(self.pick(child.facts.extends.as_ref()?, &Scope::default()).ok()?.version);
        let mut has_system = false;
        for version in std::iter::successors(Some(version), parent).take(limits::INCLUDE_DEPTH + 1) {
            let Some(content) = unless_erased(store.content(&version.content))? else { return Ok(None) };
            if content.body.is_some() || !content.messages.is_empty() {
                return Ok(Some(true));
            }
            has_system |= !content.system.is_empty();
        }
        Ok(Some(!has_system))
    }
}

pub fn no_label(name: &Name, scope: &Scope, label: &Label) -> Error {
    Error::new(Code::LabelNotFound, format!("{} has no label `{label}`", scope.describe(name)))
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
