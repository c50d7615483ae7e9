//! `wordwrap`, which follows Python's `textwrap`.

use std::collections::VecDeque;

use crate::model::Result;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::python::{Args, Value, print, strings, unicode};

pub fn wordwrap(value: &Value, args: &Args) -> Result<Value> {
    let [width, long_words, newline, hyphens] =
        args.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let newline = newline.given().map_or(Ok("\n"), Value::text)?;
    let mut wrapped = Vec::new();
    for paragraph in unicode::lines(value.text()?, false) {
        let Ok(width @ 1..) = usize::try_from(width.int_or(79)?) else { return invalid("the width must be 1 or more") };
        let characters: Vec<char> = paragraph.chars().collect();
        // Only `True` itself makes Python end words at hyphens.
        let chunks = chunks(&characters, hyphens.value.is_none_or(|flag| matches!(flag, Value::Bool(true))));
        let lines = fill(chunks, width, long_words.flag_or(true)?, hyphens.flag_or(true)?);
        wrapped.push(strings::join(newline, &lines, print::str)?.into());
    }
    strings::join(newline, &wrapped, print::str).map(Value::from)
}

/// Runs of spaces, and the pieces of words between which a line may end.
fn chunks(text: &[char], at_hyphens: bool) -> VecDeque<&[char]> {
    let is = |at: usize, test: fn(char) -> bool| text.get(at).is_some_and(|&c| test(c));
    let space = |at| is(at, |c| matches!(c, ' ' | '\t'));
    let hyphen = |at| is(at, |c| c == '-');
    let letter = |at| is(at, |c| unicode::is_word(c) && !unicode::is_decimal(c));
    // Two or more hyphens between words.
    let dash = |at: usize| {
        let after_word = is(at.wrapping_sub(1), |c| unicode::is_word(c) || "!\"'&.,?".contains(c));
        let end = if after_word { (at..).find(|&end| !hyphen(end))? } else { at };
        (end >= at + 2 && is(end, unicode::is_word)).then_some(end)
    };
    let ends_part = |at: usize| {
        let before = |back| at.wrapping_sub(back);
        hyphen(at)
            && letter(before(1))
            && (letter(before(2)) || hyphen(before(2)) && letter(before(3)))
            && letter(at + 1)
            && (letter(at + 2) || hyphen(at + 2) && letter(at + 3))
    };
    let mut chunks = VecDeque::new();
    let mut start = 0;
    while start < text.len() {
        let split_word = at_hyphens && !space(start);
        let end = dash(start).filter(|_| split_word).or_else(|| {
            (start + 1..text.len()).find_map(|at| match split_word {
                true if ends_part(at) => Some(at + 1),
                true if dash(at).is_some() => Some(at),
                _ => (space(at) != space(start)).then_some(at),
            })
        });
        let end = end.unwrap_or(text.len());
        chunks.push_back(&text[start..end]);
        start = end;
    }
    chunks
}

fn fill(mut chunks: VecDeque<&[char]>, width: usize, break_words: bool, at_hyphens: bool) -> Vec<Value> {
    let blank = |chunk: &[char]| chunk.iter().all(|&c| unicode::is_space(c));
    let mut lines = Vec::new();
    while !chunks.is_empty() {
        if !lines.is_empty() {
            chunks.pop_front_if(|chunk| blank(chunk));
        }
        let mut line = Vec::new();
        let mut room = width;
        while let Some(chunk) = chunks.pop_front_if(|chunk| chunk.len() <= room) {
            room -= chunk.len();
            line.push(chunk);
        }
        match chunks.front_mut().filter(|chunk| chunk.len() > width) {
            Some(long) if break_words => {
                let hyphen = long[..room].iter().rposition(|&c| c == '-');
                let hyphen = hyphen.filter(|&at| at_hyphens && long[..at].iter().any(|&c| c != '-'));
                line.extend(long.split_off(..hyphen.map_or(room, |at| at + 1)));
            }
            Some(_) if line.is_empty() => line.extend(chunks.pop_front()),
            _ => {}
        }
        line.pop_if(|chunk| blank(chunk));
        if !line.is_empty() {
            lines.push(line.into_iter().flatten().collect::<String>().into());
        }
    }
    lines
}
