//! Arithmetic, rounding, and numbers from text.

use super::operators::Arithmetic;
use super::{Value, unicode};
use crate::model::Result;
use crate::render::jinja::fail::{invalid, overflow, unsupported};
use crate::render::jinja::work;

pub fn integers(operator: Arithmetic, left: i128, right: i128) -> Result<Value> {
    use Arithmetic::*;
    // Python rounds a quotient down, and Rust towards zero.
    let rounded_up = || left.checked_rem(right).is_some_and(|rest| rest != 0 && (rest < 0) != (right < 0));
    let result = match operator {
        Divide | FloorDivide | Remainder if right == 0 => return invalid("division by zero"),
        Add => left.checked_add(right),
        Subtract => left.checked_sub(right),
        Multiply => left.checked_mul(right),
        Divide => return divide(left, right).map(Value::Float),
        FloorDivide => left.checked_div(right).map(|quotient| quotient - i128::from(rounded_up())),
        Remainder => left.checked_rem(right).map(|rest| if rounded_up() { rest + right } else { rest }),
        Power if right < 0 => return floats(Power, left as f64, right as f64).map(Value::Float),
        Power => u32::try_from(right).ok().and_then(|exponent| left.checked_pow(exponent)),
    };
    result.map(Value::Int).ok_or_else(overflow)
}

/// Rounds once, where converting both sides to floats would round three times.
fn divide(left: i128, right: i128) -> Result<f64> {
    let dividend = left.unsigned_abs();
    let divisor = right.unsigned_abs();
    if divisor >> 72 != 0 {
        return Err(unsupported("dividing by an integer of more than 72 bits"));
    }
    let shift = dividend.leading_zeros().min(127);
    let scaled = dividend << shift;
    let size = ((scaled / divisor) | u128::from(!scaled.is_multiple_of(divisor))) as f64 / (1_u128 << shift) as f64;
    Ok(if (left < 0) == (right < 0) { size } else { -size })
}

pub fn floats(operator: Arithmetic, left: f64, right: f64) -> Result<f64> {
    use Arithmetic::*;
    let rest = || left % right;
    let rounded_up = || rest() != 0.0 && (rest() < 0.0) != (right < 0.0);
    Ok(match operator {
        Divide | FloorDivide | Remainder if right == 0.0 => return invalid("division by zero"),
        Add => left + right,
        Subtract => left - right,
        Multiply => left * right,
        Divide => left / right,
        Remainder if rest() == 0.0 => 0_f64.copysign(right),
        Remainder if rounded_up() => rest() + right,
        Remainder => rest(),
        FloorDivide => match (left - rest()) / right - f64::from(rounded_up()) {
            0.0 => 0_f64.copysign(left / right),
            quotient => quotient.floor() + f64::from(quotient - quotient.floor() > 0.5),
        },
        Power => match left.powf(right) {
            power if power.is_finite() || !left.is_finite() || !right.is_finite() => power,
            power if power.is_nan() => return Err(unsupported("a complex number")),
            _ => return invalid("the power is too large for a float"),
        },
    })
}

pub fn negate(value: &Value) -> Result<Value> {
    match (value, value.as_int()) {
        (Value::Float(number), _) => Ok(Value::Float(-number)),
        (_, Some(number)) => number.checked_neg().map(Value::Int).ok_or_else(overflow),
        _ => Err(value.is_not("a number")),
    }
}

/// Python's `int(number)`.
pub fn truncate(number: f64) -> Result<i128> {
    match number {
        _ if !number.is_finite() => invalid("infinity and NaN are not integers"),
        _ if number.abs() >= i128::MAX as f64 => Err(overflow()),
        _ => Ok(number as i128),
    }
}

/// Python's `round`: to the even side of an exact half.
pub fn round(value: &Value, digits: i128) -> Result<Value> {
    let to_tens = |whole: i128, has_fraction: bool| {
        let Some(unit) = u32::try_from(digits.unsigned_abs()).ok().and_then(|zeros| 10_i128.checked_pow(zeros)) else {
            return Ok(0);
        };
        let units = whole.div_euclid(unit);
        let rest = whole.rem_euclid(unit);
        let up = rest > unit / 2 || rest == unit / 2 && (has_fraction || units % 2 != 0);
        (units + i128::from(up)).checked_mul(unit).ok_or_else(overflow)
    };
    match *value {
        // No float has a digit beyond the 1,074th place.
        Value::Float(number) if !number.is_finite() || digits > 1074 => Ok(value.clone()),
        Value::Float(number) if digits >= 0 => {
            work::charge(1024 + 256 * digits as usize + 64 * number.abs().log10() as usize)?;
            Ok(Value::Float(format!("{number:.*}", digits as usize).parse().unwrap_or(number)))
        }
        Value::Float(number) => {
            Ok(Value::Float((to_tens(truncate(number.abs())?, number.fract() != 0.0)? as f64).copysign(number)))
        }
        _ => {
            let whole = value.as_int().ok_or_else(|| value.is_not("a number"))?;
            Ok(Value::Int(if digits >= 0 { whole } else { to_tens(whole, false)? }))
        }
    }
}

/// The text without outer spaces, in ASCII and lower case. Python reads the digits of every script.
fn plain(text: &str) -> Result<String> {
    work::charge(text.len() * if text.is_ascii() { 8 } else { 64 })?;
    Ok(text.trim().chars().map(|c| unicode::ascii_digit(c).unwrap_or(c).to_ascii_lowercase()).collect())
}

/// An underscore may stand only between two digits.
fn without_underscores(text: &str, is_digit: fn(&u8) -> bool) -> Option<String> {
    let bytes = text.as_bytes();
    let between = |at: usize| at > 0 && is_digit(&bytes[at - 1]) && bytes.get(at + 1).is_some_and(is_digit);
    memchr::memchr_iter(b'_', bytes).all(between).then(|| text.replace('_', ""))
}

pub fn parse_float(text: &str) -> Result<Option<f64>> {
    Ok(without_underscores(&plain(text)?, u8::is_ascii_digit).and_then(|text| text.parse().ok()))
}

pub fn parse_int(text: &str, base: i128) -> Result<Option<i128>> {
    let text = plain(text)?;
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == radix)?;
        Some((digits.strip_prefix('_').unwrap_or(digits), radix))
    });
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    let digits = without_underscores(digits, u8::is_ascii_alphanumeric).unwrap_or_default();
    if digits.is_empty() || !(2..=36).contains(&radix) || !digits.chars().all(|c| c.is_digit(radix as u32)) {
        return Ok(None);
    }
    let size = i128::from_str_radix(&digits, radix as u32).map_err(|_| overflow())?;
    Ok(Some(if text.starts_with('-') { -size } else { size }))
}
