//! A compiled template. It owns its text, and its filters and tests are resolved.

use std::sync::Arc;

use super::builtins::Builtin;
use super::python::Value;
use super::python::operators::{Arithmetic, Comparison};

pub type Name = Arc<str>;
pub type Body = Box<[Statement]>;

pub enum Statement {
    Text(Box<str>),
    Print(Expression),
    Do(Expression),
    Set(Target, Expression),
    /// The `if` and each `elif`, then the `else`.
    If(Box<[(Expression, Body)]>, Body),
    For(Arc<For>),
    With(Box<[(Target, Expression)]>, Body),
    Include {
        target: Box<str>,
        line: usize,
    },
    Break,
    Continue,
}

pub enum Target {
    Name(Name),
    /// `namespace.field`
    Field(Box<Expression>, Name),
    Unpack(Box<[Target]>),
}

pub struct For {
    pub target: Target,
    pub items: Expression,
    pub filter: Option<Expression>,
    pub recursive: bool,
    /// Whether the name `loop` stands anywhere in `body`.
    pub reads_loop: bool,
    pub body: Body,
    pub otherwise: Body,
}

pub struct Macro {
    pub name: Name,
    pub parameters: Box<[(Name, Option<Expression>)]>,
    /// Those of `caller`, `varargs` and `kwargs` that the body reads. A call may supply only these.
    pub implicit: Vec<&'static str>,
    pub body: Body,
}

pub struct Expression {
    pub node: Node,
    pub line: usize,
}

pub enum Node {
    Constant(Value),
    Variable(Name),
    Attribute(Box<Expression>, Name),
    Item(Box<[Expression; 2]>),
    /// The subject, start, stop and step.
    Slice(Box<[Expression; 4]>),
    Not(Box<Expression>),
    Negate(Box<Expression>),
    Arithmetic(Arithmetic, Box<[Expression; 2]>),
    Concat(Box<[Expression; 2]>),
    And(Box<[Expression; 2]>),
    Or(Box<[Expression; 2]>),
    Compare(Box<Expression>, Box<[(Comparison, Expression)]>),
    /// The condition and the two results.
    Choose(Box<[Expression; 3]>),
    /// A filter or a test.
    Apply(&'static Builtin, Box<Expression>, Box<[Argument]>),
    Call(Box<Expression>, Box<[Argument]>),
    List(Box<[Expression]>),
    Tuple(Box<[Expression]>),
    Dict(Box<[[Expression; 2]]>),
    /// The text that a `set` or `filter` block prints.
    Capture(Body),
    Macro(Arc<Macro>),
}

pub struct Argument {
    pub passing: Passing,
    pub value: Expression,
}

pub enum Passing {
    Positional,
    Named(Name),
    /// `*items`
    Spread,
    /// `**fields`
    SpreadNamed,
}

impl Expression {
    /// How the template spells this value, such as `user.roles[0]`. Made of the template's text alone.
    pub fn path(&self) -> String {
        match &self.node {
            Node::Variable(name) => name.to_string(),
            Node::Attribute(subject, name) => format!("{}.{name}", subject.path()),
            Node::Item(parts) => format!("{}[{}]", parts[0].path(), parts[1].path()),
            Node::Constant(Value::Int(number)) => number.to_string(),
            Node::Constant(Value::Str(text)) if text.len() <= 64 => format!("'{text}'"),
            Node::Negate(number) => format!("-{}", number.path()),
            Node::Call(callee, _) => format!("{}(…)", callee.path()),
            Node::Apply(builtin, subject, _) => format!("({}|{})", subject.path(), builtin.0),
            _ => "…".into(),
        }
    }
}
