//! The runtime, and what happens to it in a `fork`.
//!
//! A child has none of our threads, and their locks may be held for good. So it never touches or drops what it
//! inherits: it starts its own runtime, and clients that begin from the inherited copies. The locks here are taken
//! only with the GIL held, as is a fork, so a child never finds one of them locked.

use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use promptd::consumer::{Client, Options};
use promptd::model::{Code, Error, Result};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use crate::results::raise;

/// How long a wait may keep Python from seeing a signal.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// How many forks lie between the first process and this one. Asking for the process id would cost a system call.
static FORKS: AtomicU64 = AtomicU64::new(0);
static PROCESS: Mutex<Option<&Process>> = Mutex::new(None);

/// A result, or a `Pending` that gives the next step.
pub type Step = PyResult<Py<PyAny>>;

pub struct Process {
    forks: u64,
    runtime: Runtime,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn count_forks() {
    extern "C" fn forked() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only adds to an atomic, and Python never unloads an extension.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
}

impl Process {
    fn current() -> Result<&'static Self> {
        let mut current = lock(&PROCESS);
        match *current {
            Some(process) if process.is_this_one() => return Ok(process),
            #[cfg(unix)]
            None => count_forks(),
            _ => {}
        }
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("promptd").enable_all().build();
        let runtime =
            runtime.map_err(|error| Error::new(Code::NoRuntime, format!("cannot start the client: {error}")))?;
        Ok(current.insert(Box::leak(Box::new(Self { forks: FORKS.load(Relaxed), runtime }))))
    }

    pub fn is_this_one(&self) -> bool {
        self.forks == FORKS.load(Relaxed)
    }

    /// Runs `job` on this thread as far as it goes without waiting, which for a held prompt is to its end.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        job: impl Future<Output = Result<T>> + Send + 'static,
        finish: impl FnOnce(Python, T) -> Step + Send + 'static,
    ) -> Step {
        let mut job = Box::pin(job);
        let entered = self.runtime.enter();
        let polled = job.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        drop(entered);
        if let Poll::Ready(result) = polled {
            return finish(py, result.map_err(raise)?);
        }
        let (sender, mut receiver) = channel();
        self.runtime.spawn(async move { drop(sender.send(job.await)) });
        let wait = move |py: Python| loop {
            let receiver = &mut receiver;
            match py.detach(move || receiver.recv_timeout(SIGNAL_CHECK)) {
                Ok(result) => return finish(py, result.map_err(raise)?),
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("the client's task panicked"));
                }
            }
        };
        Ok(Py::new(py, Pending(Mutex::new(Some(Box::new(wait)))))?.into_any())
    }
}

type Wait = Box<dyn FnOnce(Python) -> Step + Send>;

/// Work that is under way on the runtime.
#[pyclass(frozen, module = "promptd._native")]
pub struct Pending(Mutex<Option<Wait>>);

#[pymethods]
impl Pending {
    /// Blocks without the GIL.
    fn wait(&self, py: Python) -> Step {
        let wait = lock(&self.0).take();
        wait.ok_or_else(|| PyRuntimeError::new_err("it has been waited for"))?(py)
    }
}

/// A client that is made anew in each process that uses it.
pub struct Connection {
    options: Options,
    own: Mutex<Own>,
}

struct Own {
    client: ManuallyDrop<Client>,
    process: &'static Process,
    is_closed: bool,
}

impl Own {
    fn new(start: impl FnOnce() -> Result<Client>) -> Result<Self> {
        let process = Process::current()?;
        let _entered = process.runtime.enter();
        Ok(Self { client: ManuallyDrop::new(start()?), process, is_closed: false })
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        if self.process.is_this_one() {
            // SAFETY: this is the field's last use.
            unsafe { ManuallyDrop::drop(&mut self.client) }
        }
    }
}

impl Connection {
    pub fn new(options: Options) -> Result<Self> {
        Ok(Self { own: Own::new(|| Client::new(options.clone()))?.into(), options })
    }

    /// Nothing here may call into Python, even to raise, as that could hand the GIL to another thread.
    pub fn with<T>(&self, read: impl FnOnce(&Client, &'static Process) -> T) -> Result<T> {
        let mut own = lock(&self.own);
        if !own.process.is_this_one() {
            if own.is_closed {
                return Err(Error::new(Code::Closed, "the client is closed"));
            }
            *own = Own::new(|| own.client.successor(self.options.clone()))?;
        }
        Ok(read(&own.client, own.process))
    }

    /// The client to close, if this process has one.
    pub fn close(&self) -> Option<(Client, &'static Process)> {
        let mut own = lock(&self.own);
        own.is_closed = true;
        own.process.is_this_one().then(|| (Client::clone(&own.client), own.process))
    }
}
