//! Python's classes of characters and changes of case, where they differ from Rust's.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

pub fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

pub fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || !c.is_ascii() && c.general_category_group() == GeneralCategoryGroup::Letter
}

pub fn is_alphanumeric(c: char) -> bool {
    is_letter(c) || c.is_numeric()
}

/// `\w` in a regular expression.
pub fn is_word(c: char) -> bool {
    c == '_' || is_alphanumeric(c)
}

pub fn is_decimal(c: char) -> bool {
    c.is_ascii_digit() || !c.is_ascii() && c.general_category() == GeneralCategory::DecimalNumber
}

/// Unicode puts the digits of each script in a row from zero to nine.
pub fn ascii_digit(c: char) -> Option<char> {
    let place = ('\0'..=c).rev().take_while(|&c| is_decimal(c)).count().checked_sub(1)?;
    char::from_digit(place as u32 % 10, 10)
}

pub fn is_printable(c: char) -> bool {
    use GeneralCategoryGroup::{Other, Separator};
    if c.is_ascii() { !c.is_ascii_control() } else { !matches!(c.general_category_group(), Other | Separator) }
}

fn is_title(c: char) -> bool {
    c.is_uppercase() || !c.is_ascii() && c.general_category() == GeneralCategory::TitlecaseLetter
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || is_title(c)
}

/// There is a letter with case, and all such letters pass `test`.
pub fn is_all_in_case(text: &str, test: fn(char) -> bool) -> bool {
    text.chars().any(is_cased) && text.chars().filter(|&c| is_cased(c)).all(test)
}

pub fn is_titled(text: &str) -> bool {
    let previous = std::iter::once(' ').chain(text.chars());
    text.chars().any(is_cased)
        && text.chars().zip(previous).all(|(c, last)| !is_cased(c) || is_title(c) != is_cased(last))
}

/// Each character with its lower case, which for a sigma depends on its neighbours.
fn recase(text: &str, mut push: impl FnMut(&mut String, char, &str)) -> String {
    let lower = text.to_lowercase();
    let mut rest = lower.as_str();
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let (own, after) = rest.split_at(c.to_lowercase().map(char::len_utf8).sum());
        push(&mut out, c, own);
        rest = after;
    }
    out
}

fn push_title(out: &mut String, c: char) {
    match c {
        'Ǆ'..='ǌ' => out.push(['ǅ', 'ǈ', 'ǋ'][(c as usize - 'Ǆ' as usize) / 3]),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        // Georgian has capitals, but none at the start of a word.
        'ა'..='ჿ' => out.push(c),
        _ => {
            let mut upper = c.to_uppercase();
            out.extend(upper.next());
            out.extend(upper.flat_map(char::to_lowercase));
        }
    }
}

pub fn capitalize(text: &str) -> String {
    recase(text, |out, c, lower| if out.is_empty() { push_title(out, c) } else { out.push_str(lower) })
}

pub fn title(text: &str) -> String {
    let mut in_word = false;
    recase(
        text,
        |out, c, lower| {
            if std::mem::replace(&mut in_word, is_cased(c)) { out.push_str(lower) } else { push_title(out, c) }
        },
    )
}

pub fn swap_case(text: &str) -> String {
    recase(text, |out, c, lower| match c {
        _ if c.is_uppercase() => out.push_str(lower),
        _ if c.is_lowercase() => out.extend(c.to_uppercase()),
        _ => out.push(c),
    })
}

pub fn fold_case(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars().flat_map(char::to_lowercase) {
        match c {
            'ı' => out.push(c),
            // Cherokee folds to its capitals.
            'ᏸ'..='ᏽ' | 'ꭰ'..='ꮿ' => out.extend(c.to_uppercase()),
            _ => out.extend(c.to_uppercase().flat_map(char::to_lowercase)),
        }
    }
    out
}

/// Python's `splitlines`, with each line's end kept or not.
pub fn lines(mut text: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_end = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let at = text.find(is_end).unwrap_or(text.len());
        let end = if text[at..].starts_with("\r\n") { 2 } else { text[at..].chars().next().map_or(0, char::len_utf8) };
        let line = (!text.is_empty()).then(|| &text[..if keep_ends { at + end } else { at }]);
        text = &text[at + end..];
        line
    })
}
