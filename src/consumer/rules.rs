//! The consumer rules: where an application's text comes from, and which model it runs on.

use std::sync::Arc;

use super::options::variable;
use super::turn::fill;
use super::{Served, Source, Turn};
use crate::api::{Render, Rendered};
use crate::model::{Code, Content, Driver, Error, Kind, Place, Reference, Result, Syntax, limits};
use crate::render::{Part, Plan, Program, Unit, jinja};

/// One of an application's prompts. Make it once, at the start: that is when its variables are read.
#[derive(Clone)]
pub struct Prompt {
    default: Reference,
    /// An error if its variable holds no reference.
    reference: Result<Reference>,
    replacement: Option<Override>,
    packaged: Arc<Program>,
    /// For when the version names no model, or one that cannot be used.
    pub model: Option<String>,
    /// Those that the application can call. With none, a version's model is never used.
    pub drivers: Vec<Driver>,
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
}

#[derive(Clone)]
enum Override {
    Here(Result<Arc<Program>>),
    /// It needs a worker, so the daemon renders it as a draft.
    Draft(Box<Content>),
}

/// Models that win over the version's.
#[derive(Clone, Debug, Default)]
pub struct Models {
    /// Named in the user's request.
    pub requested: Option<String>,
    /// The `model` of the conversation's first answer.
    pub conversation: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// Its `name`, `version` and `label` are set only if the source is the registry.
    pub rendered: Rendered,
    pub source: Source,
    pub revision: Option<u64>,
    pub stale: bool,
    /// As its provider names it.
    pub model: Option<String>,
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    /// Why an override, a version or its model was passed over.
    pub warnings: Vec<String>,
}

/// A Jinja system prompt that can be rendered with no daemon.
fn compile(name: &str, text: &str) -> Result<Arc<Program>> {
    let place = Place { prompt: Some(name.into()), ..Place::default() };
    limits::check_size("the template", text.len(), limits::CONTENT_BYTES).map_err(|error| error.at(&place))?;
    if let Some(jinja::Unbounded { line, construct }) = jinja::needs_worker(text) {
        let message = format!("{construct} needs a worker, and this template must render without the daemon");
        return Err(Error::new(Code::NeedsWorker, message).on_line(line).at(&place));
    }
    let analysis = jinja::analyse(text).map_err(|error| error.at(&place))?;
    if let Some(include) = analysis.includes.first() {
        let error = Error::new(Code::InvalidInclude, "a template outside the registry can include nothing");
        return Err(error.on_line(include.line).at(&place));
    }
    let unit = Unit {
        name: name.into(),
        used: analysis.variables.into_iter().map(|found| found.name).collect(),
        system: vec![Part { place, syntax: Syntax::Jinja, text: text.into(), cache_break: false, skip_if_blank: None }],
        ..Unit::default()
    };
    let plan = Plan {
        kind: Kind::Generative,
        units: vec![unit],
        model: None,
        params: Default::default(),
        tools: Default::default(),
        tool_names: Default::default(),
        settings: Default::default(),
        config: Default::default(),
    };
    Program::compile(plan.into()).map(Arc::new)
}

impl Prompt {
    /// `packaged` is the Jinja text to use when the registry's cannot be. It is checked here, not in an outage.
    pub fn new(reference: &str, packaged: &str) -> Result<Self> {
        let default: Reference = reference.parse()?;
        let packaged = compile("(packaged)", packaged)?;
        Ok(Self {
            reference: Ok(default.clone()),
            default,
            replacement: None,
            packaged,
            model: None,
            drivers: Default::default(),
            max_tokens: None,
            temperature: None,
        })
    }

    /// Takes the reference from this environment variable, if it is set.
    pub fn reference_from(self, name: &str) -> Self {
        let parsed = variable(name).map(|text| text.parse().map_err(|error: Error| error.in_field(name)));
        Self { reference: parsed.unwrap_or(self.reference), ..self }
    }

    /// Takes the Jinja text in this environment variable, if it is set, instead of the registry's.
    pub fn override_from(self, name: &str) -> Self {
        let replacement = variable(name).map(|text| match compile(&format!("${name}"), &text) {
            Err(error) if error.code == Code::NeedsWorker => {
                Override::Draft(Content { system: text.as_str().into(), ..Content::default() }.into())
            }
            compiled => Override::Here(compiled),
        });
        Self { replacement, ..self }
    }

    /// The version's model as its provider names it, if the application may use it.
    fn model_of(&self, rendered: &Rendered, warnings: &mut Vec<String>) -> Option<String> {
        let slug = rendered.model.as_ref()?;
        let status = rendered.model_status.as_ref()?;
        let fault = match status.model_driver.filter(|_| status.model_usable) {
            Some(driver) if self.drivers.contains(&driver) => return status.model_id.clone(),
            Some(driver) => format!("is on the driver `{driver}`, which this application does not accept"),
            None => "is disabled or not in the catalogue".into(),
        };
        warnings.push(format!("the version's model `{slug}` {fault}"));
        None
    }

    /// The last resort, so it cannot fail.
    fn render_packaged(&self, request: Render, warnings: &mut Vec<String>) -> Rendered {
        fill(&self.packaged, request, None).unwrap_or_else(|error| {
            warnings.push(format!("the packaged template is used unrendered: {error}"));
            Rendered { system: self.packaged.plan.root().system[0].text.clone(), ..Rendered::default() }
        })
    }
}

impl Turn {
    /// Renders the override if there is one, or else the registry's version. If that fails, the packaged template
    /// serves. The prompt gives the reference, and `request` the variables, scopes, context and key.
    pub async fn ask(&self, prompt: &Prompt, mut request: Render, models: &Models) -> Result<Answer> {
        if request.reference.is_some() || request.draft.is_some() || request.format.is_some() {
            let message =
                "the prompt gives the text and the rules give the model, so give no `ref`, `draft` or `format`";
            return Err(Error::new(Code::InvalidField, message));
        }
        let reference = prompt.reference.as_ref().unwrap_or(&prompt.default);
        let from_registry = |served: Served| (served.rendered, Source::Registry, Some(served.revision), served.stale);
        let from_override = |rendered| (rendered, Source::Override, None, false);
        let first_choice = match (&prompt.replacement, &prompt.reference) {
            (Some(Override::Here(Ok(program))), _) => fill(program, request.clone(), None).map(from_override),
            (Some(Override::Draft(draft)), _) => {
                let draft = Render { draft: Some(draft.clone()), scopes: Default::default(), ..request.clone() };
                let served = self.render(draft).await.map(|served| from_override(served.rendered));
                served.map_err(|error| error.hint("the override needs a worker, so the daemon renders it as a draft"))
            }
            (Some(Override::Here(Err(error))), _) | (None, Err(error)) => Err(error.clone()),
            (None, Ok(_)) => {
                self.render(Render { reference: Some(reference.clone()), ..request.clone() }).await.map(from_registry)
            }
        };
        let mut warnings = Vec::new();
        let cause = first_choice.as_ref().err().cloned();
        let (rendered, source, revision, stale) = first_choice.unwrap_or_else(|error| {
            let failed = if prompt.replacement.is_some() { "the override".into() } else { format!("`{reference}`") };
            warnings.push(format!("the packaged template is used instead of {failed}: {error}"));
            // It has no history for a summary to go into.
            request.summary = None;
            (prompt.render_packaged(request, &mut warnings), Source::Packaged, None, false)
        });
        let own_model = prompt.model_of(&rendered, &mut warnings);
        self.shared.note_use(reference, source, cause.as_ref());
        warnings.iter().for_each(|warning| tracing::warn!(?warning, "promptd's client passed something over"));

        // A version's parameters were chosen for its own model, not for the one that a conversation began with.
        let kept = models.conversation.as_ref().filter(|_| models.requested.is_none());
        let is_for_other_model = kept.zip(own_model.as_ref()).is_some_and(|(kept, own)| kept != own);
        let parameter = |name| rendered.params.get(name).filter(|_| !is_for_other_model);
        Ok(Answer {
            model: models.requested.as_ref().or(kept).or(own_model.as_ref()).or(prompt.model.as_ref()).cloned(),
            max_tokens: parameter("max_tokens").and_then(|value| value.as_u64()).or(prompt.max_tokens),
            temperature: parameter("temperature").and_then(|value| value.as_f64()).or(prompt.temperature),
            rendered,
            source,
            revision,
            stale,
            warnings,
        })
    }
}
