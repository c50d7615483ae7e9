//! The daemon's side of one worker: starting it, talking to it, and ending it. Nothing that it sends is trusted.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use super::child;
use super::confine::{Confinement, Memory};
use super::queue::{Job, Work};
use super::wire::{self, Answer, BUFFER_BYTES, Order, REPLY_BYTES, Reply};
use crate::model::{Result, encode};
use crate::render::Plan;

const START_TIMEOUT: Duration = Duration::from_secs(10);
/// A worker that holds more plans than this, or more bytes of them, drops them all.
const PLANS: usize = 512;
const PLAN_BYTES: usize = 2 << 20;

pub struct Worker {
    process: Child,
    pipe: BufReader<UnixStream>,
    pub confinement: Confinement,
    /// The jobs that it has answered.
    pub done: u32,
    /// The plans that it holds, by its own index. A `Weak` keeps a plan's address from being used again.
    plans: Vec<Weak<Plan>>,
    plan_bytes: usize,
}

impl Worker {
    /// Blocks until the worker is confined. The kernel ends the worker when the calling thread ends.
    pub fn start(memory_mb: u32) -> io::Result<Self> {
        if !child::IS_OFFERED.load(Relaxed) {
            return Err(io::Error::other("this program's `main` does not call `run_if_worker`"));
        }
        let (mut ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        // This path is the running program, even after an upgrade has replaced its file.
        let process = Command::new("/proc/self/exe")
            .arg0("promptd")
            .args([child::ARGUMENT, &memory_mb.to_string()])
            .env_clear()
            .current_dir("/")
            // Ctrl-C is for the daemon, which still finishes the renders under way.
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        ours.set_read_timeout(Some(START_TIMEOUT))?;
        let confinement = wire::read(&mut ours, REPLY_BYTES)?;
        ours.set_nonblocking(true)?;
        let pipe = BufReader::with_capacity(BUFFER_BYTES, UnixStream::from_std(ours)?);
        Ok(Self { process, pipe, confinement, done: 0, plans: Vec::new(), plan_bytes: 0 })
    }

    fn index_of(&self, plan: &Arc<Plan>) -> Option<usize> {
        self.plans.iter().position(|held| held.as_ptr() == Arc::as_ptr(plan))
    }

    /// Has the jobs done, and adds each answer to `answers`. Unless this ends well, the worker must not be used again.
    pub async fn exchange(&mut self, jobs: &[Job], answers: &mut Vec<Result<Answer>>) -> io::Result<()> {
        let mut orders = Vec::with_capacity(jobs.len());
        for job in jobs {
            let order = match &job.work {
                Work::Analyse => Order::Analyse(&job.body),
                Work::Render(plan, _) => Order::Render(self.load(plan, &mut orders), &job.body),
            };
            orders.push(order);
        }
        self.pipe.write_all(&wire::frame(&orders)).await?;
        while let Some(job) = jobs.get(answers.len()) {
            match (self.reply().await?, &job.work) {
                (Reply::Project(id), Work::Render(_, project)) => {
                    self.pipe.write_all(&wire::frame(&project(&id))).await?
                }
                (Reply::Done(count, answer @ (Ok(Answer::Rendered(_)) | Err(_))), Work::Render(..))
                | (Reply::Done(count, answer @ (Ok(Answer::Analysed(_)) | Err(_))), Work::Analyse)
                    if count == self.done =>
                {
                    self.done += 1;
                    answers.push(answer);
                }
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
        Ok(())
    }

    /// The index of a plan in the worker, after any orders that put it there.
    fn load(&mut self, plan: &Arc<Plan>, orders: &mut Vec<Order>) -> usize {
        self.index_of(plan).unwrap_or_else(|| {
            let encoded = encode(plan);
            if self.plans.len() == PLANS || self.plan_bytes + encoded.len() > PLAN_BYTES {
                self.plans = Vec::new();
                self.plan_bytes = 0;
                orders.push(Order::Forget);
            }
            self.plan_bytes += encoded.len();
            self.plans.push(Arc::downgrade(plan));
            orders.push(Order::Load(encoded));
            self.plans.len() - 1
        })
    }

    async fn reply(&mut self) -> io::Result<Reply> {
        let mut header = [0; 4];
        self.pipe.read_exact(&mut header).await?;
        let mut body = vec![0; wire::length(header, REPLY_BYTES)?];
        self.pipe.read_exact(&mut body).await?;
        wire::parse(&body)
    }

    /// Ends when an idle worker dies, or speaks unasked.
    pub async fn disturbance(&mut self) {
        let _ = self.pipe.fill_buf().await;
    }

    pub fn own_bytes(&self) -> u64 {
        self.process.id().and_then(|id| Memory::of(id).ok()).map_or(0, |memory| memory.own)
    }

    /// Kills it and waits until it is gone. Gives the signal that ended it, which is its own if it was already dying.
    pub async fn end(&mut self) -> Option<i32> {
        let _ = self.process.start_kill();
        self.process.wait().await.ok()?.signal()
    }
}
