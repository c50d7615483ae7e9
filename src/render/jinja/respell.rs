//! What Jinja2 reads and minijinja does not, written another way that means the same.
//!
//! Every line stays where it is. The allow-list's verdict on the original still holds: a tag gains at most one pair of
//! parentheses, and one sign for each operand.

use std::ops::Range;

use minijinja::machinery::Token;

use super::source::tokens;

/// A token, and where it is in the source.
type Placed<'s> = (Token<'s>, Range<usize>);
type Edits = Vec<(Range<usize>, &'static str)>;

/// `None` if the source has no such spelling.
pub fn respell(source: &str) -> Option<String> {
    let mut edits = Edits::new();
    let mut tag = Vec::new();
    for (token, span) in tokens(source).map_while(Result::ok) {
        let is_end = matches!(token, Token::VariableEnd | Token::BlockEnd);
        if !matches!(token, Token::TemplateData(_)) {
            tag.push((token, span.start_offset as usize..span.end_offset as usize));
        }
        if is_end {
            respell_tag(source, &tag, &mut edits);
            respell_signs(&tag, &mut edits);
            tag.clear();
        }
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut respelled = String::new();
    let mut done = 0;
    for (range, text) in &edits {
        respelled.extend([&source[done..range.start], text]);
        done = range.end;
    }
    (!edits.is_empty()).then(|| respelled + &source[done..])
}

fn respell_tag(source: &str, tag: &[Placed], edits: &mut Edits) {
    match tag {
        [(Token::VariableStart, _), inner @ .., _] => enclose_tuple(inner, edits),
        // `{% print a, b %}` is `{{ a }}{{ b }}`.
        [(Token::BlockStart, start), (Token::Ident("print"), word), inner @ .., (Token::BlockEnd, end)] => {
            let close = if source[end.clone()].starts_with('-') { " -}}" } else { " }}" };
            let word = (word.clone(), if inner.is_empty() { " ''" } else { " " });
            edits.extend([(start.start..start.start + 2, "{{"), word, (end.clone(), close)]);
            edits.extend(outermost(inner).filter(is_comma).map(|(_, (_, comma))| (comma.clone(), " }}{{ ")));
        }
        // `{% if ready: %}`
        [inner @ .., (Token::Colon, colon), (Token::BlockEnd, _)] => {
            edits.push((colon.clone(), " "));
            respell_block(inner, edits);
        }
        [inner @ .., _] => respell_block(inner, edits),
        [] => {}
    }
}

fn respell_block(tag: &[Placed], edits: &mut Edits) {
    match tag {
        [_, (Token::Ident("if" | "elif"), _), condition @ ..] => enclose_tuple(condition, edits),
        [_, (Token::Ident("for"), _), rest @ ..] => {
            let find = |tokens: &[Placed], words: &[&str]| {
                let is_word = |token: &Token| matches!(token, Token::Ident(word) if words.contains(word));
                outermost(tokens).find(|(_, (token, _))| is_word(token)).map(|(index, _)| index)
            };
            let items = find(rest, &["in"]).map_or(&[][..], |index| &rest[index + 1..]);
            enclose_tuple(&items[..find(items, &["if", "recursive"]).unwrap_or(items.len())], edits);
        }
        _ => {}
    }
}

/// `a, b` is `(a, b)`.
fn enclose_tuple(tokens: &[Placed], edits: &mut Edits) {
    if let [(_, first), .., (_, last)] = tokens
        && outermost(tokens).any(|it| is_comma(&it))
    {
        edits.extend([(first.start..first.start, " ("), (last.end..last.end, ") ")]);
    }
}

/// `+a` is `- -a`, also in what it refuses. Beside another sign it adds nothing.
fn respell_signs(tag: &[Placed], edits: &mut Edits) {
    use Token::*;
    for at in 1..tag.len().saturating_sub(1) {
        let follows_value = match &tag[..at] {
            [.., (Dot | Pipe, _), (Ident(_), _)] => true,
            [(BlockStart, _), (Ident(_), _)] => false,
            [.., (Ident(word), _)] => !matches!(*word, "and" | "or" | "not" | "in" | "if" | "else"),
            [.., (before, _)] => {
                matches!(before, Str(_) | String(_) | Int(_) | Int128(_) | Float(_))
                    || matches!(before, ParenClose | BracketClose | BraceClose)
            }
            [] => false,
        };
        if matches!(tag[at].0, Plus) && !follows_value {
            edits.push((tag[at].1.clone(), if matches!(tag[at + 1].0, Plus | Minus) { " " } else { " - - " }));
        }
    }
}

fn is_comma((_, (token, _)): &(usize, &Placed)) -> bool {
    matches!(token, Token::Comma)
}

/// The tokens that are in no brackets, with their indexes.
fn outermost<'t, 's>(tokens: &'t [Placed<'s>]) -> impl Iterator<Item = (usize, &'t Placed<'s>)> {
    let mut depth = 0_isize;
    tokens.iter().enumerate().filter(move |(_, (token, _))| {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}
