//! Reading a template's text as Jinja2 does.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use minijinja::machinery::{self, Span, Token, ast};
use minijinja::syntax::SyntaxConfig;

use super::fail::{syntax, unsupported};
use super::python::unicode::is_space;
use crate::model::json::line_at;
use crate::model::{Error, Result};

static SYNTAX: LazyLock<SyntaxConfig> =
    LazyLock::new(|| SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the default delimiters"));

/// The text that both the allow-list and the parser read.
pub fn normalise(source: &str) -> Cow<'_, str> {
    // Jinja2 turns every line end in a template into a line feed, in string literals too.
    let source: Cow<str> = match memchr::memchr(b'\r', source.as_bytes()) {
        Some(_) => source.replace("\r\n", "\n").replace('\r', "\n").into(),
        None => source.into(),
    };
    with_plain_spaces(&source).map_or(source, Cow::Owned)
}

/// Pasted text often has a no-break or ideographic space inside a tag. Jinja2 takes it for a space; minijinja does not.
fn with_plain_spaces(source: &str) -> Option<String> {
    // The first bytes of those spaces in UTF-8.
    memchr::memchr3_iter(0xc2, 0xe2, 0xe3, source.as_bytes()).find(|&at| source[at..].starts_with(is_space))?;
    let mut blanked = String::with_capacity(source.len());
    for c in source.chars() {
        if is_space(c) && !c.is_ascii() { blanked.push_str(&"   "[..c.len_utf8()]) } else { blanked.push(c) }
    }
    let mut mended = String::with_capacity(source.len());
    let mut in_tag = false;
    for (token, span) in tokens(&blanked).map_while(Result::ok) {
        let start = span.start_offset as usize;
        let end = span.end_offset as usize;
        mended += &(if in_tag { &blanked } else { source })[mended.len()..start];
        mended += &source[start..end];
        in_tag = !matches!(token, Token::TemplateData(_) | Token::VariableEnd | Token::BlockEnd);
    }
    let done = mended.len();
    Some(mended + &source[done..])
}

pub fn tokens(source: &str) -> impl Iterator<Item = Result<(Token<'_>, Span), minijinja::Error>> {
    machinery::tokenize(source, false, SYNTAX.clone())
}

pub fn parse(source: &str) -> Result<ast::Stmt<'_>> {
    machinery::parse(source, "", SYNTAX.clone()).map_err(|error| explain(source, &error))
}

fn explain(source: &str, error: &minijinja::Error) -> Error {
    let detail = error.detail().unwrap_or("a string holds a broken escape");
    let failure = syntax(format!("syntax error: {detail}"));
    let raw = "to keep `{{`, `{%` or `{#` as text, put it between `{% raw %}` and `{% endraw %}`";
    let failure = match detail {
        "unexpected end of comment" => {
            // The lexer reports the end of the text, but the mistake is where the comment starts.
            let closed = source.rfind("#}").unwrap_or(0);
            let start = closed + source[closed..].find("{#").unwrap_or(0);
            failure.hint(raw).on_line(line_at(source.as_bytes(), start))
        }
        "unexpected end of input, expected end of block" | "unexpected end of raw block" => {
            failure.hint("close each block with its end tag, such as `{% endif %}`, `{% endfor %}` or `{% endraw %}`")
        }
        _ if detail.starts_with("unknown statement e") => {
            failure.hint("check that each block is closed by its own end tag, and that `elif` is spelled so")
        }
        _ => failure.hint(raw),
    };
    failure.on_line(error.line().unwrap_or(1))
}

/// A stretch of text. A `-` in the tag beside it also trims the four control characters that Python counts as space.
pub fn finish_trimming(source: &str, span: Span) -> Range<usize> {
    let mut start = span.start_offset as usize;
    let mut end = span.end_offset as usize;
    let before = source[..start].trim_end();
    let after = source[end..].trim_start();
    if ["-%}", "-}}", "-#}"].iter().any(|mark| before.ends_with(mark)) && !before.ends_with("{#-#}") {
        start = end - source[start..end].trim_start_matches(is_space).len();
    }
    if ["{%-", "{{-", "{#-"].iter().any(|mark| after.starts_with(mark)) {
        end = start + source[start..end].trim_end_matches(is_space).len();
    }
    start..end
}

/// The value of adjacent string literals, with Python's escapes. minijinja reads some of them as JSON does.
pub fn unescape(literals: &str) -> Result<String> {
    let broken = || unsupported("this escape in a string").hint("write the character itself");
    let mut out = String::new();
    let mut quote = None;
    let mut rest = literals;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match quote {
            None => quote = Some(c).filter(|c| matches!(c, '\'' | '"')),
            Some(mark) if c == mark => quote = None,
            Some(_) if c == '\\' => rest = escape(rest, &mut out).ok_or_else(broken)?,
            Some(_) => out.push(c),
        }
    }
    Ok(out)
}

/// Reads what follows a backslash, and returns the rest.
fn escape<'a>(text: &'a str, out: &mut String) -> Option<&'a str> {
    let code = |digits: Option<&str>, radix| u32::from_str_radix(digits?, radix).ok();
    let (code, length) = match text.chars().next()? {
        '\n' => return Some(&text[1..]),
        c @ ('\\' | '\'' | '"') => (c as u32, 1),
        c @ ('a' | 'b' | 't' | 'n' | 'v' | 'f' | 'r') => (7 + "abtnvfr".find(c)? as u32, 1),
        '0'..='7' => {
            let length = text.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
            (code(text.get(..length), 8)?, length)
        }
        'x' => (code(text.get(1..3), 16)?, 3),
        'u' => (code(text.get(1..5), 16)?, 5),
        'U' => (code(text.get(1..9), 16)?, 9),
        c if c == 'N' || !c.is_ascii() => return None,
        _ => ('\\' as u32, 0),
    };
    out.push(char::from_u32(code)?);
    Some(&text[length..])
}
