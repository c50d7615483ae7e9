//! The free variables and the includes of a template, by Jinja2's rules of scope.

use std::collections::{HashMap, HashSet};

use super::fail::unsupported;
use super::objects::Global;
use super::tree::{Argument, Expression, Macro, Node, Passing, Statement, Target};
use super::{Analysis, Include, Use};
use crate::model::{Code, Error, Result, suggestion};

pub fn find(body: &[Statement]) -> Result<Analysis> {
    let mut walk = Walk::default();
    walk.scope(|walk| walk.body(body));
    let lookups = walk.reads.get("project").into_iter().flatten();
    let projects = lookups.map(|read| read.call.and_then(literal).map(Into::into)).collect();
    let mut names: Vec<_> = walk.reads.into_iter().filter(|(_, reads)| !reads.is_empty()).collect();
    names.sort_unstable_by_key(|(_, reads)| reads[0].number);
    let mut variables = Vec::with_capacity(names.len());
    for (name, reads) in names {
        reads.iter().filter(|read| read.call.is_some()).try_for_each(|read| check_function(name, read))?;
        // A variable is JSON, which cannot be called: a name that is only called is a function.
        let uses = || reads.iter().filter(|read| read.call.is_none());
        let optional = uses().all(|read| read.optional);
        variables.extend(uses().next().map(|first| Use { name: name.into(), line: first.line, optional }));
    }
    Ok(Analysis { variables, includes: walk.includes, projects })
}

fn literal(arguments: &[Argument]) -> Option<&str> {
    match arguments {
        [Argument { passing: Passing::Positional, value: Expression { node: Node::Constant(id), .. } }] => id.as_str(),
        _ => None,
    }
}

/// Under a branch an unknown function may stay: chat templates call `raise_exception` there in order to fail.
fn check_function(name: &str, read: &Read) -> Result<()> {
    let error = match Global::named(name) {
        Some(Global::Lipsum) => unsupported("`lipsum`").hint("its text is random; pass the text as a variable"),
        None if !read.optional => {
            let known = Global::ALL.map(|(name, _)| name);
            let hint = suggestion(name, known).unwrap_or_else(|| "define it as a macro, or pass its result".into());
            Error::new(Code::UndefinedVariable, format!("the function `{name}` is undefined")).hint(hint)
        }
        _ => return Ok(()),
    };
    Err(error.on_line(read.line))
}

struct Read<'t> {
    number: usize,
    line: usize,
    optional: bool,
    /// The arguments, if the name is called.
    call: Option<&'t [Argument]>,
}

#[derive(Default)]
struct Scope<'t> {
    /// Assigned on every path to here.
    bound: HashSet<&'t str>,
    /// The same names in order, so that a branch can take its own back.
    trail: Vec<&'t str>,
    /// Read or assigned so far in this scope itself, and whether assigned on some path.
    met: HashMap<&'t str, bool>,
    open_branches: usize,
    first_read: usize,
}

#[derive(Default)]
struct Walk<'t> {
    scopes: Vec<Scope<'t>>,
    /// The reads that no scope answers.
    reads: HashMap<&'t str, Vec<Read<'t>>>,
    count: usize,
    /// Some path goes around this place.
    optional: bool,
    includes: Vec<Include>,
}

impl<'t> Walk<'t> {
    fn innermost(&mut self) -> &mut Scope<'t> {
        self.scopes.last_mut().expect("the template's own scope")
    }

    fn scope(&mut self, walk: impl FnOnce(&mut Self)) {
        self.scopes.push(Scope { first_read: self.count, ..Scope::default() });
        walk(self);
        self.scopes.pop();
    }

    fn maybe(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.optional, true);
        walk(self);
        self.optional = outer;
    }

    fn read(&mut self, name: &'t str, line: usize, call: Option<&'t [Argument]>) {
        if self.scopes.iter().any(|scope| scope.bound.contains(name)) {
            return;
        }
        let optional = self.optional || self.scopes.iter().any(|scope| scope.met.get(name) == Some(&true));
        self.innermost().met.entry(name).or_default();
        self.reads.entry(name).or_default().push(Read { number: self.count, line, optional, call });
        self.count += 1;
    }

    fn bind(&mut self, name: &'t str) {
        let scope = self.innermost();
        if scope.bound.insert(name) {
            scope.trail.push(name);
        }
        // A scope that assigns a name before any use of its own has that name from its start. So the macros and
        // loops above the assignment read this name too, and not a variable.
        let owned = scope.met.insert(name, true).is_none() && scope.open_branches == 0;
        let start = scope.first_read;
        if owned && let Some(reads) = self.reads.get_mut(name) {
            reads.truncate(reads.partition_point(|read| read.number < start));
        }
    }

    fn assign(&mut self, target: &'t Target) {
        match target {
            Target::Name(name) => self.bind(name),
            Target::Field(namespace, _) => self.expression(namespace),
            Target::Unpack(targets) => targets.iter().for_each(|target| self.assign(target)),
        }
    }

    fn body(&mut self, body: &'t [Statement]) {
        for statement in body {
            match statement {
                Statement::Text(_) | Statement::Break | Statement::Continue => {}
                Statement::Print(value) | Statement::Do(value) => self.expression(value),
                Statement::Include { target, line } => {
                    self.includes.push(Include { target: target.to_string(), line: *line })
                }
                Statement::Set(target, value) => {
                    self.expression(value);
                    self.assign(target);
                }
                Statement::If(branches, otherwise) => {
                    self.expression(&branches[0].0);
                    self.maybe(|walk| {
                        let mut common = walk.branch(&branches[0].1);
                        for (condition, body) in &branches[1..] {
                            walk.expression(condition);
                            common = &common & &walk.branch(body);
                        }
                        (&common & &walk.branch(otherwise)).into_iter().for_each(|name| walk.bind(name));
                    });
                }
                Statement::For(each) => {
                    self.expression(&each.items);
                    self.maybe(|walk| {
                        walk.scope(|walk| {
                            walk.assign(&each.target);
                            each.filter.iter().for_each(|filter| walk.expression(filter));
                            walk.bind("loop");
                            walk.body(&each.body);
                        });
                        walk.scope(|walk| walk.body(&each.otherwise));
                    });
                }
                Statement::With(pairs, body) => {
                    pairs.iter().for_each(|(_, value)| self.expression(value));
                    self.scope(|walk| {
                        pairs.iter().for_each(|(target, _)| walk.assign(target));
                        walk.body(body);
                    });
                }
            }
        }
    }

    /// The names that the branch is sure to assign.
    fn branch(&mut self, body: &'t [Statement]) -> HashSet<&'t str> {
        let before = self.innermost().trail.len();
        self.innermost().open_branches += 1;
        self.body(body);
        let scope = self.innermost();
        scope.open_branches -= 1;
        scope.trail.drain(before..).filter(|name| scope.bound.remove(name)).collect()
    }

    fn macro_body(&mut self, defined: &'t Macro) {
        defined.parameters.iter().for_each(|(name, _)| self.bind(name));
        defined.implicit.iter().for_each(|name| self.bind(name));
        self.all(defined.parameters.iter().filter_map(|(_, default)| default.as_ref()));
        self.body(&defined.body);
    }

    fn all(&mut self, expressions: impl IntoIterator<Item = &'t Expression>) {
        expressions.into_iter().for_each(|expression| self.expression(expression));
    }

    fn arguments(&mut self, arguments: &'t [Argument]) {
        self.all(arguments.iter().map(|argument| &argument.value));
    }

    fn expression(&mut self, expression: &'t Expression) {
        match &expression.node {
            Node::Constant(_) => {}
            Node::Variable(name) => self.read(name, expression.line, None),
            Node::Attribute(inner, _) | Node::Not(inner) | Node::Negate(inner) => self.expression(inner),
            Node::Item(parts) | Node::Arithmetic(_, parts) | Node::Concat(parts) => self.all(&**parts),
            Node::Slice(parts) => self.all(&**parts),
            Node::List(items) | Node::Tuple(items) => self.all(items),
            Node::Dict(entries) => self.all(entries.iter().flatten()),
            Node::And(sides) | Node::Or(sides) => {
                self.expression(&sides[0]);
                self.maybe(|walk| walk.expression(&sides[1]));
            }
            Node::Choose(parts) => {
                self.expression(&parts[0]);
                self.maybe(|walk| walk.all(&parts[1..]));
            }
            Node::Compare(first, links) => {
                self.expression(first);
                self.all(links.iter().map(|(_, side)| side));
            }
            Node::Apply(builtin, subject, arguments)
                if matches!(builtin.0, "default" | "d" | "defined" | "undefined") =>
            {
                // `user.name|default` still needs `user`.
                match subject.node {
                    Node::Variable(_) => self.maybe(|walk| walk.expression(subject)),
                    _ => self.expression(subject),
                }
                self.maybe(|walk| walk.arguments(arguments));
            }
            Node::Apply(_, subject, arguments) => {
                self.expression(subject);
                self.arguments(arguments);
            }
            Node::Call(callee, arguments) => {
                match &callee.node {
                    Node::Variable(name) => self.read(name, callee.line, Some(arguments)),
                    _ => self.expression(callee),
                }
                self.arguments(arguments);
            }
            Node::Capture(body) => self.scope(|walk| walk.body(body)),
            Node::Macro(defined) => self.maybe(|walk| walk.scope(|walk| walk.macro_body(defined))),
        }
    }
}
