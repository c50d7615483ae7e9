//! The places in the pool. Each is a task that owns one worker at a time, and feeds it from the queue.
//!
//! Callers never touch a pipe, so one that goes away cannot leave an answer behind for the next. A worker whose
//! exchange did not end well is killed, and is gone before its successor starts.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::Settings;
use super::confine::Confinement;
use super::metrics::{End, Metrics};
use super::queue::{Job, Queue, SLICE, Work};
use super::wire::{Answer, REPLY_BYTES};
use super::worker::Worker;
use crate::api::WorkerStatus;
use crate::model::limits::Size;
use crate::model::{Actor, Code, Error, Result};

/// How much longer than the time limit a caller waits for its answer.
const GRACE: Duration = Duration::from_millis(700);
/// What a draft gets on top of that, for its check.
const CHECK_GRACE: Duration = Duration::from_millis(200);
/// How often a job that is past its slice is looked at.
const TICK: Duration = Duration::from_millis(10);
/// Waiting renders cross to a worker together, which saves most of their system calls and context switches. Only
/// small ones do, and only while that worker answers within a tick.
const BATCH_JOBS: usize = 16;
const BATCH_INPUT_BYTES: usize = 16 << 10;
/// An allocator keeps much of what a large render took. A worker that idles with more than this is replaced.
const IDLE_BYTES: u64 = 6 << 20;
const IDLE_AFTER: Duration = Duration::from_millis(200);

pub struct Pool {
    shared: Arc<Shared>,
    /// Dropping them kills the workers.
    _places: JoinSet<()>,
}

struct Shared {
    settings: Settings,
    queue: Mutex<Queue>,
    arrivals: Notify,
    metrics: Metrics,
    /// Of the newest worker.
    confinement: Mutex<Confinement>,
    /// To the thread that starts replacements. A worker dies with the thread that started it, and the runtime's
    /// threads come and go.
    starter: mpsc::Sender<oneshot::Sender<io::Result<Worker>>>,
}

impl Pool {
    /// Returns once the first workers are confined. They live no longer than the calling thread.
    pub fn start(settings: &Settings, metrics: Metrics) -> Result<Self> {
        let (starter, wanted) = mpsc::channel::<oneshot::Sender<_>>();
        let runtime = tokio::runtime::Handle::current();
        let memory_mb = settings.worker_memory_mb;
        let thread = std::thread::Builder::new().name("worker-starter".into()).spawn(move || {
            let _runtime = runtime.enter();
            wanted.iter().for_each(|reply| drop(reply.send(Worker::start(memory_mb))));
        });
        thread.map_err(|error| cannot_start(&error))?;

        let size = settings.workers as usize;
        let queue = Mutex::new(Queue::new(size));
        let arrivals = Notify::new();
        let confinement = Mutex::default();
        let shared = Arc::new(Shared { settings: settings.clone(), queue, arrivals, metrics, confinement, starter });
        let places = (0..size).map(|index| {
            let place = Place { pool: shared.clone(), index };
            let first = place.admit(Worker::start(memory_mb));
            place.run(first)
        });
        Ok(Self { _places: places.collect(), shared })
    }

    pub async fn submit(&self, owner: &Actor, work: Work, body: Vec<u8>) -> Result<Answer> {
        let Shared { settings, queue, arrivals, metrics, .. } = &*self.shared;
        let arrived = Instant::now();
        let (reply, answer) = oneshot::channel();
        queue.lock().push(owner, Job { work, body, reply, stopped_after: None });
        // The worker that was used last has the warm caches, and the others stand by for when it is replaced.
        arrivals.notify_last();
        let answer = timeout(settings.timeout() + GRACE, answer).await;
        metrics.seconds.observe(arrived.elapsed().as_secs_f64());
        answer.ok().and_then(Result::ok).unwrap_or_else(|| {
            metrics.refused.inc();
            Err(too_busy(settings.timeout() + GRACE))
        })
    }

    pub async fn in_time<T>(&self, jobs: impl Future<Output = Result<T>>) -> Result<T> {
        let patience = self.shared.settings.timeout() + GRACE + CHECK_GRACE;
        timeout(patience, jobs).await.unwrap_or_else(|_| {
            self.shared.metrics.refused.inc();
            Err(too_busy(patience))
        })
    }

    pub fn status(&self) -> WorkerStatus {
        let Shared { settings, metrics, confinement, .. } = &*self.shared;
        let Confinement { rlimits, landlock, seccomp } = *confinement.lock();
        let running = metrics.running.get() as usize;
        let busy = metrics.busy.get() as usize;
        let size = settings.workers as usize;
        WorkerStatus { size, running, busy, failed: metrics.failed(), rlimits, landlock, seccomp }
    }
}

fn too_busy(waited: Duration) -> Error {
    Error::busy(format!("the template workers were too busy to finish this within {} ms", waited.as_millis()))
}

fn cannot_start(error: &io::Error) -> Error {
    Error::new(Code::NoWorker, format!("cannot start a template worker: {error}"))
}

struct Place {
    pool: Arc<Shared>,
    index: usize,
}

impl Place {
    async fn run(self, mut started: Result<Worker>) {
        loop {
            match started {
                Ok(mut worker) => {
                    let end = self.serve(&mut worker).await;
                    worker.end().await;
                    self.pool.metrics.running.dec();
                    self.pool.metrics.replaced(end).inc();
                    if !matches!(end, End::Retired | End::Stopped) {
                        tracing::warn!(cause = end.name(), "a template worker failed and is replaced");
                    }
                    started = self.start().await;
                }
                Err(_) => started = self.start_on_demand().await,
            }
        }
    }

    async fn start(&self) -> Result<Worker> {
        let (reply, worker) = oneshot::channel();
        self.pool.starter.send(reply).expect("the starter lives as long as the pool");
        self.admit(worker.await.expect("the starter answers"))
    }

    /// After a failed start, each job brings another try. It fails with it, unless another worker can take it.
    async fn start_on_demand(&self) -> Result<Worker> {
        while !self.pool.queue.lock().has_waiting() {
            self.pool.arrivals.notified().await;
        }
        let started = self.start().await;
        match &started {
            Ok(_) => {}
            Err(_) if self.pool.metrics.running.get() > 0 => {
                self.pool.arrivals.notify_waiters();
                sleep(IDLE_AFTER).await;
            }
            Err(error) => {
                let mut queue = self.pool.queue.lock();
                let jobs = queue.take(self.index, 1, |_| false).into_iter().flat_map(|(_, jobs)| jobs);
                jobs.for_each(|job| drop(job.reply.send(Err(error.clone()))));
                queue.release(self.index);
            }
        }
        started
    }

    fn admit(&self, started: io::Result<Worker>) -> Result<Worker> {
        let worker = started.map_err(|error| cannot_start(&error)).inspect_err(|error| tracing::error!("{error}"))?;
        self.pool.metrics.running.inc();
        *self.pool.confinement.lock() = worker.confinement;
        Ok(worker)
    }

    /// Uses a worker until it has to go.
    async fn serve(&self, worker: &mut Worker) -> End {
        let mut was_quick = false;
        let mut was_used = false;
        loop {
            let left = (self.pool.settings.worker_max_renders - worker.done) as usize;
            if left == 0 {
                return End::Retired;
            }
            let may_share = |job: &Job| {
                let is_render = matches!(job.work, Work::Render(..));
                was_quick && is_render && job.stopped_after.is_none() && job.body.len() <= BATCH_INPUT_BYTES
            };
            let taken = self.pool.queue.lock().take(self.index, left.min(BATCH_JOBS), may_share);
            let Some((owner, jobs)) = taken else {
                tokio::select! {
                    biased;
                    () = worker.disturbance() => return End::Crash,
                    () = self.pool.arrivals.notified() => {}
                    () = sleep(IDLE_AFTER), if was_used => match worker.own_bytes() {
                        ..=IDLE_BYTES => was_used = false,
                        _ => return End::Retired,
                    },
                }
                continue;
            };
            let started = Instant::now();
            if let Err(end) = self.work(worker, &owner, jobs, started).await {
                return end;
            }
            was_quick = started.elapsed() < TICK;
            was_used = true;
        }
    }

    /// Answers each job, or puts it back in the queue.
    async fn work(&self, worker: &mut Worker, owner: &Actor, jobs: Vec<Job>, started: Instant) -> Result<(), End> {
        self.pool.metrics.busy.inc();
        let mut answers = Vec::with_capacity(jobs.len());
        let exchanged = tokio::select! {
            biased;
            exchanged = worker.exchange(&jobs, &mut answers) => Ok(exchanged),
            end = self.interruption(&jobs, started) => Err(end),
        };
        let outcome = match exchanged {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => Err(End::Oversized),
            Ok(Err(_)) => Err(match worker.end().await {
                Some(libc::SIGABRT) => End::Memory,
                Some(libc::SIGSEGV) => End::Stack,
                _ => End::Crash,
            }),
            Err(end) => Err(end),
        };
        self.pool.metrics.busy.dec();
        self.pool.queue.lock().release(self.index);

        // Nobody knows which job of a batch was at fault, so each is tried again alone.
        if let (Err(end), [_]) = (outcome, &jobs[..]) {
            answers.extend(self.failure(end).map(Err));
        }
        let mut answers = answers.into_iter();
        for job in jobs {
            match answers.next() {
                Some(answer) => drop(job.reply.send(answer)),
                None => {
                    self.pool.queue.lock().push(owner, Job { stopped_after: Some(started.elapsed()), ..job });
                    self.pool.arrivals.notify_last();
                }
            }
        }
        outcome
    }

    /// Ends when these jobs may run no longer.
    async fn interruption(&self, jobs: &[Job], started: Instant) -> End {
        let limit = self.pool.settings.timeout();
        sleep(SLICE.min(limit)).await;
        let [job] = jobs else { return End::Stopped };
        while started.elapsed() < limit {
            if job.reply.is_closed() || self.pool.queue.lock().make_way(self.index) {
                return End::Stopped;
            }
            sleep(TICK).await;
        }
        End::Timeout
    }

    /// What the caller is told, if its job is to blame.
    fn failure(&self, end: End) -> Option<Error> {
        let Settings { worker_timeout_ms, worker_memory_mb, .. } = self.pool.settings;
        let (code, what) = match end {
            End::Retired | End::Stopped => return None,
            End::Timeout => (Code::TimeLimit, format!("ran past the time limit of {worker_timeout_ms} ms")),
            End::Memory => (Code::MemoryLimit, format!("needs more than the memory limit of {worker_memory_mb} MiB")),
            End::Stack => (Code::TooDeep, "or a value that it builds is nested past the limit of the stack".into()),
            End::Oversized => (Code::OutputTooLarge, format!("gave a result over the limit of {}", Size(REPLY_BYTES))),
            End::Crash => (Code::WorkerFailed, "lost its worker, which crashed or was killed".into()),
        };
        Some(Error::new(code, format!("the template {what}")))
    }
}
