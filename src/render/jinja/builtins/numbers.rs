//! Filters on numbers.

use crate::model::Result;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::python::operators::Arithmetic;
use crate::render::jinja::python::{Args, Value, number};

pub fn abs(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    match (value, value.as_int()) {
        (Value::Float(number), _) => Ok(Value::Float(number.abs())),
        (_, Some(number @ 0..)) => Ok(Value::Int(number)),
        _ => number::negate(value),
    }
}

fn to_float(value: &Value) -> Result<Option<f64>> {
    value.defined()?.as_str().map_or(Ok(value.as_float()), number::parse_float)
}

pub fn float(value: &Value, args: &Args) -> Result<Value> {
    let [default] = args.bind(["default"])?;
    Ok(to_float(value)?.map_or_else(|| default.or(Value::Float(0.0)), Value::Float))
}

pub fn int(value: &Value, args: &Args) -> Result<Value> {
    let [default, base] = args.bind(["default", "base"])?;
    let exact = match value.as_str() {
        Some(text) => number::parse_int(text, base.or(Value::Int(10)).as_int().unwrap_or(-1))?,
        None => value.as_int(),
    };
    let whole = match exact {
        Some(_) => exact,
        None => to_float(value)?.filter(|number| number.is_finite()).map(number::truncate).transpose()?,
    };
    Ok(whole.map_or_else(|| default.or(Value::Int(0)), Value::Int))
}

pub fn round(value: &Value, args: &Args) -> Result<Value> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let direct: fn(f64) -> f64 = match method.text_or("common")? {
        "common" => return number::round(value, precision.int_or(0)?),
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        _ => return invalid("the method must be `common`, `ceil` or `floor`"),
    };
    value.as_float().ok_or_else(|| value.is_not("a number"))?;
    let scale = Arithmetic::Power.apply(&Value::Int(10), &precision.or(Value::Int(0)))?;
    let whole = match Arithmetic::Multiply.apply(value, &scale)? {
        Value::Float(scaled) => Value::Int(number::truncate(direct(scaled))?),
        whole => whole,
    };
    Arithmetic::Divide.apply(&whole, &scale)
}

pub fn filesizeformat(value: &Value, args: &Args) -> Result<Value> {
    let binary = args.bind(["binary"])?[0].flag()?;
    let bytes = to_float(value)?.ok_or_else(|| value.is_not("a number"))?;
    let (base, letters, suffix) = if binary { (1024_u128, "KMGTPEZY", "iB") } else { (1000, "kMGTPEZY", "B") };
    if bytes < base as f64 {
        return Ok(if bytes == 1.0 { "1 Byte".into() } else { format!("{} Bytes", number::truncate(bytes)?).into() });
    }
    let unit = |step: usize| base.pow(step as u32 + 2) as f64;
    let step = (0..8).find(|&step| bytes < unit(step)).unwrap_or(7);
    let amount = format!("{:.1}", base as f64 * bytes / unit(step)).to_lowercase();
    Ok(format!("{amount} {}{suffix}", &letters[step..=step]).into())
}
