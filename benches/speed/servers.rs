//! The processes under test. Each has its own folder and loopback ports, and ends when it is dropped.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use promptd::client::http_client;
use promptd::consumer::transport::Remote;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, set_parent_process_death_signal};
use serde_json::Value;
use tempfile::TempDir;

use crate::Result;
use crate::report::millis_since;

const WAIT_LIMIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(2);
const BINARY: &str = env!("CARGO_BIN_EXE_promptd");

/// Beside the checkout, because the system's temporary folder is often in memory, where a sync is free.
pub fn folder() -> Result<TempDir> {
    let parent = concat!(env!("CARGO_MANIFEST_DIR"), "/target");
    fs::create_dir_all(parent)?;
    Ok(tempfile::Builder::new().prefix("speed-").tempdir_in(parent)?)
}

pub fn free_address() -> Result<String> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}

#[derive(Clone, Copy)]
pub enum Core {
    Any,
    Server,
    Load,
}

impl Core {
    fn number(self) -> Result<usize> {
        let allowed = rustix::thread::sched_getaffinity(None)?;
        let mut cores = (0..rustix::thread::CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core));
        Ok(cores.nth(matches!(self, Core::Load).into()).ok_or("the benchmark needs two cores")?)
    }
}

/// A command that none of the caller's settings reach. All that it starts stays on `core` too.
pub fn command(program: &str, core: Core) -> Result<Command> {
    let mut command = Command::new(program);
    if !matches!(core, Core::Any) {
        command = Command::new("taskset");
        command.args(["-c", &core.number()?.to_string(), program]);
    }
    command.env_clear().env("PATH", std::env::var("PATH")?).stdin(Stdio::null()).process_group(0);
    // SAFETY: one system call, with no allocation. It stops the child even if the benchmark is killed outright.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
    Ok(command)
}

/// The standard output of a command that must succeed.
pub async fn output(command: Command) -> Result<String> {
    let done = tokio::process::Command::from(command).kill_on_drop(true).output().await?;
    if !done.status.success() {
        return Err(format!("a command failed ({}): {}", done.status, String::from_utf8_lossy(&done.stderr)).into());
    }
    Ok(String::from_utf8(done.stdout)?)
}

/// Polls until `check` holds, and gives the milliseconds since `start`.
pub async fn until(start: Instant, mut check: impl AsyncFnMut() -> Result<bool>) -> Result<f64> {
    while !check().await? {
        if start.elapsed() > WAIT_LIMIT {
            return Err(format!("still waiting after {WAIT_LIMIT:?}").into());
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(millis_since(start))
}

pub struct Server {
    command: Command,
    child: Option<Child>,
    /// Answers with a success once the server is ready.
    probe: String,
    pub folder: TempDir,
}

impl Server {
    pub async fn start(mut command: Command, folder: TempDir, probe: String) -> Result<Self> {
        let log = File::create(folder.path().join("log"))?;
        command.current_dir(&folder).stdout(log.try_clone()?).stderr(log);
        let mut server = Self { command, child: None, probe, folder };
        server.restart().await.map(|_| server)
    }

    /// Stops it cleanly if it runs. Gives the milliseconds from its launch to its first answer.
    pub async fn restart(&mut self) -> Result<f64> {
        self.restart_after(Signal::TERM).await
    }

    pub async fn restart_after(&mut self, signal: Signal) -> Result<f64> {
        if let Some(child) = &mut self.child {
            kill_process(Pid::from_child(child), signal)?;
            until(Instant::now(), async || Ok(child.try_wait()?.is_some())).await?;
            self.child = None;
        }
        let client = plain_client(&self.probe)?;
        let start = Instant::now();
        let spawned = self.command.spawn().map_err(|error| format!("{:?}: {error}", self.command.get_program()));
        let child = self.child.insert(spawned?);
        until(start, async || match child.try_wait()? {
            Some(status) => Err(format!("{status}: {}", fs::read_to_string(self.folder.path().join("log"))?).into()),
            None => Ok(client.get(&self.probe).send().await.is_ok_and(|answer| answer.status().is_success())),
        })
        .await
    }

    /// The ids of its process, first, and of all that it has started.
    pub fn processes(&self) -> Result<Vec<u32>> {
        let mut found = vec![self.child.as_ref().ok_or("it is not running")?.id()];
        let mut done = 0;
        while let Some(parent) = found.get(done) {
            for thread in fs::read_dir(format!("/proc/{parent}/task"))? {
                let children = fs::read_to_string(thread?.path().join("children")).unwrap_or_default();
                found.extend(children.split_whitespace().filter_map(|id| id.parse::<u32>().ok()));
            }
            done += 1;
        }
        Ok(found)
    }

    /// The proportional set size of all its processes, which counts a page that they share once.
    pub fn mebibytes(&self) -> Result<f64> {
        self.processes()?.into_iter().map(|id| mebibytes(id, "smaps_rollup", "Pss:")).sum()
    }

    /// Moves all its processes to the servers' core.
    pub async fn pin(&self) -> Result<()> {
        for id in self.processes()? {
            let mut taskset = command("taskset", Core::Any)?;
            taskset.args(["-apc", &Core::Server.number()?.to_string(), &id.to_string()]);
            output(taskset).await?;
        }
        Ok(())
    }
}

/// A size from one of a process's files below `/proc`.
pub fn mebibytes(process: u32, file: &str, field: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{process}/{file}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(value.ok_or("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}

pub fn plain_client(url: &str) -> Result<reqwest::Client> {
    Ok(http_client(&url.parse()?).build()?)
}

impl Drop for Server {
    fn drop(&mut self) {
        // The id of a child that has been waited for may be someone else's by now.
        if let Some(child) = &mut self.child
            && matches!(child.try_wait(), Ok(None))
        {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
            let _ = child.wait();
        }
    }
}

/// `promptd serve` with default settings.
pub struct Daemon {
    pub server: Server,
    pub url: String,
    pub token: String,
    pub api: Remote,
}

fn binary() -> Result<String> {
    Ok(fs::canonicalize(std::env::var("PROMPTD_TEST_BINARY").unwrap_or(BINARY.into()))?.to_string_lossy().into())
}

pub fn promptd(core: Core) -> Result<Command> {
    command(&binary()?, core)
}

impl Daemon {
    pub async fn start(core: Core, args: &[&str]) -> Result<Self> {
        Self::start_in(folder()?, core, args).await
    }

    /// On the data folder `data` in `folder`.
    pub async fn start_in(folder: TempDir, core: Core, args: &[&str]) -> Result<Self> {
        let address = free_address()?;
        let mut command = promptd(core)?;
        command.args(["serve", "--data", "data", "--listen", &address]).args(args);
        let url = format!("http://{address}");
        let server = Server::start(command, folder, format!("{url}/readyz")).await?;
        let token = fs::read_to_string(server.folder.path().join("data/admin.token"))?.trim().to_owned();
        Ok(Self { api: Remote::new(&url, &token)?, server, url, token })
    }

    /// A client with a connection of its own.
    pub fn connect(&self) -> Result<Remote> {
        Ok(Remote::new(&self.url, &self.token)?)
    }

    pub async fn post(&self, route: &str, body: &Value) -> Result<Value> {
        Ok(self.api.post(route, body).await?)
    }

    /// Runs the command line against this daemon, and gives the milliseconds that it took.
    pub async fn cli(&self, args: &[&str]) -> Result<f64> {
        // Not `promptd`, whose hook takes a fork, which costs more than the command once this process has grown.
        let mut command = Command::new(binary()?);
        command.args(args).env_clear().env("PROMPTD_URL", &self.url).env("PROMPTD_TOKEN", &self.token);
        let start = Instant::now();
        output(command).await.map(|_| millis_since(start))
    }
}

/// One nginx worker that answers every request from memory with `bytes` bytes, and its address.
pub async fn nginx(bytes: usize) -> Result<(Server, String)> {
    // One parameter holds under 4 KB, so a longer answer repeats a variable.
    const PIECE: usize = 2000;
    let folder = folder()?;
    let address = free_address()?;
    let piece = "x".repeat(PIECE);
    let body = "x".repeat(bytes % PIECE) + &"$piece".repeat(bytes / PIECE);
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path temp;")).concat();
    let settings = format!(
        "daemon off; worker_processes 1; pid nginx.pid; error_log stderr; events {{}}
        http {{
            access_log off; keepalive_requests 100000000; default_type application/json; {paths}
            server {{ listen {address}; location / {{ set $piece '{piece}'; return 200 '{body}'; }} }}
        }}"
    );
    fs::write(folder.path().join("nginx.conf"), settings)?;
    let mut command = command("nginx", Core::Server)?;
    let url = format!("http://{address}");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
    Ok((Server::start(command, folder, url.clone()).await?, url))
}

/// nats-server with JetStream, and its address.
pub async fn nats() -> Result<(Server, String)> {
    let address = free_address()?;
    let monitor = free_address()?;
    let [port, monitor_port] = [&address, &monitor].map(|it| it.rsplit(':').next().unwrap_or_default());
    let mut command = command("nats-server", Core::Any)?;
    command.args(["-js", "-sd", ".", "-a", "127.0.0.1", "-p", port, "-m", monitor_port]);
    Ok((Server::start(command, folder()?, format!("http://{monitor}/healthz")).await?, format!("nats://{address}")))
}
