//! Running statements and macros.

use std::sync::Arc;

use parking_lot::Mutex;

use super::fail::{invalid, unsupported};
use super::objects::{Global, Object};
use super::python::{Args, Key, Undo, Value, print};
use super::tree::{Expression, Macro, Name, Statement, Target};
use super::work::{self, ITEM, STEP};
use super::{Inputs, Names};
use crate::model::{Error, Result, limits};

/// Macros and recursive loops inside one another. Python's own stack ends at about 250.
const CALL_DEPTH: usize = 250;

/// The names that the template, one turn of a loop, one call or one `with` assigns.
#[derive(Default)]
pub struct Scope {
    names: Mutex<Names<Name>>,
    outer: Option<Arc<Scope>>,
}

impl Scope {
    pub fn inner(self: &Arc<Self>) -> Result<Arc<Self>> {
        work::charge(2 * ITEM).map(|()| Arc::new(Self { names: Mutex::default(), outer: Some(self.clone()) }))
    }

    /// Empties the scope for the next turn of its loop, or makes another if something has kept this one.
    pub fn renew(self: &mut Arc<Self>) -> Result<()> {
        match Arc::get_mut(self) {
            Some(scope) => scope.names.get_mut().clear(),
            None => *self = Arc::new(Self { names: Mutex::default(), outer: self.outer.clone() }),
        }
        work::charge(2 * ITEM)
    }

    pub fn set(&self, name: &Name, value: Value) {
        self.names.lock().insert(name.clone(), value);
    }

    fn get(&self, name: &str) -> Option<Value> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref())
            .find_map(|s| s.names.lock().get(name).cloned())
    }
}

pub struct Output<'a> {
    text: &'a mut String,
    most: usize,
}

impl Output<'_> {
    fn push(&mut self, text: &str) -> Result<()> {
        if self.text.len() + text.len() > self.most {
            return Err(limits::output_too_large());
        }
        self.text.push_str(text);
        Ok(())
    }
}

#[derive(PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
}

/// One render of one template.
pub struct Run<'a> {
    pub inputs: &'a Inputs<'a>,
    pub undo: Undo,
    /// A scope and a macro defined in it hold each other, until the end of the render empties the scope.
    pub captured: Vec<Arc<Scope>>,
    /// The error under way is an include's or a lookup's, and must arrive unchanged.
    foreign_error: bool,
    depth: usize,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.captured.iter().for_each(|scope| scope.names.lock().clear());
    }
}

impl<'a> Run<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        Self { inputs, undo: Undo::default(), captured: Vec::new(), foreign_error: false, depth: 0 }
    }

    pub fn template(&mut self, body: &[Statement], text: &mut String, most: usize) -> Result<()> {
        let flow = self.body(body, &Arc::default(), &mut Output { text, most })?;
        outside_loop(&flow)
    }

    pub fn place(&self, error: Error, line: usize) -> Error {
        if self.foreign_error { error } else { error.on_line(line) }
    }

    pub fn is_foreign(&self) -> bool {
        self.foreign_error
    }

    pub fn foreign(&mut self, error: Error) -> Error {
        self.foreign_error = true;
        error
    }

    pub fn variable(&self, name: &str, scope: &Scope) -> Option<Value> {
        scope
            .get(name)
            .or_else(|| self.inputs.values.get(name).cloned())
            .or_else(|| Global::named(name).map(|global| Object::Global(global).into()))
    }

    pub fn body(&mut self, body: &[Statement], scope: &Arc<Scope>, out: &mut Output) -> Result<Flow> {
        for statement in body {
            work::charge(STEP)?;
            match self.statement(statement, scope, out)? {
                Flow::Next => {}
                leave => return Ok(leave),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &Statement, scope: &Arc<Scope>, out: &mut Output) -> Result<Flow> {
        match statement {
            Statement::Text(text) => out.push(text)?,
            Statement::Print(expression) => {
                let value = self.evaluate(expression, scope)?;
                out.push(&print::str(&value).map_err(|error| error.on_line(expression.line))?)?;
            }
            Statement::Do(expression) => drop(self.evaluate(expression, scope)?),
            Statement::Set(target, expression) => self.set(target, expression, scope, scope)?,
            Statement::If(branches, otherwise) => {
                for (condition, body) in branches {
                    if self.holds(condition, scope)? {
                        return self.body(body, scope, out);
                    }
                }
                return self.body(otherwise, scope, out);
            }
            Statement::For(each) => {
                let items = self.evaluate(&each.items, scope)?;
                return self.each(each, &items, scope, 1, out).map_err(|error| self.place(error, each.items.line));
            }
            Statement::With(pairs, body) => {
                let inner = scope.inner()?;
                pairs.iter().try_for_each(|(target, expression)| self.set(target, expression, scope, &inner))?;
                return self.body(body, &inner, out);
            }
            Statement::Include { target, line } => {
                work::charge(target.len())?;
                match self.inputs.budget.lend(|| (self.inputs.includes)(target)) {
                    Some(Ok(text)) => out.push(&text)?,
                    Some(Err(error)) => return Err(self.foreign(error)),
                    None => {
                        return invalid(format!("the include `{target}` was not resolved"))
                            .map_err(|e| e.on_line(*line));
                    }
                }
            }
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    pub fn holds(&mut self, condition: &Expression, scope: &Arc<Scope>) -> Result<bool> {
        self.evaluate(condition, scope)?.is_true().map_err(|error| error.on_line(condition.line))
    }

    fn set(&mut self, target: &Target, expression: &Expression, from: &Arc<Scope>, to: &Arc<Scope>) -> Result<()> {
        let value = self.evaluate(expression, from)?;
        self.assign(target, value, to).map_err(|error| error.on_line(expression.line))
    }

    pub fn assign(&mut self, target: &Target, value: Value, scope: &Arc<Scope>) -> Result<()> {
        work::charge(ITEM)?;
        match target {
            Target::Name(name) => scope.set(name, value),
            Target::Field(namespace, name) => match self.evaluate(namespace, scope)? {
                Value::Namespace(fields) => {
                    fields.change(&mut self.undo, |fields| fields.insert(Key(Value::Str(name.clone())), value));
                }
                other => return Err(other.is_not("a namespace to assign to")),
            },
            Target::Unpack(targets) => {
                let items = value.items()?;
                if items.len() != targets.len() {
                    return invalid(format!("expected exactly {} values to unpack", targets.len()));
                }
                targets.iter().zip(&*items).try_for_each(|(target, item)| self.assign(target, item.clone(), scope))?;
            }
        }
        Ok(())
    }

    /// What `print` writes, as a value.
    pub fn capture(&mut self, print: impl FnOnce(&mut Self, &mut Output) -> Result<Flow>) -> Result<Value> {
        if self.depth == CALL_DEPTH {
            return invalid(format!("calls are nested too deep; the limit is {CALL_DEPTH}"));
        }
        let mut text = String::new();
        self.depth += 1;
        let flow = print(self, &mut Output { text: &mut text, most: limits::REQUEST_BYTES });
        self.depth -= 1;
        outside_loop(&flow?).map(|()| text.into())
    }

    pub fn call_macro(&mut self, called: &Macro, home: &Arc<Scope>, args: &Args) -> Result<Value> {
        let scope = home.inner()?;
        let mut named = args.named_map();
        let missing = |name: &str| Value::Undefined(format!("the argument `{name}` of `{}`", called.name).into());
        let mut defaults = Vec::new();
        for (place, (name, default)) in called.parameters.iter().enumerate() {
            let given = args.positional.get(place).cloned().or_else(|| named.shift_remove(&**name));
            defaults.extend(default.iter().filter(|_| given.is_none()).map(|default| (name, default)));
            scope.set(name, given.unwrap_or_else(|| missing(name)));
        }
        let takes = |name| called.implicit.contains(&name);
        if takes("caller") {
            scope.set(&"caller".into(), named.shift_remove("caller").unwrap_or_else(|| missing("caller")));
        }
        let extra = args.positional.get(called.parameters.len()..).unwrap_or_default();
        if !takes("varargs") && !extra.is_empty() || !takes("kwargs") && !named.is_empty() {
            return invalid(format!("the arguments do not fit the parameters of the macro `{}`", called.name));
        }
        if takes("varargs") {
            scope.set(&"varargs".into(), Value::tuple(extra.to_vec()));
        }
        if takes("kwargs") {
            scope.set(&"kwargs".into(), Value::dict(named));
        }
        self.capture(|run, out| {
            for (name, default) in defaults {
                scope.set(name, run.evaluate(default, &scope)?);
            }
            run.body(&called.body, &scope, out)
        })
    }
}

fn outside_loop(flow: &Flow) -> Result<()> {
    match flow {
        Flow::Next => Ok(()),
        _ => Err(unsupported("`break` or `continue` in a `set` block, a `filter` block or a loop's `else`")),
    }
}
