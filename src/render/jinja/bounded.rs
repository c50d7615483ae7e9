//! The allow-list: which templates may be parsed and rendered outside a worker.
//!
//! It reads only tokens, in one pass and without recursion, because the parser itself can overflow the stack.
//! Why an admitted template is bounded:
//!
//! - Stack. Parsing, lowering, analysis and rendering recurse over open blocks (`BLOCKS`), `elif`s (`BRANCHES`),
//!   brackets (`NESTING`) and the operators of one tag (`TOKENS`). There are no macros or recursive loops. Walks over
//!   a value, and its drop, recurse as deep as the value: the 64 levels of JSON, plus one for each wrapper. Only
//!   `set` and `for` keep a value for a later tag, they may hold `KEPT_WRAPPERS` in all, and no turn of a loop sees
//!   the names of the turn before.
//! - Parsing and analysis take time and memory in proportion to the text. Nothing is evaluated before the render.
//! - Rendering. Each statement, node and turn of a loop pays into `work`, as does each listed filter, test, method
//!   and operator for all that it reads and builds. Names are short, so a lookup costs a constant. The budget
//!   therefore bounds time and memory, and the output has its own cap.
//! - Nothing else runs. A `(` must follow a listed filter, test or method, or open a group. After a keyword it could
//!   still call a variable of that name, but keywords cannot be assigned to here, and JSON cannot be called. Likewise
//!   a listed method's name could be a key of a dict, but only JSON supplies dicts that have keys.
//! - Nothing leaks. No listed method changes a value, and there are no namespaces, so no value can hold itself.

use minijinja::machinery::Token;

use super::{Unbounded, source};
use crate::model::json::line_at;

const TOKENS: usize = 128;
const NESTING: usize = 8;
const BLOCKS: usize = 16;
const BRANCHES: usize = 64;
const KEPT_WRAPPERS: usize = 64;
const NAME_BYTES: usize = 64;
/// A larger number, as a width or a count, hints at a job that is better done in a worker than refused here.
const NUMBER: u64 = 10_000_000;

const KEYWORDS: [&str; 8] = ["and", "or", "not", "in", "is", "if", "elif", "else"];

#[rustfmt::skip]
const FILTERS: [&str; 32] = [
    "abs", "capitalize", "count", "d", "default", "e", "escape", "first", "float", "indent", "int", "items", "join",
    "last", "length", "list", "lower", "map", "reject", "rejectattr", "replace", "reverse", "round", "select",
    "selectattr", "string", "title", "tojson", "trim", "truncate", "upper", "wordcount",
];

#[rustfmt::skip]
const METHODS: [&str; 17] = [
    "capitalize", "endswith", "get", "items", "join", "keys", "lower", "lstrip", "replace", "rsplit", "rstrip", "split",
    "splitlines", "startswith", "strip", "upper", "values",
];

/// Why a tag is not admitted.
type Verdict = Result<(), String>;

pub fn check(source: &str) -> Result<(), Unbounded> {
    let mut blocks = Blocks::default();
    let mut tag = Vec::new();
    let mut done = 0;
    // The lexer keeps nothing from one tag to the next, and is slow on text. So it starts afresh at each brace.
    while let Some(distance) = memchr::memchr(b'{', &source.as_bytes()[done..]) {
        let start = done + distance;
        let mut tag_start = 0;
        let refuse = |offset, construct| Unbounded { line: line_at(source.as_bytes(), start + offset), construct };
        done = source.len();
        // The parser stops at a token that the lexer refuses, so what comes before it is all that matters.
        for (token, span) in source::tokens(&source[start..]).map_while(Result::ok) {
            match token {
                Token::TemplateData(_) => {}
                Token::VariableEnd | Token::BlockEnd => {
                    done = start + span.end_offset as usize;
                    break;
                }
                _ if tag.len() == TOKENS => return Err(refuse(tag_start, format!("a tag of over {TOKENS} tokens"))),
                _ => {
                    if tag.is_empty() {
                        tag_start = span.start_offset as usize;
                    }
                    tag.push(token);
                }
            }
        }
        blocks.admit(&tag).map_err(|construct| refuse(tag_start, construct))?;
        tag.clear();
    }
    Ok(())
}

#[derive(Default)]
struct Blocks {
    /// For each open block, one plus its number of `elif`s.
    open: Vec<usize>,
    in_loop: bool,
    kept_wrappers: usize,
}

impl Blocks {
    fn admit(&mut self, tag: &[Token]) -> Verdict {
        let [Token::BlockStart, Token::Ident(statement), rest @ ..] = tag else { return expression(tag) };
        match *statement {
            "for" if self.in_loop => return Err("a loop inside a loop".into()),
            "for" | "if" => self.open.push(1),
            "elif" => self.open.last_mut().into_iter().for_each(|branches| *branches += 1),
            "endfor" | "endif" => drop(self.open.pop()),
            "else" | "include" | "break" | "continue" => {}
            "set" if rest.iter().any(|token| matches!(token, Token::Assign)) => {}
            "set" => return Err("a `set` block".into()),
            _ => return Err(quoted("the statement", statement)),
        }
        if self.open.len() > BLOCKS || self.open.iter().sum::<usize>() > BRANCHES {
            return Err(format!("over {BLOCKS} nested blocks, or {BRANCHES} branches"));
        }
        self.in_loop = *statement == "for" || self.in_loop && *statement != "endfor";
        if matches!(*statement, "for" | "set") {
            self.assignment(rest)?;
        }
        expression(rest)
    }

    fn assignment(&mut self, tokens: &[Token]) -> Verdict {
        let is_target = |token: &&Token| match token {
            Token::Ident(name) => !KEYWORDS.contains(name),
            other => matches!(other, Token::Comma),
        };
        let (targets, value) = tokens.split_at(tokens.iter().take_while(is_target).count());
        if !matches!((targets.last(), value.first()), (Some(Token::Ident(_)), Some(Token::Assign | Token::Ident("in"))))
            || matches!(value, [Token::Ident(_), ..] if value.iter().any(|t| matches!(t, Token::Ident("recursive"))))
        {
            return Err("a recursive loop, or an assignment to anything but plain names".into());
        }
        // A list, a tuple, a generator, a view or a bound method may hold the value before it. So may `loop`.
        let wraps = |token: &&Token| match token {
            Token::Ident(name) => *name == "loop",
            other => matches!(other, Token::BracketOpen | Token::ParenOpen | Token::Comma | Token::Pipe | Token::Dot),
        };
        self.kept_wrappers += value.iter().filter(wraps).count();
        if self.kept_wrappers > KEPT_WRAPPERS { Err("this many assignments".into()) } else { Ok(()) }
    }
}

fn expression(tokens: &[Token]) -> Verdict {
    use Token::*;
    let mut nesting = 0_usize;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            ParenOpen | BracketOpen if nesting == NESTING => return Err(format!("over {NESTING} nested brackets")),
            ParenOpen | BracketOpen => nesting += 1,
            ParenClose | BracketClose => nesting = nesting.saturating_sub(1),
            _ => {}
        }
        match (&tokens[..at], token, &tokens[at + 1..]) {
            (_, Ident(name), _) if name.len() > NAME_BYTES => return Err(format!("a name of over {NAME_BYTES} bytes")),
            ([.., Pipe], Ident("map"), [ParenOpen, Ident("attribute"), Assign, ..]) => {}
            ([.., Pipe], Ident("map"), _) => return Err("`map` with a filter".into()),
            ([.., Pipe], Ident(name), _) if !FILTERS.contains(name) => return Err(quoted("the filter", name)),
            ([.., Pipe] | [.., Ident("is")] | [.., Ident("is"), Ident("not")], Ident(_), _) => {}
            ([.., Dot], Ident(name), [ParenOpen, ..]) if !METHODS.contains(name) => {
                return Err(quoted("the method", name));
            }
            ([.., Dot], Ident(_), _) => {}
            (_, Ident(name), [ParenOpen, ..]) if !KEYWORDS.contains(name) => return Err(quoted("a call of", name)),
            ([.., ParenClose | BracketClose | Int(_) | Str(_) | String(_)], ParenOpen, _) => {
                return Err("a call of a computed value".into());
            }
            (_, BraceOpen, [BraceClose, ..]) => {}
            (_, BraceOpen, _) => return Err("a dict literal".into()),
            (_, Mul | Pow | Mod, _) => return Err(format!("the operator {token}")),
            (_, Int(NUMBER..) | Int128(_), _) => return Err("a large number".into()),
            _ => {}
        }
    }
    Ok(())
}

fn quoted(what: &str, name: &str) -> String {
    format!("{what} `{name:.NAME_BYTES$}`")
}
