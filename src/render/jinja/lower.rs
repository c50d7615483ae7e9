//! From minijinja's syntax tree to ours, refusing what we cannot run.

use std::sync::Arc;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, Stmt};
use minijinja::value::ValueKind;

use super::abridged::Abridged;
use super::builtins::{self, Builtin};
use super::fail::{overflow, syntax, unsupported};
use super::python::Value;
use super::python::operators::{Arithmetic, Comparison};
use super::respell::respell;
use super::source;
use super::tree::{Argument, Body, Expression, For, Macro, Node, Passing, Statement, Target};
use crate::model::{Error, Result};

const IMPLICIT: [&str; 3] = ["caller", "varargs", "kwargs"];

pub fn template(source: &str) -> Result<Body> {
    read(source).or_else(|error| read(&respell(source).ok_or(error)?))
}

fn read(source: &str) -> Result<Body> {
    let source = &Abridged::new(source);
    Lower { source, implicit: Vec::new(), loop_reads: 0, scoped: false, escaping: false }
        .body(&[source::parse(&source.text)?])
}

struct Lower<'s> {
    source: &'s Abridged<'s>,
    /// Those of `IMPLICIT` that were read since the innermost macro began.
    implicit: Vec<&'static str>,
    /// How often the name `loop` has been read so far.
    loop_reads: usize,
    /// Inside a loop or `with`, whose names a `block` would not see.
    scoped: bool,
    /// Inside `autoescape true`.
    escaping: bool,
}

impl Lower<'_> {
    fn text(&self, span: Span) -> &str {
        self.source.text.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default()
    }

    fn body(&mut self, statements: &[Stmt]) -> Result<Body> {
        match statements {
            [Stmt::Template(root)] => self.body(&root.children),
            _ => statements.iter().map(|statement| self.statement(statement)).collect(),
        }
    }

    fn scoped_body(&mut self, statements: &[Stmt]) -> Result<Body> {
        let outer = std::mem::replace(&mut self.scoped, true);
        let body = self.body(statements);
        self.scoped = outer;
        body
    }

    fn each(&mut self, each: &ast::ForLoop) -> Result<For> {
        let target = self.target(&each.target)?;
        let items = self.expression(&each.iter)?;
        let filter = each.filter_expr.as_ref().map(|filter| self.expression(filter)).transpose()?;
        let reads_before = self.loop_reads;
        let body = self.scoped_body(&each.body)?;
        let reads_loop = self.loop_reads > reads_before;
        let otherwise = self.scoped_body(&each.else_body)?;
        Ok(For { target, items, filter, recursive: each.recursive, reads_loop, body, otherwise })
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Statement> {
        let refuse = |what, span: Span, hint| Err(unsupported(what).hint(hint).on_line(span.start_line.into()));
        let reuse = "reuse another prompt with `{% include \"name@label\" %}`, or with the `extends` field";
        Ok(match statement {
            Stmt::Template(root) => Statement::With([].into(), self.body(&root.children)?),
            Stmt::EmitRaw(text) => {
                Statement::Text(self.source.restore(source::finish_trimming(&self.source.text, text.span())).into())
            }
            Stmt::EmitExpr(print) if self.escaping => {
                let subject = self.expression(&print.expr)?;
                Statement::Print(self.apply(builtins::filter("escape"), subject, &[], print.span())?)
            }
            Stmt::SetBlock(_) | Stmt::FilterBlock(_) | Stmt::Macro(_) | Stmt::CallBlock(_) if self.escaping => {
                return Err(changed_by_escaping());
            }
            Stmt::EmitExpr(print) => Statement::Print(self.expression(&print.expr)?),
            Stmt::Do(run) => Statement::Do(self.call(&run.call, None)?),
            Stmt::Set(set) => Statement::Set(self.target(&set.target)?, self.expression(&set.expr)?),
            Stmt::SetBlock(set) => {
                Statement::Set(self.target(&set.target)?, self.capture(set.filter.as_ref(), &set.body, set.span())?)
            }
            Stmt::FilterBlock(block) => {
                Statement::Print(self.capture(Some(&block.filter), &block.body, block.span())?)
            }
            Stmt::IfCond(first) => self.branches(first)?,
            Stmt::ForLoop(each) => Statement::For(self.each(each)?.into()),
            Stmt::WithBlock(with) => {
                let pairs = with.assignments.iter();
                let pairs = pairs.map(|(target, value)| Ok((self.target(target)?, self.expression(value)?)));
                Statement::With(pairs.collect::<Result<_>>()?, self.scoped_body(&with.body)?)
            }
            Stmt::Macro(defined) => Statement::Set(Target::Name(defined.name.into()), self.macro_value(defined)?),
            Stmt::CallBlock(block) => {
                let caller = self.macro_value(&block.macro_decl)?;
                Statement::Print(self.call(&block.call, Some(caller))?)
            }
            Stmt::Break(_) => Statement::Break,
            Stmt::Continue(_) => Statement::Continue,
            Stmt::Include(include) => {
                let Node::Constant(Value::Str(target)) = self.expression(&include.name)?.node else {
                    return refuse("an include whose target is not one quoted name", include.span(), reuse);
                };
                if self
                    .text(Span { start_offset: include.name.span().end_offset, ..include.span() })
                    .contains("without")
                {
                    return refuse(
                        "`without context`",
                        include.span(),
                        "an included prompt sees the render's variables",
                    );
                }
                Statement::Include { target: (*target).into(), line: include.span().start_line.into() }
            }
            Stmt::AutoEscape(block) => {
                let Node::Constant(Value::Bool(on)) = self.expression(&block.enabled)?.node else {
                    return refuse("a computed `autoescape`", block.span(), "write `true` or `false`");
                };
                let outer = std::mem::replace(&mut self.escaping, on);
                let body = self.scoped_body(&block.body).map_err(|e| e.on_line(block.span().start_line.into()))?;
                self.escaping = outer;
                Statement::With([].into(), body)
            }
            Stmt::Block(block) if self.scoped || block.required => {
                return refuse(
                    "a `block` that is required, or inside a loop or `with`",
                    block.span(),
                    "remove its tags",
                );
            }
            Stmt::Block(block) => Statement::With([].into(), self.body(&block.body)?),
            Stmt::Extends(tag) => return refuse("`extends`", tag.span(), reuse),
            Stmt::Import(tag) => return refuse("`import`", tag.span(), reuse),
            Stmt::FromImport(tag) => return refuse("`from … import`", tag.span(), reuse),
        })
    }

    fn branches<'a>(&mut self, mut branch: &'a ast::IfCond<'a>) -> Result<Statement> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.expression(&branch.expr)?, self.body(&branch.true_body)?));
            match branch.false_body.as_slice() {
                [Stmt::IfCond(next)] => branch = next,
                otherwise => return Ok(Statement::If(branches.into(), self.body(otherwise)?)),
            }
        }
    }

    fn target(&mut self, target: &Expr) -> Result<Target> {
        match target {
            Expr::Var(variable) => Ok(Target::Name(variable.id.into())),
            Expr::GetAttr(field) => Ok(Target::Field(self.boxed(&field.expr)?, field.name.into())),
            Expr::List(list) => {
                list.items.iter().map(|item| self.target(item)).collect::<Result<_>>().map(Target::Unpack)
            }
            _ => Err(syntax("only names can be assigned to").on_line(target.span().end_line.into())),
        }
    }

    /// The text of a block, passed through a chain of filters that has no subject of its own.
    fn capture(&mut self, filters: Option<&Expr>, body: &[Stmt], span: Span) -> Result<Expression> {
        let Some(Expr::Filter(filter)) = filters else {
            return Ok(Expression { node: Node::Capture(self.scoped_body(body)?), line: span.start_line.into() });
        };
        let subject = self.capture(filter.expr.as_ref(), body, span)?;
        self.apply(builtins::filter(filter.name), subject, &filter.args, filter.span())
    }

    fn macro_value(&mut self, defined: &ast::Spanned<ast::Macro>) -> Result<Expression> {
        let line = defined.span().start_line.into();
        let required = defined.args.len() - defined.defaults.len();
        let mut parameters = Vec::new();
        for (place, parameter) in defined.args.iter().enumerate() {
            let default = place.checked_sub(required).map(|place| self.expression(&defined.defaults[place]));
            parameters.push((self.expression(parameter)?.path().into(), default.transpose()?));
        }
        let outer = std::mem::take(&mut self.implicit);
        let body = self.scoped_body(&defined.body)?;
        let mut implicit = std::mem::replace(&mut self.implicit, outer);
        implicit.iter().for_each(|name| self.note_read(name));
        implicit.retain(|name| !parameters.iter().any(|(own, _): &(Arc<str>, _)| &**own == *name));
        let defined = Macro { name: defined.name.into(), parameters: parameters.into(), implicit, body };
        Ok(Expression { node: Node::Macro(Arc::new(defined)), line })
    }

    fn note_read(&mut self, name: &str) {
        self.loop_reads += usize::from(name == "loop");
        let new = IMPLICIT.into_iter().find(|known| *known == name && !self.implicit.contains(known));
        self.implicit.extend(new);
    }

    fn boxed(&mut self, expression: &Expr) -> Result<Box<Expression>> {
        self.expression(expression).map(Box::new)
    }

    fn both(&mut self, left: &Expr, right: &Expr) -> Result<Box<[Expression; 2]>> {
        Ok(Box::new([self.expression(left)?, self.expression(right)?]))
    }

    fn all(&mut self, items: &[Expr]) -> Result<Box<[Expression]>> {
        items.iter().map(|item| self.expression(item)).collect()
    }

    fn or(&mut self, expression: Option<&Expr>, absent: Value) -> Result<Expression> {
        expression.map_or(Ok(Expression { node: Node::Constant(absent), line: 1 }), |given| self.expression(given))
    }

    fn expression(&mut self, expression: &Expr) -> Result<Expression> {
        let span = expression.span();
        let node = match expression {
            _ if self.escaping && depends_on_escaping(expression) => return Err(changed_by_escaping()),
            Expr::Const(constant) => {
                Node::Constant(self.constant(constant).map_err(|e| e.on_line(span.end_line.into()))?)
            }
            Expr::Var(variable) if variable.id == "self" => {
                return Err(unsupported("`self`").hint("use a macro").on_line(span.end_line.into()));
            }
            Expr::Var(variable) => {
                self.note_read(variable.id);
                Node::Variable(variable.id.into())
            }
            Expr::GetAttr(get) => Node::Attribute(self.boxed(&get.expr)?, get.name.into()),
            Expr::GetItem(get) => Node::Item(self.both(&get.expr, &get.subscript_expr)?),
            Expr::Slice(slice) => {
                let subject = self.expression(&slice.expr)?;
                let [start, stop, step] =
                    [&slice.start, &slice.stop, &slice.step].map(|bound| self.or(bound.as_ref(), Value::None));
                Node::Slice(Box::new([subject, start?, stop?, step?]))
            }
            Expr::UnaryOp(unary) => match unary.op {
                ast::UnaryOpKind::Not => Node::Not(self.boxed(&unary.expr)?),
                ast::UnaryOpKind::Neg => Node::Negate(self.boxed(&unary.expr)?),
            },
            Expr::BinOp(binary) => binary_node(binary.op, self.both(&binary.left, &binary.right)?),
            Expr::Compare(chain) => {
                let first = self.boxed(&chain.expr)?;
                let links = chain.ops.iter().map(|link| Ok((comparison(link.op), self.expression(&link.expr)?)));
                Node::Compare(first, links.collect::<Result<_>>()?)
            }
            Expr::IfExpr(choice) => {
                let [condition, then] = *self.both(&choice.test_expr, &choice.true_expr)?;
                Node::Choose(Box::new([condition, then, self.or(choice.false_expr.as_ref(), Value::Blank)?]))
            }
            Expr::Filter(filter) => {
                let subject = self.or(filter.expr.as_ref(), Value::None)?;
                return self.apply(builtins::filter(filter.name), subject, &filter.args, span);
            }
            Expr::Test(test) => {
                let subject = self.expression(&test.expr)?;
                return self.apply(builtins::test(test.name), subject, &test.args, span);
            }
            Expr::Call(call) => return self.call(call, None),
            Expr::List(list) => Node::List(self.all(&list.items)?),
            Expr::Tuple(tuple) => Node::Tuple(self.all(&tuple.items)?),
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values).map(|(key, value)| Ok(*self.both(key, value)?));
                Node::Dict(entries.collect::<Result<_>>()?)
            }
        };
        // Some spans start at the token before the expression, so only their ends are reliable.
        Ok(Expression { node, line: span.end_line.into() })
    }

    fn constant(&self, constant: &ast::Spanned<ast::Const>) -> Result<Value> {
        let value = &constant.value;
        let written = self.text(constant.span());
        Ok(match value.kind() {
            ValueKind::String if written.contains('\\') => source::unescape(written)?.into(),
            ValueKind::String => value.as_str().unwrap_or_default().into(),
            ValueKind::Bool => value.is_true().into(),
            ValueKind::Number if value.is_integer() => Value::Int(value.clone().try_into().map_err(|_| overflow())?),
            ValueKind::Number => Value::Float(value.clone().try_into().map_err(|_| overflow())?),
            _ => Value::None,
        })
    }

    fn arguments(&mut self, arguments: &[CallArg]) -> Result<Vec<Argument>> {
        let lower = |argument: &CallArg| {
            let (passing, value) = match argument {
                CallArg::Pos(value) => (Passing::Positional, value),
                CallArg::Kwarg(name, value) => (Passing::Named((*name).into()), value),
                CallArg::PosSplat(value) => (Passing::Spread, value),
                CallArg::KwargSplat(value) => (Passing::SpreadNamed, value),
            };
            Ok(Argument { passing, value: self.expression(value)? })
        };
        arguments.iter().map(lower).collect()
    }

    fn call(&mut self, call: &ast::Spanned<ast::Call>, caller: Option<Expression>) -> Result<Expression> {
        let callee = self.boxed(&call.expr)?;
        let mut arguments = self.arguments(&call.args)?;
        arguments.extend(caller.map(|value| Argument { passing: Passing::Named("caller".into()), value }));
        Ok(Expression { line: callee.line, node: Node::Call(callee, arguments.into()) })
    }

    fn apply(
        &mut self,
        builtin: Result<&'static Builtin>,
        subject: Expression,
        arguments: &[CallArg],
        span: Span,
    ) -> Result<Expression> {
        let line = span.start_line.into();
        let arguments = self.arguments(arguments)?;
        let mut literals = arguments.iter().map(|argument| match (&argument.passing, &argument.value.node) {
            (Passing::Positional, Node::Constant(value)) => value.as_str(),
            _ => None,
        });
        let check = |builtin: &'static Builtin| match builtin.0 {
            "map" => literals.next().flatten().map_or(Ok(builtin), builtins::filter).and(Ok(builtin)),
            "select" | "reject" => literals.next().flatten().map_or(Ok(builtin), builtins::test).and(Ok(builtin)),
            "selectattr" | "rejectattr" => {
                literals.nth(1).flatten().map_or(Ok(builtin), builtins::test).and(Ok(builtin))
            }
            _ => Ok(builtin),
        };
        let builtin = builtin.and_then(check).map_err(|error| error.on_line(line))?;
        Ok(Expression { node: Node::Apply(builtin, Box::new(subject), arguments.into()), line })
    }
}

fn depends_on_escaping(expression: &Expr) -> bool {
    match expression {
        Expr::BinOp(binary) => matches!(binary.op, BinOpKind::Concat),
        Expr::Filter(filter) => matches!(filter.name, "join" | "replace" | "map" | "urlize" | "xmlattr"),
        Expr::Call(call) => matches!(&call.expr, Expr::Var(function) if function.id != "range"),
        _ => false,
    }
}

fn changed_by_escaping() -> Error {
    unsupported("joining, replacing or capturing text inside `autoescape true`").hint("escape each value with `|e`")
}

fn binary_node(operator: BinOpKind, sides: Box<[Expression; 2]>) -> Node {
    let comparison = match operator {
        BinOpKind::ScAnd => return Node::And(sides),
        BinOpKind::ScOr => return Node::Or(sides),
        BinOpKind::Concat => return Node::Concat(sides),
        BinOpKind::Add => return Node::Arithmetic(Arithmetic::Add, sides),
        BinOpKind::Sub => return Node::Arithmetic(Arithmetic::Subtract, sides),
        BinOpKind::Mul => return Node::Arithmetic(Arithmetic::Multiply, sides),
        BinOpKind::Div => return Node::Arithmetic(Arithmetic::Divide, sides),
        BinOpKind::FloorDiv => return Node::Arithmetic(Arithmetic::FloorDivide, sides),
        BinOpKind::Rem => return Node::Arithmetic(Arithmetic::Remainder, sides),
        BinOpKind::Pow => return Node::Arithmetic(Arithmetic::Power, sides),
        BinOpKind::Eq => Comparison::Equal,
        BinOpKind::Ne => Comparison::NotEqual,
        BinOpKind::Lt => Comparison::Less,
        BinOpKind::Lte => Comparison::LessOrEqual,
        BinOpKind::Gt => Comparison::Greater,
        BinOpKind::Gte => Comparison::GreaterOrEqual,
        BinOpKind::In => Comparison::In,
    };
    let [left, right] = *sides;
    Node::Compare(Box::new(left), [(comparison, right)].into())
}

fn comparison(operator: CompareOpKind) -> Comparison {
    match operator {
        CompareOpKind::Eq => Comparison::Equal,
        CompareOpKind::Ne => Comparison::NotEqual,
        CompareOpKind::Lt => Comparison::Less,
        CompareOpKind::Lte => Comparison::LessOrEqual,
        CompareOpKind::Gt => Comparison::Greater,
        CompareOpKind::Gte => Comparison::GreaterOrEqual,
        CompareOpKind::In => Comparison::In,
        CompareOpKind::NotIn => Comparison::NotIn,
    }
}
