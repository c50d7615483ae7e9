//! Making a plan of a selection.

use super::{Composed, Node, Selection, body, jinja};
pub use crate::api::plan::{Part, Plan, Planned, PlannedMessage, Unit};
use crate::model::{Context, Place, Result, Sections, Store, Syntax, Variable, section_place};

impl Plan {
    pub fn new(selection: &Selection, context: Context, store: &dyn Store) -> Result<Self> {
        let included = &selection.nodes[..selection.nodes.len() - 1];
        let mut units = Vec::with_capacity(selection.nodes.len());
        for node in included {
            units.push(Unit { messages: Vec::new(), ..Unit::new(node, &Composed::new(node, store)?, context) });
        }
        let root = selection.root();
        let composed = Composed::new(root, store)?;
        units.push(Unit::new(root, &composed, context));
        let (tools, tool_names) = composed.tools().map_err(|error| error.in_prompt(root.own().name))?;
        let content = composed.content;
        Ok(Self {
            kind: root.own().version.facts.kind,
            units,
            model: content.model,
            params: content.params,
            tools,
            tool_names,
            settings: content.settings.into_iter().map(|(name, setting)| (name, setting.value)).collect(),
            config: content.config,
        })
    }

    pub fn root(&self) -> &Unit {
        self.units.last().expect("a plan holds at least its own prompt")
    }

    /// Whether some template is not proven bounded. Such a plan must be compiled and rendered in a worker.
    pub fn needs_worker(&self) -> bool {
        let unbounded = |part: &Part| part.syntax == Syntax::Jinja && jinja::needs_worker(&part.text).is_some();
        self.units.iter().any(|unit| {
            let marked =
                unit.body.iter().map(|part| Part { text: body::mark(&part.text, "mark", unit), ..part.clone() });
            unit.parts().any(unbounded) || marked.into_iter().any(|part| unbounded(&part))
        })
    }
}

impl Unit {
    fn new(node: &Node, composed: &Composed, context: Context) -> Self {
        let content = &composed.content;
        let name = node.own().name.to_string();
        let part = |place: Place, text: &str| Part {
            syntax: composed.syntax_of(place.section.as_deref()),
            place: Place { prompt: Some(name.clone()), ..place },
            text: text.into(),
            cache_break: false,
            skip_if_blank: None,
        };
        let field = |path: String, text: &str| part(Place { field: Some(path), ..Place::default() }, text);
        let parts = |message: Option<usize>, sections: &Sections| -> Vec<Part> {
            let shown = sections.sorted().into_iter().filter(|section| section.left_out(context).is_none());
            let parts = shown.map(|section| Part {
                cache_break: section.breaks_cache(),
                skip_if_blank: section.skip_if_blank.clone(),
                ..part(section_place(message, sections, section), section.text())
            });
            parts.collect()
        };
        let messages = content.messages.iter().enumerate().map(|(index, message)| match &message.placeholder {
            Some(variable) => PlannedMessage::Placeholder(variable.clone()),
            None => PlannedMessage::Text {
                role: message.role.clone().unwrap_or_default(),
                parts: parts(Some(index), &message.content),
            },
        });
        let questions = content.questions.iter().map(|(id, question)| {
            let texts =
                question.templates().into_iter().map(|(path, text)| field(format!("questions.{id}.{path}"), text));
            (id.clone(), (question.clone(), texts.collect()))
        });
        let settings = content.settings.iter().map(|(name, setting)| (name.clone(), setting.value.clone()));
        Self {
            declared: content.variables.clone(),
            used: node.picks().flat_map(|pick| pick.version.facts.variables.iter().cloned()).collect(),
            fixed: content.values.clone().into_iter().chain(settings).collect(),
            includes: node.includes.iter().map(|(reference, index)| (reference.to_string(), *index)).collect(),
            system: parts(None, &content.system),
            messages: messages.collect(),
            body: content.body.as_ref().map(|text| field("body".into(), text)),
            state: content.state.as_ref().map(|text| field("state".into(), text)),
            questions: questions.collect(),
            name: name.clone(),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        let in_messages = self.messages.iter().flat_map(|message| match message {
            PlannedMessage::Text { parts, .. } => &parts[..],
            PlannedMessage::Placeholder(_) => &[],
        });
        let in_questions = self.questions.values().flat_map(|(_, parts)| parts);
        self.system.iter().chain(in_messages).chain(&self.body).chain(&self.state).chain(in_questions)
    }

    pub fn declaration(&self, name: &str) -> Option<&Variable> {
        self.declared.as_ref()?.get(name)
    }
}
