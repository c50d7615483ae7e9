//! Evaluating expressions. Each larger case is a function of its own, which keeps the recursion's frames small.

use std::sync::Arc;

use super::builtins::Builtin;
use super::fail::invalid;
use super::objects::Object;
use super::python::operators::{self, Comparison};
use super::python::{Args, Key, Map, Value, access, number, print};
use super::run::{Run, Scope};
use super::tree::{Argument, Expression, Node, Passing};
use super::work::{self, ITEM, STEP};
use crate::model::{Code, Error, Result};

impl Run<'_> {
    pub fn evaluate(&mut self, expression: &Expression, scope: &Arc<Scope>) -> Result<Value> {
        match work::charge(STEP).and_then(|()| self.node(expression, scope)) {
            Ok(Some(value)) => Ok(value),
            Ok(None) => undefined(&format!("`{}`", expression.path())),
            Err(error) => Err(self.place(error, expression.line)),
        }
    }

    /// `None` if the expression names something that does not exist.
    fn node(&mut self, expression: &Expression, scope: &Arc<Scope>) -> Result<Option<Value>> {
        let value = match &expression.node {
            Node::Variable(name) => return Ok(self.variable(name, scope)),
            Node::Attribute(subject, name) => return self.attribute(subject, name, scope),
            Node::Item(parts) => return self.several(parts, scope).and_then(|[value, key]| access::item(&value, &key)),
            Node::Constant(value) => Ok(value.clone()),
            Node::Slice(parts) => {
                self.several(parts, scope).and_then(|[value, rest @ ..]| access::slice(&value, &rest))
            }
            Node::Not(inner) => self.holds(inner, scope).map(|holds| Value::Bool(!holds)),
            Node::Negate(inner) => self.evaluate(inner, scope).and_then(|value| number::negate(&value)),
            Node::Arithmetic(operator, sides) => self.several(sides, scope).and_then(|[a, b]| operator.apply(&a, &b)),
            Node::Concat(sides) => self
                .several(sides, scope)
                .and_then(|[a, b]| operators::concat(&print::str(&a)?, &print::str(&b)?).map(Value::from)),
            Node::And(sides) => self.short_circuit(sides, false, scope),
            Node::Or(sides) => self.short_circuit(sides, true, scope),
            Node::Compare(first, links) => self.compare(first, links, scope),
            Node::Choose(parts) => {
                self.holds(&parts[0], scope).and_then(|holds| self.evaluate(&parts[if holds { 1 } else { 2 }], scope))
            }
            Node::Apply(builtin, subject, arguments) => self.apply(builtin, subject, arguments, scope),
            Node::Call(callee, arguments) => self.call_expression(callee, arguments, scope),
            Node::List(items) => self.all(items, scope).map(Value::list),
            Node::Tuple(items) => self.all(items, scope).map(Value::tuple),
            Node::Dict(entries) => self.dict(entries, scope),
            Node::Capture(body) => self.capture(|run, out| run.body(body, &scope.inner()?, out)),
            Node::Macro(defined) => {
                self.captured.push(scope.clone());
                Ok(Object::Macro(defined.clone(), scope.clone()).into())
            }
        };
        value.map(Some)
    }

    fn several<const N: usize>(&mut self, parts: &[Expression; N], scope: &Arc<Scope>) -> Result<[Value; N]> {
        let mut values = [const { Value::None }; N];
        for (value, part) in values.iter_mut().zip(parts) {
            *value = self.evaluate(part, scope)?;
        }
        Ok(values)
    }

    fn all(&mut self, items: &[Expression], scope: &Arc<Scope>) -> Result<Vec<Value>> {
        work::charge(ITEM * (items.len() + 1))?;
        items.iter().map(|item| self.evaluate(item, scope)).collect()
    }

    fn dict(&mut self, entries: &[[Expression; 2]], scope: &Arc<Scope>) -> Result<Value> {
        work::charge(2 * ITEM * (entries.len() + 1))?;
        let entry = |entry| self.several(entry, scope).and_then(|[key, value]| Ok((Key::new(&key)?, value)));
        entries.iter().map(entry).collect::<Result<Map>>().map(Value::dict)
    }

    fn attribute(&mut self, subject: &Expression, name: &str, scope: &Arc<Scope>) -> Result<Option<Value>> {
        let value = self.evaluate(subject, scope)?;
        match &value {
            Value::Object(object) if let Object::Loop(state) = &**object => self.loop_attribute(&value, state, name),
            _ => access::dotted(&value, name),
        }
    }

    fn short_circuit(&mut self, [left, right]: &[Expression; 2], decides: bool, scope: &Arc<Scope>) -> Result<Value> {
        let value = self.evaluate(left, scope)?;
        if value.is_true()? == decides { Ok(value) } else { self.evaluate(right, scope) }
    }

    fn compare(&mut self, first: &Expression, links: &[(Comparison, Expression)], scope: &Arc<Scope>) -> Result<Value> {
        let mut left = self.evaluate(first, scope)?;
        for (comparison, side) in links {
            let right = self.evaluate(side, scope)?;
            if !comparison.holds(&left, &right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn arguments(&mut self, arguments: &[Argument], scope: &Arc<Scope>) -> Result<Args> {
        work::charge(ITEM)?;
        let quotable = arguments.iter().take(1).all(|first| matches!(first.value.node, Node::Constant(_)));
        let mut args = Args { quotable, ..Args::default() };
        for argument in arguments {
            let value = self.evaluate(&argument.value, scope)?;
            match &argument.passing {
                Passing::Positional => args.positional.push(value),
                Passing::Named(name) => args.named.push((name.clone(), value)),
                Passing::Spread => args.positional.extend(value.to_vec()?),
                Passing::SpreadNamed => {
                    let written = args.named.len();
                    for (key, item) in value.map()?.iter() {
                        let name = key.0.text()?;
                        if args.named[..written].iter().any(|(given, _)| &**given == name) {
                            return invalid("an argument is given twice");
                        }
                        args.named.push((name.into(), item.clone()));
                    }
                }
            }
        }
        Ok(args)
    }

    fn apply(
        &mut self,
        builtin: &Builtin,
        subject: &Expression,
        arguments: &[Argument],
        scope: &Arc<Scope>,
    ) -> Result<Value> {
        let value = self.evaluate(subject, scope)?;
        (builtin.1)(&value, &self.arguments(arguments, scope)?).map_err(|error| within(builtin.0, error))
    }

    fn call_expression(&mut self, callee: &Expression, arguments: &[Argument], scope: &Arc<Scope>) -> Result<Value> {
        let function = self.evaluate(callee, scope)?;
        let args = self.arguments(arguments, scope)?;
        let Value::Object(object) = &function else {
            return Err(within(&callee.path(), function.is_not("a function")));
        };
        self.call(object, &args).map_err(|error| match self.is_foreign() {
            true => error,
            false => within(&callee.path(), error),
        })
    }
}

/// A value that says, when it is used, what was missing.
pub fn undefined(description: &str) -> Result<Value> {
    work::charge(2 * ITEM + 4 * description.len()).map(|()| Value::Undefined(description.into()))
}

/// Names the filter, test or function that failed, unless the error comes from further in.
fn within(name: &str, error: Error) -> Error {
    if error.code != Code::TemplateError || error.place.line.is_some() {
        return error;
    }
    let named = Error::new(Code::TemplateError, format!("`{name}` failed: {}", error.message));
    error.hint.iter().fold(named, Error::hint)
}
