//! The worker's side: one thread that does the jobs on its pipe.
//!
//! It says nothing about a failure, since a message could hold a value. How it ends tells the daemon the cause.

use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, Write};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustix::process::{Signal, set_parent_process_death_signal};
use serde_json::Value;

use super::confine::Confinement;
use super::wire::{self, Answer, BUFFER_BYTES, Order, Reply};
use crate::model::Result;
use crate::render::jinja::ProjectLookup;
use crate::render::{Program, analyse};

/// The first argument of a worker. The second is its memory in MiB.
pub const ARGUMENT: &str = "--template-worker";

/// Whether this program's `main` calls `run_if_worker`. Any other program must not be started as a worker.
pub static IS_OFFERED: AtomicBool = AtomicBool::new(false);

/// If this process was started as a worker, serves until its pipe closes and exits. `main` calls it first.
pub fn run_if_worker() {
    IS_OFFERED.store(true, Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == ARGUMENT)
        && let Some(mebibytes) = arguments.next().and_then(|text| text.to_str()?.parse::<u32>().ok())
    {
        let _ = detach().and_then(|pipe| serve(pipe, u64::from(mebibytes) << 20));
        std::process::exit(1);
    }
}

/// Ties this process's life to the daemon's, and leaves it nothing open but the pipe on its standard input.
fn detach() -> io::Result<&'static UnixStream> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    rustix::thread::set_name(c"promptd-worker")?;
    std::panic::set_hook(Box::new(|_| std::process::exit(1)));
    let open = std::fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let others: Vec<i32> = open.filter(|descriptor| *descriptor != 0).collect();
    // SAFETY: no other thread exists yet, and nothing in this process owns any of these descriptors.
    unsafe {
        // Rust's handler would turn a full stack into an abort, which here means a failed allocation.
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        for descriptor in others {
            libc::close(descriptor);
        }
        Ok(Box::leak(Box::new(UnixStream::from_raw_fd(0))))
    }
}

struct Link {
    from_daemon: BufReader<&'static UnixStream>,
    to_daemon: BufWriter<&'static UnixStream>,
    /// Those that the present job has looked up.
    projects: HashMap<String, Result<Value>>,
}

impl Link {
    /// Sends what is buffered, and waits for the daemon's next message.
    fn next(&mut self) -> io::Result<Vec<u8>> {
        self.to_daemon.flush()?;
        wire::read_body(&mut self.from_daemon, usize::MAX)
    }

    fn project(&mut self, id: &str) -> io::Result<Result<Value>> {
        if !self.projects.contains_key(id) {
            self.to_daemon.write_all(&wire::frame(&Reply::Project(id.into())))?;
            let found = wire::parse(&self.next()?)?;
            self.projects.insert(id.into(), found);
        }
        Ok(self.projects[id].clone())
    }
}

fn serve(pipe: &'static UnixStream, memory_bytes: u64) -> io::Result<()> {
    let mut to_daemon = BufWriter::with_capacity(BUFFER_BYTES, pipe);
    to_daemon.write_all(&wire::frame(&Confinement::enter(memory_bytes)))?;
    let from_daemon = BufReader::with_capacity(BUFFER_BYTES, pipe);
    let link = Arc::new(Mutex::new(Link { from_daemon, to_daemon, projects: HashMap::new() }));
    let project: ProjectLookup = {
        let link = link.clone();
        Arc::new(move |id| link.lock().project(id).unwrap_or_else(|_| std::process::exit(1)))
    };
    let mut programs = Vec::<Result<Program>>::new();
    let mut done = 0;
    loop {
        let orders = link.lock().next()?;
        for order in wire::parse::<Vec<Order>>(&orders)? {
            let answer = match order {
                Order::Forget => {
                    programs.clear();
                    continue;
                }
                Order::Load(plan) => {
                    programs.push(Program::compile(wire::parse(&plan)?));
                    continue;
                }
                Order::Render(index, input) => match &programs[index] {
                    Ok(program) => {
                        program.render(&wire::parse(input)?, Some(&project)).map(|it| Answer::Rendered(it.into()))
                    }
                    Err(error) => Err(error.clone()),
                },
                Order::Analyse(content) => analyse(&wire::parse(content)?).map(Answer::Analysed),
            };
            let mut link = link.lock();
            link.projects.clear();
            link.to_daemon.write_all(&wire::frame(&Reply::Done(done, answer)))?;
            done += 1;
        }
    }
}
