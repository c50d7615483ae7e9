//! A plan with its templates compiled, ready to be filled many times.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;

use super::plain::{self, Tag};
use super::{Part, Plan, Unit, body, jinja};
use crate::model::{Error, Result, SYSTEM_VARIABLES, Syntax};

pub struct Program {
    pub plan: Arc<Plan>,
    /// One for each unit of the plan.
    pub(super) units: Vec<UnitCode>,
    pub(super) mark: String,
}

pub(super) struct UnitCode {
    /// Every name that the unit reads. Values under any other name are dropped.
    pub names: IndexSet<String>,
    /// In the order of `Unit::parts`.
    pub templates: Vec<Template>,
}

pub(super) enum Template {
    /// A `body` has its own text, with the markers wrapped.
    Plain {
        marked: Option<String>,
        tags: Vec<(Range<usize>, Slot)>,
    },
    Jinja(jinja::Template),
}

pub(super) enum Slot {
    /// Declared, fixed or a system variable: empty without a value. These hold an index into `names`.
    Known(usize),
    /// Stays as text without a value.
    Inferred(usize),
    /// Not among the declared variables: always stays as text.
    Unknown,
    /// An index into the plan's units.
    Include(usize),
}

impl Program {
    /// Outside a worker, call it only if the plan does not need one.
    pub fn compile(plan: Arc<Plan>) -> Result<Self> {
        let has_body = plan.units.iter().any(|unit| unit.body.is_some());
        let mark = if has_body { body::secret_mark() } else { String::new() };
        let units = plan.units.iter().map(|unit| UnitCode::compile(unit, &mark)).collect::<Result<_>>()?;
        Ok(Self { plan, units, mark })
    }
}

impl UnitCode {
    fn compile(unit: &Unit, mark: &str) -> Result<Self> {
        let declared = unit.declared.iter().flat_map(|declared| declared.keys());
        let conditions = unit.parts().filter_map(|part| part.skip_if_blank.as_ref());
        let names = declared.chain(&unit.used).chain(unit.fixed.keys()).chain(conditions).cloned().collect();
        let mut code = Self { names, templates: Vec::new() };
        for part in unit.parts() {
            let template = code.template(unit, part, mark).map_err(|error| error.at(&part.place))?;
            code.templates.push(template);
        }
        Ok(code)
    }

    fn template(&mut self, unit: &Unit, part: &Part, mark: &str) -> Result<Template> {
        let is_body = unit.body.as_ref().is_some_and(|body| std::ptr::eq(body, part));
        let marked = is_body.then(|| body::mark(&part.text, mark, unit));
        let text = marked.as_deref().unwrap_or(&part.text);
        if part.syntax == Syntax::Jinja {
            return jinja::Template::compile(text).map(Template::Jinja);
        }
        let tags = plain::tags(text).map(|(span, tag)| Ok((span, self.slot(unit, tag)?))).collect::<Result<_>>()?;
        Ok(Template::Plain { marked, tags })
    }

    fn slot(&mut self, unit: &Unit, tag: Tag) -> Result<Slot> {
        let name = match tag {
            Tag::Variable(name) => name,
            Tag::Include(reference) => {
                let index = unit.includes.get(&reference.to_string());
                return index
                    .map(|index| Slot::Include(*index))
                    .ok_or_else(|| Error::corrupt(format!("the plan lacks `{reference}`")));
            }
        };
        let is_known =
            unit.declaration(name).is_some() || unit.fixed.contains_key(name) || SYSTEM_VARIABLES.contains(&name);
        if !is_known && unit.declared.is_some() {
            return Ok(Slot::Unknown);
        }
        let index = self.names.insert_full(name.into()).0;
        Ok(if is_known { Slot::Known(index) } else { Slot::Inferred(index) })
    }
}
