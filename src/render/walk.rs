//! Following the links of one version, with the layers of each prompt on the way.

use std::collections::HashMap;

use super::{Node, Pick, Selection, View};
use crate::model::{Code, Error, Kind, Mention, Reference, Result, Scope, Split, limits};

pub(super) struct Walk<'a, 's> {
    view: View<'a, 's>,
    bucket: Option<u8>,
    nodes: Vec<Node<'a>>,
    seen: HashMap<&'a Reference, usize, foldhash::fast::RandomState>,
    /// The links from the top down to here.
    path: Vec<Pick<'a>>,
    /// Each split that had a say, also in a walk that failed.
    pub splits: Vec<&'a Split>,
}

impl<'a, 's> Walk<'a, 's> {
    pub fn new(view: View<'a, 's>, bucket: Option<u8>) -> Self {
        Self { view, bucket, nodes: Vec::new(), seen: HashMap::default(), path: Vec::new(), splits: Vec::new() }
    }

    pub fn select(&mut self, root: Pick<'a>) -> Result<Selection<'a>> {
        self.visit(root)?;
        Ok(Selection { nodes: std::mem::take(&mut self.nodes) })
    }

    fn visit(&mut self, own: Pick<'a>) -> Result<usize> {
        let depth = self.path.len();
        let mut node = Node { bases: Vec::with_capacity(1), layers: Vec::new(), includes: Vec::new(), height: 0 };
        let mut next = Some(own);
        while let Some(base) = next {
            self.descend(base)?;
            node.bases.push(base);
            next = base.version.facts.extends.as_ref().map(|parent| self.follow(&base, parent)).transpose()?;
        }
        node.bases.reverse();
        node.height = node.bases.len() - 1;
        node.bases.iter().for_each(|base| self.add_layers(base, &mut node.layers));
        node.layers.sort_by_key(|layer| layer.scope.level());

        for from in node.bases.iter().chain(&node.layers) {
            for target in &from.version.facts.includes {
                let index = self.include(from, target)?;
                node.height = node.height.max(node.bases.len() + self.nodes[index].height);
                if node.includes.iter().all(|(_, known)| *known != index) {
                    node.includes.push((target, index));
                }
            }
        }
        if depth + node.height > limits::INCLUDE_DEPTH {
            return Err(self.too_deep());
        }
        self.path.truncate(depth);
        self.nodes.push(node);
        Ok(self.nodes.len() - 1)
    }

    fn include(&mut self, from: &Pick<'a>, target: &'a Reference) -> Result<usize> {
        if let Some(index) = self.seen.get(target) {
            return self.check_pin(from, target, self.nodes[*index].own()).map(|()| *index);
        }
        limits::check_count("different includes", self.seen.len() + 1, limits::INCLUDES)?;
        let index = self.visit(self.follow(from, target)?)?;
        if self.nodes[index].own().version.facts.kind == Kind::Decision {
            return Err(
                self.broken(&Error::new(Code::InvalidInclude, "a decision has no system text to include"), target)
            );
        }
        self.seen.insert(target, index);
        Ok(index)
    }

    /// A link leads only to a shared prompt, so no user can slip text into one by taking a name first.
    fn follow(&self, from: &Pick<'a>, target: &Reference) -> Result<Pick<'a>> {
        let pick =
            self.view.pick_for(target, &Scope::default(), self.bucket).map_err(|error| self.broken(&error, target))?;
        self.check_pin(from, target, &pick).map(|()| pick)
    }

    /// A number can only have meant a version that existed when it was written. If the name has passed to another
    /// prompt since, saving a mere draft there must not fill the gap.
    fn check_pin(&self, from: &Pick, target: &Reference, found: &Pick) -> Result<()> {
        if found.label.is_none() && found.version.revision > from.version.revision {
            return Err(self.broken(
                &Error::new(Code::VersionNotFound, "that version was of an earlier prompt with this name"),
                target,
            ));
        }
        Ok(())
    }

    fn descend(&mut self, pick: Pick<'a>) -> Result<()> {
        let again = self.path.iter().position(|above| std::ptr::eq(above.version, pick.version));
        self.path.push(pick);
        self.splits.extend(pick.split);
        if let Some(start) = again {
            let public = "the prompts would include or extend each other in a cycle";
            let error = Error::new(Code::IncludeCycle, format!("{public}: {}", arrows(&self.path[start..])));
            return Err(error.concealed(self.path[start..].iter().map(Pick::mention), public));
        }
        if self.path.len() > limits::INCLUDE_DEPTH + 1 { Err(self.too_deep()) } else { Ok(()) }
    }

    fn add_layers(&mut self, base: &Pick<'a>, layers: &mut Vec<Pick<'a>>) {
        let View { at, scopes, .. } = self.view;
        let Some(header) = base.prompt.header.at(at) else { return };
        base.prompt.layers_for(scopes, |line| {
            let held = line.held_or_default(base.label, &header.default_label, at);
            if let Some(layer) = held.and_then(|held| Pick::by_label(base.prompt, base.name, line, held, self.bucket)) {
                self.splits.extend(layer.split);
                layers.push(layer);
            }
        });
    }

    fn too_deep(&self) -> Error {
        let public = format!("includes are nested too deep; the limit is {}", limits::INCLUDE_DEPTH);
        let error = Error::new(Code::IncludeTooDeep, format!("{public}: {}", arrows(&self.path)));
        error.concealed(self.path.iter().map(Pick::mention), public)
    }

    /// Only the top of a read can be "not found". Below it, the fault is in the prompt that links.
    fn broken(&self, cause: &Error, target: &Reference) -> Error {
        let error = Error::new(Code::BrokenInclude, format!("{} → {target}: {cause}", arrows(&self.path)));
        let target = Mention { name: target.name.clone(), scope: Scope::default() };
        let public = "it includes or extends a prompt that cannot be served, and that this token may not read";
        error.concealed(self.path.iter().map(Pick::mention).chain([target]), public)
    }
}

fn arrows(path: &[Pick]) -> String {
    path.iter().map(|pick| &**pick.name).collect::<Vec<_>>().join(" → ")
}
