//! What comes before and after filling a plan, the same wherever it is filled.

use super::conversation::{History, is_restricted};
use super::{Input, Output, Plan, request, workflow};
use crate::api::{Render, Rendered};
use crate::model::Result;

/// Takes the variables out of `request`, with workflow references expanded and the history as the model gets it.
/// The history is given only if the request has a budget.
pub fn input(plan: &Plan, request: &mut Render) -> Result<(Input, Option<History>)> {
    let mut variables = std::mem::take(&mut request.variables);
    if let Some(workflow_variables) = &request.workflow_variables {
        workflow::expand(&mut variables, workflow_variables)?;
    }
    let summary = request.summary.as_ref().map(|summary| (summary.text.as_str(), summary.replaces));
    let is_touched = summary.is_some() || request.budget.is_some() || is_restricted(plan);
    let history = is_touched.then(|| History::prepare(plan, &mut variables, summary)).transpose()?;
    Ok((Input { variables, strict: request.strict }, history.filter(|_| request.budget.is_some())))
}

/// All of the answer that follows from the plan and its output. `model` is the vendor's id for the plan's model,
/// if the catalogue has one.
pub fn answer(plan: &Plan, request: &Render, output: Output, model: Option<&str>) -> Result<Rendered> {
    Ok(Rendered {
        blocks: request.blocks.then(|| output.blocks().into_iter().map(Into::into).collect()),
        request: request
            .format
            .map(|format| request::build(format, plan, &output, model.or(plan.model.as_deref())))
            .transpose()?,
        system: output.system,
        messages: output.messages,
        model: plan.model.clone(),
        params: plan.params.clone(),
        tools: plan.tools.clone(),
        unresolved: output.unresolved.into_iter().collect(),
        tool_names: plan.tool_names.clone(),
        settings: plan.settings.clone(),
        config: plan.config.clone(),
        state: output.state,
        questions: output.questions,
        ..Rendered::default()
    })
}
