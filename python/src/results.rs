//! What calls give and raise.

use promptd::consumer::Answer;
use promptd::model::{Error, ErrorKind};
use pyo3::exceptions::{PyAttributeError, PyException};
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, create_exception};
use serde_json::json;

use crate::convert::serialized;
use crate::process::Step;

create_exception!(promptd, PromptdError, PyException, "Has the daemon's `code`, and the HTTP `status` for it.");
create_exception!(promptd, NotFound, PromptdError, "There is no such prompt, label or version.");
create_exception!(promptd, Unavailable, PromptdError, "The daemon is out of reach, and the copy cannot answer.");

pub fn raise(error: Error) -> PyErr {
    let raised = match error.kind {
        ErrorKind::NotFound => NotFound::new_err(error.to_string()),
        ErrorKind::Unavailable => Unavailable::new_err(error.to_string()),
        _ => PromptdError::new_err(error.to_string()),
    };
    let described = Python::attach(|py| {
        raised.value(py).setattr("code", &*error.code).and(raised.value(py).setattr("status", error.kind.status()))
    });
    described.err().unwrap_or(raised)
}

/// Each field becomes a Python value only when it is read.
#[pyclass(frozen, module = "promptd")]
pub struct Rendered {
    fields: promptd::api::Rendered,
    #[pyo3(get)]
    revision: Option<u64>,
    #[pyo3(get)]
    stale: bool,
}

impl Rendered {
    #[expect(clippy::new_ret_no_self, reason = "it is only ever held by Python")]
    pub fn new(py: Python, fields: promptd::api::Rendered, revision: Option<u64>, stale: bool) -> Step {
        Self { fields, revision, stale }.into_py_any(py)
    }
}

#[pymethods]
impl Rendered {
    #[getter]
    fn system(&self) -> &str {
        &self.fields.system
    }

    fn __getattr__(&self, py: Python, name: &str) -> Step {
        let status = self.fields.model_status.as_ref();
        macro_rules! fields {
            ($($field:ident),*) => {
                match name {
                    $(stringify!($field) => serialized(py, &self.fields.$field),)*
                    "model_id" => serialized(py, &status.map(|it| &it.model_id)),
                    "model_driver" => serialized(py, &status.map(|it| &it.model_driver)),
                    "model_usable" => status.is_some_and(|it| it.model_usable).into_py_any(py),
                    _ => Err(PyAttributeError::new_err(format!("a render has no `{name}`"))),
                }
            };
        }
        fields!(
            name,
            version,
            label,
            receipt,
            messages,
            model,
            params,
            tools,
            unresolved,
            tool_names,
            settings,
            config,
            blocks,
            request,
            state,
            questions,
            budget,
            explanation
        )
    }

    /// As `POST /v1/render` answers.
    fn to_dict(&self, py: Python) -> Step {
        serialized(py, &self.fields)
    }

    // Without the text, which holds users' data.
    fn __repr__(&self) -> String {
        let name = self.fields.name.as_deref().unwrap_or("text");
        let version = self.fields.version;
        let version = version.map(|number| format!("@{number}")).unwrap_or_default();
        format!("<Rendered {name}{version}{}>", if self.stale { ", stale" } else { "" })
    }
}

/// The render, and the other fields of Python's `Answer`.
pub fn answer(py: Python, answer: Answer) -> Step {
    let Answer { rendered, source, revision, stale, model, max_tokens, temperature, warnings } = answer;
    let rest = json!({
        "source": source, "model": model, "max_tokens": max_tokens, "temperature": temperature, "warnings": warnings
    });
    (Rendered::new(py, rendered, revision, stale)?, serialized(py, &rest)?).into_py_any(py)
}
