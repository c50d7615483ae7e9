//! The native part of the Python client. `promptd/__init__.py` builds the public classes on it.
//!
//! No thread of ours ever enters Python. A call that has to wait gives a `Pending`, and Python waits on that.

mod convert;
mod process;
mod results;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use promptd::api::Render;
use promptd::consumer::{self, Models, Nats, Options, Turn};
use promptd::model::{Code, Error};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::Value;

use convert::{from_options, variables_of};
use process::{Connection, Process, Step};
use results::{Rendered, raise};

#[pyclass(frozen, module = "promptd._native")]
struct Core(Connection);

/// A turn, with the process that it belongs to.
#[pyclass(frozen, module = "promptd._native")]
struct Pin(Arc<Turn>, &'static Process);

#[pyclass(frozen, module = "promptd")]
struct Prompt(Arc<consumer::Prompt>);

#[derive(FromPyObject)]
struct NatsSettings {
    servers: String,
    prefix: String,
    user: Option<String>,
    password: Option<String>,
    token: Option<String>,
    creds: Option<PathBuf>,
    ca: Option<PathBuf>,
}

impl NatsSettings {
    fn checked(self) -> PyResult<Nats> {
        let mut connect = async_nats::ConnectOptions::new();
        if let Some(user) = self.user {
            connect = connect.user_and_password(user, self.password.unwrap_or_default());
        }
        if let Some(token) = self.token {
            connect = connect.token(token);
        }
        if let Some(path) = self.creds {
            connect = connect.credentials(&std::fs::read_to_string(path)?)?;
        }
        if let Some(path) = self.ca {
            connect = connect.add_root_certificates(path).require_tls(true);
        }
        Ok(Nats { servers: self.servers, prefix: self.prefix, connect })
    }
}

#[derive(FromPyObject)]
enum Cache {
    Wanted(bool),
    Folder(PathBuf),
}

fn seconds(timeout: f64) -> PyResult<Duration> {
    let duration = Duration::try_from_secs_f64(timeout).ok().filter(|it| !it.is_zero() && it.as_secs() < 86_400);
    duration.ok_or_else(|| PyValueError::new_err("a timeout is over 0 seconds and under a day"))
}

#[pymethods]
impl Core {
    #[new]
    fn new(
        name: &str,
        url: Option<String>,
        token: Option<String>,
        ca_file: Option<PathBuf>,
        cache: Cache,
        timeout: f64,
        nats: Option<NatsSettings>,
    ) -> PyResult<Self> {
        let defaults = Options::from_env(name);
        let options = Options {
            url: url.unwrap_or(defaults.url),
            token: token.unwrap_or(defaults.token),
            ca_file: ca_file.or(defaults.ca_file),
            cache: match cache {
                Cache::Wanted(is_wanted) => defaults.cache.filter(|_| is_wanted),
                Cache::Folder(folder) => Some(folder),
            },
            timeout: seconds(timeout)?,
            nats: nats.map(NatsSettings::checked).transpose()?,
            ..defaults
        };
        Connection::new(options).map(Self).map_err(raise)
    }

    fn turn(&self) -> PyResult<Pin> {
        self.0.with(|client, process| Pin(client.turn().into(), process)).map_err(raise)
    }

    fn render(
        &self,
        pin: Option<&Pin>,
        reference: &str,
        variables: Option<Bound<PyDict>>,
        options: &Bound<PyDict>,
    ) -> Step {
        let request = Render { reference: Some(reference.parse().map_err(raise)?), ..from_options(options)? };
        render(options.py(), self.turn_of(pin)?, request, variables)
    }

    fn ask(
        &self,
        pin: Option<&Pin>,
        prompt: &Prompt,
        variables: Option<Bound<PyDict>>,
        options: &Bound<PyDict>,
        models: (Option<String>, Option<String>),
    ) -> Step {
        let request = Render { variables: variables_of(variables.as_ref(), &|_| true)?, ..from_options(options)? };
        let Pin(turn, process) = self.turn_of(pin)?;
        let prompt = prompt.0.clone();
        let models = Models { requested: models.0, conversation: models.1 };
        process.run(options.py(), async move { turn.ask(&prompt, request, &models).await }, results::answer)
    }

    fn reached(&self, py: Python, revision: u64, timeout: f64) -> Step {
        let (client, process) = self.0.with(|client, process| (client.clone(), process)).map_err(raise)?;
        let timeout = seconds(timeout)?;
        let late =
            move |_| Error::new(Code::TimedOut, format!("the copy is not at revision {revision} after {timeout:?}"));
        let reached = async move { tokio::time::timeout(timeout, client.reached(revision)).await.map_err(late) };
        process.run(py, reached, |py, ()| Ok(py.None()))
    }

    fn status(&self, py: Python) -> Step {
        convert::serialized(py, &self.0.with(|client, _| client.status()).map_err(raise)?)
    }

    fn close(&self, py: Python) -> Step {
        let Some((client, process)) = self.0.close() else { return Ok(py.None()) };
        let closed = async move {
            client.close().await;
            Ok(())
        };
        process.run(py, closed, |py, ()| Ok(py.None()))
    }
}

impl Core {
    fn turn_of(&self, pin: Option<&Pin>) -> PyResult<Pin> {
        match pin {
            None => self.0.with(|client, process| Pin(client.once().into(), process)).map_err(raise),
            Some(Pin(turn, process)) if process.is_this_one() => Ok(Pin(turn.clone(), process)),
            Some(_) => Err(raise(Error::new(Code::Forked, "this turn began before a fork").hint("begin a new one"))),
        }
    }
}

/// Converts only the variables that the plan reads, so the plan comes first.
fn render(py: Python, Pin(turn, process): Pin, mut request: Render, variables: Option<Bound<PyDict>>) -> Step {
    let Some(converted) = turn.with_reads(&request, |is_read| variables_of(variables.as_ref(), is_read)) else {
        let variables = variables.map(Bound::unbind);
        let load = async move { turn.load(&request).await.map(|()| (turn, request)) };
        return process.run(py, load, move |py, (turn, request)| {
            render(py, Pin(turn, process), request, variables.map(|variables| variables.into_bound(py)))
        });
    };
    request.variables = converted?;
    process.run(py, async move { turn.render(request).await }, |py, served| {
        Rendered::new(py, served.rendered, Some(served.revision), served.stale)
    })
}

#[pymethods]
impl Pin {
    #[getter]
    fn revision(&self) -> Option<u64> {
        self.0.revision()
    }
}

#[pymethods]
impl Prompt {
    #[new]
    #[pyo3(signature = (
        r#ref, packaged, *, ref_env=None, override_env=None, model=None, drivers=Vec::new(), max_tokens=None,
        temperature=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
    fn new(
        r#ref: &str,
        packaged: &str,
        ref_env: Option<&str>,
        override_env: Option<&str>,
        model: Option<String>,
        drivers: Vec<String>,
        max_tokens: Option<u64>,
        temperature: Option<f64>,
    ) -> PyResult<Self> {
        let prompt = consumer::Prompt::new(r#ref, packaged).map_err(raise)?;
        let prompt = ref_env.into_iter().fold(prompt, consumer::Prompt::reference_from);
        let mut prompt = override_env.into_iter().fold(prompt, consumer::Prompt::override_from);
        prompt.drivers = convert::deserialized(Value::from(drivers))?;
        prompt.model = model;
        prompt.max_tokens = max_tokens;
        prompt.temperature = temperature;
        Ok(Self(prompt.into()))
    }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::process::Pending;
    #[pymodule_export]
    use super::results::{NotFound, PromptdError, Rendered, Unavailable};
    #[pymodule_export]
    use super::{Core, Pin, Prompt};
}
