//! What an editor shows of unsaved work.

use serde_json::{Value, json};

use super::Renderer;
use crate::api::console::{Preview, PreviewVariable, TemplateTokens};
use crate::api::{Render, Rendered};
use crate::model::{Content, ErrorKind, Problem, Result, Variable, VariableType};
use crate::query::Selected;
use crate::registry::Call;
use crate::render::tokens::estimate;

/// Each is a whole render, for one more stand-in.
const RETRIES: usize = 8;

fn stand_in(variable: &PreviewVariable) -> Value {
    match variable.kind {
        VariableType::Str | VariableType::Any => json!(format!("‹{}›", variable.name)),
        VariableType::Int | VariableType::Float => json!(0),
        VariableType::Bool => json!(false),
        VariableType::List => json!([]),
        VariableType::Object => json!({}),
    }
}

fn template_tokens(content: &Content) -> Vec<TemplateTokens> {
    content.templates().into_iter().map(|(place, text)| TemplateTokens { place, tokens: estimate(text) }).collect()
}

fn rendered_tokens(rendered: &Rendered) -> usize {
    let of = |value: &Value| match value {
        Value::Null => 0,
        Value::String(text) => estimate(text),
        other => estimate(&other.to_string()),
    };
    let messages = rendered.messages.iter().map(|message| of(&message["content"]));
    let questions = rendered.questions.values().flat_map(|it| it.templates()).map(|(_, text)| estimate(text));
    estimate(&rendered.system) + of(&rendered.state) + messages.chain(questions).sum::<usize>()
}

impl Renderer {
    /// A render whose failure is part of the answer, and whose missing variables get stand-ins.
    pub async fn preview(&self, call: &Call, request: Render) -> Result<Preview> {
        let mut preview = Preview::default();
        // A budget could call a model.
        match self.fill_preview(call, Render { budget: None, ..request }, &mut preview).await {
            Err(error) if matches!(error.kind, ErrorKind::Refused | ErrorKind::NotFound | ErrorKind::TooLarge) => {
                Ok(Preview { problems: error.into_parts().iter().map(Problem::from).collect(), ..preview })
            }
            done => done.map(|()| preview),
        }
    }

    /// Leaves in `preview` what it found before a failure.
    async fn fill_preview(&self, call: &Call, mut request: Render, preview: &mut Preview) -> Result<()> {
        preview.templates = request.draft.as_deref().map(template_tokens).unwrap_or_default();
        let reader = self.registry.reader(call)?.at(request.at)?;
        let context = request.context;
        let read = |selected: &Selected| {
            let selection = &selected.selection;
            let compiled = self.compiled(selected, context)?;
            if selected.saved().is_some() {
                preview.templates = template_tokens(&*selected.own_content()?);
            }
            preview.warnings = selected.warnings().to_vec();
            let needs = selection.needs();
            let describe = |name: String| {
                let declared = compiled.plan.units.iter().rev().find_map(|unit| unit.declaration(&name));
                let Variable { kind, default, description, .. } = declared.cloned().unwrap_or_default();
                PreviewVariable { needed: needs.contains(name.as_str()), name, kind, default, description }
            };
            Ok(selection.variables().into_iter().map(describe).collect())
        };
        let variables: Vec<PreviewVariable> = self.select(call, reader, &mut request.clone(), read).await?;
        for variable in variables.iter().filter(|variable| variable.needed && variable.default.is_none()) {
            request.variables.entry(&variable.name).or_insert_with(|| stand_in(variable));
        }
        let variables = preview.variables.insert(variables);
        // What only some branch reads is not known to be needed until a render takes that branch.
        let mut retries = 0..RETRIES;
        let rendered = loop {
            let error = match self.render(call, request.clone()).await {
                Ok(rendered) => break rendered,
                Err(error) => error,
            };
            let is_missed = |it: &&mut PreviewVariable| {
                !request.variables.contains_key(&it.name) && error.message == format!("`{}` is undefined", it.name)
            };
            let missed = retries.next().and(variables.iter_mut().find(is_missed)).ok_or(error)?;
            missed.needed = true;
            request.variables.insert(missed.name.clone(), stand_in(missed));
        };
        preview.tokens = Some(rendered_tokens(&rendered));
        preview.rendered = Some(rendered);
        Ok(())
    }
}
