//! One field of `%` or `str.format`: its width, alignment, sign, grouping and digits.

use super::format::{skip, take};
use super::{Value, access, print};
use crate::model::Result;
use crate::render::jinja::fail::{invalid, unsupported};
use crate::render::jinja::work;

#[derive(Default)]
pub struct Layout {
    pub fill: Option<char>,
    /// One of `<>^=`.
    pub align: Option<char>,
    /// One of `+- `.
    pub sign: Option<char>,
    pub alternate: bool,
    pub zeros: bool,
    pub width: usize,
    pub separator: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

pub fn one_of(rest: &mut &str, choices: &str) -> Option<char> {
    choices.chars().find(|&choice| skip(rest, choice))
}

/// A width or a precision.
pub fn size(rest: &mut &str) -> Result<Option<usize>> {
    match take(rest, |c| c.is_ascii_digit()) {
        "" => Ok(None),
        digits => checked(digits.parse().unwrap_or(u128::MAX)).map(Some),
    }
}

pub fn checked(size: u128) -> Result<usize> {
    let size = size.try_into().unwrap_or(usize::MAX);
    work::build(size).map(|()| size)
}

impl Layout {
    /// What follows the colon in `{name:>8.2f}`.
    pub fn parse(mut rest: &str) -> Result<Self> {
        let rest = &mut rest;
        let fill = rest.chars().next().filter(|_| rest.chars().nth(1).is_some_and(|align| "<>^=".contains(align)));
        let layout = Self {
            fill: fill.filter(|&fill| skip(rest, fill)),
            align: one_of(rest, "<>^="),
            sign: one_of(rest, "+- "),
            alternate: skip(rest, '#'),
            zeros: skip(rest, '0'),
            width: size(rest)?.unwrap_or(0),
            separator: one_of(rest, ",_"),
            precision: if skip(rest, '.') { Some(size(rest)?.map_or_else(unreadable, Ok)?) } else { None },
            kind: one_of(rest, "sdboxXcneEfFgG%"),
        };
        if rest.is_empty() { Ok(layout) } else { unreadable() }
    }

    pub fn apply(&self, value: &Value) -> Result<String> {
        let signless = self.sign.is_none() && !self.alternate && self.separator.is_none();
        match (value, value.as_int(), self.kind) {
            (_, _, Some('n')) if self.separator.is_some() => unreadable(),
            (Value::Str(text) | Value::Markup(text), _, None | Some('s')) if signless && self.align != Some('=') => {
                self.pad("", access::characters(text, 0, self.precision.unwrap_or(usize::MAX)), '<')
            }
            (_, Some(_), Some('c')) if signless && self.precision.is_none() => self.pad("", &character(value)?, '>'),
            (_, Some(number), None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X')) if self.precision.is_none() => {
                self.integer(number)
            }
            (Value::Float(number), _, None | Some('n')) => self.float(*number),
            (_, _, Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => {
                self.float(value.as_float().ok_or_else(|| value.is_not("a number"))?)
            }
            _ => invalid(format!("the format does not fit {}", value.defined()?.type_name())),
        }
    }

    /// The precision, which only `%` allows here, is the least number of digits.
    pub fn integer(&self, number: i128) -> Result<String> {
        let size = number.unsigned_abs();
        let (prefix, digits) = match self.kind {
            Some('b' | 'o' | 'x' | 'X') if self.separator == Some(',') => return unreadable(),
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        let group = if prefix.is_empty() { 3 } else { 4 };
        self.number(number < 0, if self.alternate { prefix } else { "" }, &digits, group, "")
    }

    fn float(&self, number: f64) -> Result<String> {
        let size = number.abs() * if self.kind == Some('%') { 100.0 } else { 1.0 };
        let places = self.precision.unwrap_or(6);
        if places > 10_000 {
            return Err(unsupported("a precision of over 10,000 digits"));
        }
        let scientific = |places: usize| {
            let text = format!("{size:.places$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            (mantissa.to_owned(), exponent.parse::<isize>().unwrap_or_default())
        };
        let (mut digits, exponent) = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !size.is_finite() => (print::float(size)?, None),
            Some('f' | '%') => (format!("{size:.places$}"), None),
            Some('e') => (scientific(places).0, Some(scientific(places).1)),
            None if self.precision.is_none() => {
                let text = print::float(size)?;
                text.split_once('e').map_or((text.clone(), None), |(digits, power)| (digits.into(), power.parse().ok()))
            }
            kind => {
                let places = places.max(1) - 1;
                let (mantissa, exponent) = scientific(places);
                // With no type, a plain number must have room for a digit after its point.
                let plain = (-4..places as isize + isize::from(kind.is_some())).contains(&exponent);
                let mut digits =
                    if plain { format!("{size:.*}", (places as isize - exponent) as usize) } else { mantissa };
                if !self.alternate && digits.contains('.') {
                    let trimmed = digits.trim_end_matches('0');
                    let bare = if plain && kind.is_none() { ".0" } else { "" };
                    digits = trimmed.strip_suffix('.').map_or(trimmed.into(), |whole| format!("{whole}{bare}"));
                }
                (digits, (!plain).then_some(exponent))
            }
        };
        if self.alternate && size.is_finite() && !digits.contains('.') {
            digits.push('.');
        }
        digits.extend(exponent.map(|exponent| format!("e{exponent:+03}")));
        match self.kind {
            Some('%') => digits.push('%'),
            Some('E' | 'F' | 'G') => digits.make_ascii_uppercase(),
            _ => {}
        }
        let mut rest = digits.as_str();
        let whole = take(&mut rest, |c| c.is_ascii_digit());
        self.number(number.is_sign_negative() && !number.is_nan(), "", whole, 3, rest)
    }

    fn number(&self, negative: bool, prefix: &str, whole: &str, group: usize, rest: &str) -> Result<String> {
        let sign = if negative { Some('-') } else { self.sign.filter(|&sign| sign != '-') };
        let lead: String = sign.into_iter().chain(prefix.chars()).collect();
        let align = self.align.unwrap_or(if self.zeros { '=' } else { '>' });
        // Zeros that pad a number are grouped like its digits.
        let padded = align == '=' && self.fill() == '0' && !whole.is_empty();
        let least = if padded { self.width.saturating_sub(lead.len() + rest.len()) } else { 0 };
        let mut backwards = Vec::new();
        let mut digits = whole.chars().rev().peekable();
        for count in 0.. {
            if digits.peek().is_none() && backwards.len() >= least {
                break;
            }
            backwards.extend(self.separator.filter(|_| count > 0 && count % group == 0));
            backwards.push(digits.next().unwrap_or('0'));
        }
        self.pad(&lead, &(backwards.iter().rev().collect::<String>() + rest), align)
    }

    fn fill(&self) -> char {
        self.fill.unwrap_or(if self.zeros { '0' } else { ' ' })
    }

    fn pad(&self, lead: &str, body: &str, default_align: char) -> Result<String> {
        let room = self.width.saturating_sub(lead.len() + body.chars().count());
        let (before, between) = match self.align.unwrap_or(default_align) {
            '<' => (0, 0),
            '^' => (room / 2, 0),
            '=' => (0, room),
            _ => (room, 0),
        };
        let fill = |count: usize| work::repeat(&self.fill().to_string(), count as i128);
        Ok([&fill(before)?, lead, &fill(between)?, body, &fill(room - before - between)?].concat())
    }
}

fn unreadable<T>() -> Result<T> {
    invalid("the format has a field that cannot be read")
}

pub fn character(value: &Value) -> Result<String> {
    match (value.as_str(), value.as_int().and_then(|code| char::from_u32(code.try_into().ok()?))) {
        (Some(text), _) if text.chars().count() == 1 => Ok(text.into()),
        (_, Some(character)) => Ok(character.into()),
        _ => Err(value.is_not("one character or its code")),
    }
}
