//! Between Python's values and JSON's.

use promptd::api::Render;
use promptd::model::{Object, limits};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde_json::{Number, Value};

/// What a request's own braces take of the depth that the daemon allows.
const WRAPPERS: usize = 2;

/// Applies the daemon's limits on a request, which also stop a value that holds itself. Errors never show a value.
struct Reader {
    room: usize,
}

impl Reader {
    fn spend(&mut self, bytes: usize) -> PyResult<()> {
        let too_large = || PyValueError::new_err(format!("over the limit of {}", limits::Size(limits::REQUEST_BYTES)));
        self.room = self.room.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    fn text(&mut self, text: &Bound<PyString>) -> PyResult<String> {
        let text = text.to_str().map_err(|_| PyValueError::new_err("a string holds a lone surrogate"))?;
        self.spend(text.len()).map(|()| text.into())
    }

    fn value(&mut self, value: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
        self.spend(2)?;
        if let Ok(text) = value.cast::<PyString>() {
            return self.text(text).map(Value::String);
        }
        if value.is_none() {
            return Ok(Value::Null);
        }
        if let Ok(flag) = value.cast::<PyBool>() {
            return Ok(flag.is_true().into());
        }
        if value.is_instance_of::<PyInt>() {
            let number = value.extract::<i64>().map(Value::from).or_else(|_| value.extract::<u64>().map(Value::from));
            return number.map_err(|_| PyValueError::new_err("an integer has over 64 bits"));
        }
        if let Ok(number) = value.cast::<PyFloat>() {
            let number = Number::from_f64(number.value()).ok_or_else(|| PyValueError::new_err("a float is not finite"));
            return number.map(Value::Number);
        }
        if depth >= limits::JSON_DEPTH {
            return Err(PyValueError::new_err(format!("nested over the limit of {} levels", limits::JSON_DEPTH)));
        }
        if let Ok(fields) = value.cast::<PyDict>() {
            let field = |(name, value)| Ok((self.text(key(&name)?)?, self.value(&value, depth + 1)?));
            return fields.iter().map(field).collect::<PyResult<_>>().map(Value::Object);
        }
        if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            return value.try_iter()?.map(|item| self.value(&item?, depth + 1)).collect();
        }
        Err(PyTypeError::new_err(format!("`{}` is not a JSON type", value.get_type().name()?)))
    }
}

fn key<'a, 'py>(name: &'a Bound<'py, PyAny>) -> PyResult<&'a Bound<'py, PyString>> {
    name.cast().map_err(|_| PyTypeError::new_err("a key is not a string"))
}

/// Those whose name passes `is_read`.
pub fn variables_of(variables: Option<&Bound<PyDict>>, is_read: &dyn Fn(&str) -> bool) -> PyResult<Object> {
    let Some(variables) = variables else { return Ok(Object::new()) };
    let py = variables.py();
    let mut reader = Reader { room: limits::REQUEST_BYTES };
    let mut converted = Object::with_capacity(variables.len());
    for (name, value) in variables {
        let name = key(&name)?.to_str()?;
        if is_read(name) {
            let named =
                |error: PyErr| PyErr::from_type(error.get_type(py), format!("in `{name}`: {}", error.value(py)));
            converted.insert(name.into(), reader.value(&value, WRAPPERS).map_err(named)?);
        }
    }
    Ok(converted)
}

/// A request from keyword arguments, which are the fields of `POST /v1/render`.
pub fn from_options(options: &Bound<PyDict>) -> PyResult<Render> {
    if options.is_empty() {
        return Ok(Render::default());
    }
    let mut fields = variables_of(Some(options), &|_| true)?;
    fields.retain(|_, value| !value.is_null());
    deserialized(fields.into())
}

pub fn deserialized<T: serde::de::DeserializeOwned>(value: Value) -> PyResult<T> {
    serde_json::from_value(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn serialized(py: Python, value: &impl serde::Serialize) -> PyResult<Py<PyAny>> {
    to_python(py, &serde_json::to_value(value).expect("answers have only string keys"))
}

fn to_python(py: Python, value: &Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Null => Ok(py.None()),
        Value::Bool(flag) => flag.into_py_any(py),
        Value::Number(number) => match number.as_i128() {
            Some(integer) => integer.into_py_any(py),
            None => number.as_f64().into_py_any(py),
        },
        Value::String(text) => text.into_py_any(py),
        Value::Array(items) => items.iter().map(|it| to_python(py, it)).collect::<PyResult<Vec<_>>>()?.into_py_any(py),
        Value::Object(fields) => {
            let dict = PyDict::new(py);
            fields.iter().try_for_each(|(name, value)| dict.set_item(name, to_python(py, value)?))?;
            dict.into_py_any(py)
        }
    }
}
