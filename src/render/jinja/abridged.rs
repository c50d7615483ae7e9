//! A template with the inside of its prose left out, because minijinja's lexer is slow on text.
//!
//! The tags, the lines that they are on, and the space at both ends of each text all stay. So it parses as the
//! whole template does, and a `-` trims the same.

use std::ops::Range;

use memchr::{memchr, memchr_iter};
use minijinja::machinery::{Span, Token};

use super::python::unicode::is_space;
use super::source::tokens;

pub struct Abridged<'s> {
    pub text: String,
    /// In order: the line feeds in `text` that stand for each piece that was left out.
    gaps: Vec<(Range<usize>, &'s str)>,
}

impl<'s> Abridged<'s> {
    pub fn new(source: &'s str) -> Self {
        let mut abridged = Self { text: String::new(), gaps: Vec::new() };
        let mut rest = source;
        while !rest.is_empty() {
            let (prose, from_brace) = rest.split_at(memchr(b'{', rest.as_bytes()).unwrap_or(rest.len()));
            abridged.add_prose(prose);
            let is_end = |(token, _): &(Token, Span)| matches!(token, Token::VariableEnd | Token::BlockEnd);
            let end = tokens(from_brace).map_while(Result::ok).find(is_end);
            let (tag, after) = from_brace.split_at(end.map_or(from_brace.len(), |(_, span)| span.end_offset as usize));
            abridged.text.push_str(tag);
            rest = after;
        }
        abridged
    }

    fn add_prose(&mut self, prose: &'s str) {
        let mut solid = prose.char_indices().filter(|(_, character)| !is_space(*character));
        let (Some((first, character)), Some((end, _))) = (solid.next(), solid.next_back()) else {
            return self.text.push_str(prose);
        };
        let (before, inside) = prose[..end].split_at(first + character.len_utf8());
        self.text.push_str(before);
        let start = self.text.len();
        self.text.extend(std::iter::repeat_n('\n', memchr_iter(b'\n', inside.as_bytes()).count()));
        self.gaps.push((start..self.text.len(), inside));
        self.text.push_str(&prose[end..]);
    }

    /// What a stretch of `text` was in the source.
    pub fn restore(&self, stretch: Range<usize>) -> String {
        let first = self.gaps.partition_point(|(gap, _)| gap.start <= stretch.start);
        let mut pieces = Vec::new();
        let mut done = stretch.start;
        for (gap, inside) in self.gaps[first..].iter().take_while(|(gap, _)| gap.end < stretch.end) {
            pieces.extend([&self.text[done..gap.start], inside]);
            done = gap.end;
        }
        pieces.push(&self.text[done..stretch.end]);
        pieces.concat()
    }
}
