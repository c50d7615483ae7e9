//! The steps of a proposal or a dry run, each with the text that it would put before consumers.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::Reader;
use crate::api::ProposedStep;
use crate::model::diff::{Change, diff};
use crate::model::{
    Content, Event, Label, Level, Name, Reference, Result, Section, Setting, Split, Tool, limits, unless_erased,
};
use crate::render::Composed;
use crate::state::{Header, Line, NOW, Position, Prompt};

/// A line, as it was when the steps were proposed.
#[derive(Clone, Copy)]
struct Stage<'a> {
    reader: Reader<'a>,
    prompt: &'a Prompt,
    header: &'a Header,
    line: &'a Line,
}

impl<'a> Reader<'a> {
    /// `at` is the revision that the events were decided on. The first `with_diffs` steps get their diffs.
    pub(super) fn steps(self, events: &[Event], at: u64, with_diffs: usize) -> Result<Vec<ProposedStep>> {
        let mut steps = Vec::new();
        for event in events.iter().filter(|event| event.is_promotion()) {
            let Some(about) = self.state.about(event, NOW) else { continue };
            let Some((line, header)) = about.line().zip(about.prompt.header.at(at)) else { continue };
            let own = Stage { reader: Self { at, ..self }, prompt: about.prompt, header, line };
            let has_diffs = steps.len() < with_diffs;
            steps.push(own.step(event, has_diffs)?);
            // These bring the prompt's layers along, so each layer that serves other text gets a step too.
            if has_diffs
                && matches!(
                    event,
                    Event::DefaultChanged { .. } | Event::PromptRenamed { .. } | Event::PromptRestored { .. }
                )
            {
                let readable = about.prompt.layers().filter(|layer| self.caller.reads_text(&header.name, &layer.scope));
                for line in readable.take(limits::PAGE) {
                    steps.extend(Some(Stage { line, ..own }.step(event, true)?).filter(|step| !step.diffs.is_empty()));
                }
            }
        }
        Ok(steps)
    }

    /// From one version to each of `targets`, but for those that the caller may not read, or whose text was erased.
    /// `inherited` is what a layer overrides.
    pub(super) fn diffs(
        self,
        name: &Name,
        line: &Line,
        from: Option<u32>,
        targets: &[u32],
        inherited: Option<&Content>,
    ) -> Result<BTreeMap<u32, Vec<Change>>> {
        let content = |number: Option<u32>| match number.and_then(|number| line.version(number)) {
            _ if !self.caller.reads_text(name, &line.scope) => Ok(None),
            Some(version) if !self.may_read_version(name, &line.scope, version) => Ok(None),
            Some(version) => unless_erased(self.history.content(&version.content)),
            None => Ok(Some(Arc::default())),
        };
        let Some(before) = content(from)? else { return Ok(BTreeMap::new()) };
        let mut diffs = BTreeMap::new();
        for number in targets.iter().copied().filter(|number| Some(*number) != from) {
            let Some(after) = content(Some(number))? else { continue };
            let changes = match inherited {
                Some(inherited) => diff_layers(&before, &after, inherited),
                None => diff(&before, &after),
            };
            diffs.insert(number, changes);
        }
        Ok(diffs)
    }
}

impl Stage<'_> {
    fn step(self, event: &Event, has_diffs: bool) -> Result<ProposedStep> {
        let Self { reader, header, line, .. } = self;
        let mut step = ProposedStep {
            kind: event.kind(),
            name: header.name.clone(),
            scope: line.scope.clone(),
            label: None,
            from: None,
            to: None,
            split: None,
            new_name: None,
            diffs: BTreeMap::new(),
        };
        let mut shown = (None, Vec::new());
        match event {
            Event::LabelMoved { label, from, to, split, .. } => {
                step.label = Some(label.clone());
                step.from = *from;
                step.to = *to;
                step.split = split.as_ref().map(Split::shares);
                // Where a layer lacks the label, before the move or after, its default one serves.
                let has_fallback = self.prompt.is_layer(&line.scope) && *label != header.default_label;
                let fallback = line.position(&header.default_label, reader.at).filter(|_| has_fallback);
                let target = Some(Position::new(*to, split.clone())).filter(|_| to.is_some()).or(fallback.cloned());
                shown =
                    (from.or(fallback.and_then(|it| it.version)), target.map(|it| it.versions()).unwrap_or_default());
            }
            Event::DefaultChanged { label, .. } => {
                let target = line.position(label, reader.at).cloned().unwrap_or_default();
                step.label = Some(label.clone());
                step.from = line.position(&header.default_label, reader.at).and_then(|position| position.version);
                step.to = target.version;
                step.split = target.split.as_ref().map(Split::shares);
                shown = (step.from, target.versions());
            }
            Event::PromptRenamed { .. } | Event::PromptRestored { .. } => {
                if let Event::PromptRenamed { name, .. } = event {
                    step.new_name = Some(name.clone()).filter(|name| reader.caller.may_know(name, &line.scope));
                }
                shown.1 = line.served_at(reader.at).map(|(_, version)| version.number).collect();
            }
            Event::VersionWithdrawn { version, .. } => step.from = Some(*version),
            _ => {}
        }
        if has_diffs {
            let (from, targets) = shown;
            step.diffs =
                reader.diffs(&header.name, line, from, &targets, self.inherited(step.label.as_ref())?.as_ref())?;
        }
        Ok(step)
    }

    /// For a layer: its base with the wider layers applied, if the caller could render that.
    fn inherited(self, label: Option<&Label>) -> Result<Option<Content>> {
        let Self { reader, prompt, header, line } = self;
        let scope = &line.scope;
        if !prompt.is_layer(scope) || !reader.caller.is_served(&header.name, scope) {
            return Ok(None);
        }
        let label =
            label.filter(|label| prompt.base.labelled(label, reader.at).is_some()).unwrap_or(&header.default_label);
        let scopes = if scope.level() == Level::User { Vec::new() } else { scope.chain() };
        let Ok(mut selection) = reader.view(&scopes).select(&Reference::label(&header.name, label)) else {
            return Ok(None);
        };
        let mut node = selection.nodes.pop().expect("a selection holds at least what was asked for");
        node.layers.retain(|layer| layer.scope.level() < scope.level());
        unless_erased(Composed::new(&node, reader.history).map(|composed| composed.content))
    }
}

/// What one side overrides and the other leaves alone is compared with the inherited value, and not with nothing.
fn diff_layers(before: &Content, after: &Content, inherited: &Content) -> Vec<Change> {
    let mut sides = [filled_in(before, after, inherited), filled_in(after, before, inherited)];
    // The order of a layer's overrides means nothing.
    let order: IndexSet<&String> =
        after.system.iter().chain(before.system.iter()).map(|section| &section.name).collect();
    sides.iter_mut().for_each(|side| side.system.sort_by_key(|section| order.get_index_of(&section.name)));
    diff(&sides[0], &sides[1])
}

fn filled_in(layer: &Content, other: &Content, inherited: &Content) -> Content {
    let mut filled = layer.clone();
    for overridden in other.system.iter() {
        let Some(base) = inherited.sections().find(|section| section.name == overridden.name) else { continue };
        let Value::Object(mut fields) = json!(base.spelled_out()) else { continue };
        let given = json!(overridden);
        fields.retain(|field, _| given.get(field).is_some());
        let mut section: Section = serde_json::from_value(fields.into()).expect("these are fields of a section");
        layer.system.named(&overridden.name).inspect(|own| section.overlay(own));
        filled.system.retain(|own| own.name != section.name);
        filled.system.push(section);
    }
    for (name, base) in inherited.settings.iter().filter(|(name, _)| other.settings.contains_key(*name)) {
        filled.settings.entry(name.clone()).or_insert_with(|| Setting { value: base.value.clone(), overridable: None });
    }
    let is_overridden_by = |content: &Content, base: &Tool| content.tools.iter().any(|tool| tool.name() == base.name());
    for base in inherited.tools.iter().filter(|base| is_overridden_by(other, base) && !is_overridden_by(layer, base)) {
        filled.tools.push(base.clone());
    }
    filled
}
