//! How soon clients use a promotion, and what a read costs in Python.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use promptd::api::Nothing;
use promptd::api::consumers::Consumer;
use promptd::consumer::{Client, Options, request};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::etcd::{self, Etcd};
use crate::prompts::{self, ASSISTANT, name};
use crate::report::{Goal, Row, millis_since, percentile};
use crate::servers::{Core, Daemon, command, output, until};
use crate::{Bench, Result};

/// A daemon with two versions for the label to go between, and its revision.
async fn prepared() -> Result<(Daemon, u64)> {
    let daemon = Daemon::start(Core::Any, &[]).await?;
    daemon.post("versions", &prompts::save(&name(0), json!({"system": format!("Earlier. {ASSISTANT}")}))).await?;
    let saved = daemon.post("versions", &prompts::save(&name(0), json!({"system": ASSISTANT}))).await?;
    Ok((daemon, saved["revision"].as_u64().ok_or("the answer has no revision")?))
}

async fn promote(daemon: &Daemon, version: u32) -> Result<()> {
    let moves = json!([{"name": name(0), "label": "stable", "version": version}]);
    daemon.post("promotions", &json!({"moves": moves})).await.map(drop)
}

/// Renders as soon as the client is at `revision`, and gives the milliseconds from `start` to the end of that.
async fn used(client: Client, revision: u64, version: u32, start: Instant) -> Result<f64> {
    client.reached(revision).await;
    let served = client.render(request(&name(0), prompts::variables())?).await?;
    if served.rendered.version != Some(version) {
        return Err(format!("a client rendered {:?} in place of version {version}", served.rendered.version).into());
    }
    Ok(millis_since(start))
}

/// The milliseconds from sending a promotion until the last of `clients` has rendered it.
async fn flip(daemon: &Daemon, clients: &[Client], revision: &mut u64, round: usize) -> Result<f64> {
    *revision += 1;
    let version = round as u32 % 2 + 1;
    let start = Instant::now();
    let uses = clients.iter().map(|client| tokio::spawn(used(client.clone(), *revision, version, start)));
    let uses = try_join_all(uses.collect::<Vec<_>>());
    promote(daemon, version).await?;
    uses.await?.into_iter().try_fold(0.0, |last, delay| delay.map(|delay| delay.max(last)))
}

async fn connect(daemon: &Daemon, revision: u64, cache: Option<std::path::PathBuf>) -> Result<Client> {
    let url = daemon.url.clone();
    let token = daemon.token.clone();
    let client = Client::new(Options { url, token, cache, ..Options::from_env("bench") })?;
    used(client.clone(), revision, 2, Instant::now()).await.map(|_| client)
}

async fn all_reported(daemon: &Daemon, count: usize) -> Result<()> {
    let have_reported = async || {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let consumers: Vec<Consumer> = daemon.api.list("consumers", &Nothing {}, usize::MAX).await?;
        Ok(consumers.iter().flat_map(|consumer| &consumer.holds).filter(|held| !held.behind).count() == count)
    };
    until(Instant::now(), have_reported).await.map(drop)
}

/// Writes alternate between the two, so that both meet the same disk and load.
pub async fn promotion_to_use(bench: &Bench) -> Result<Vec<Row>> {
    let etcd = Etcd::start().await?;
    let (daemon, mut revision) = prepared().await?;
    let writer = etcd.connect().await?;
    let watcher = etcd.connect().await?;
    let (mut changes, _open) = watcher.watch("label").await?;
    let clients = [connect(&daemon, revision, Some(daemon.server.folder.path().join("cache"))).await?];
    all_reported(&daemon, 1).await?;
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for round in 0..bench.size(2000, 50) {
        ours.push(flip(&daemon, &clients, &mut revision, round).await?);
        let value = format!("{round:0128}");
        let start = Instant::now();
        let arrival = async { etcd::receive(&mut changes).await.map(|()| millis_since(start)) };
        theirs.push(tokio::try_join!(writer.put("label", &value), arrival)?.1);
    }
    clients[0].close().await;
    let goals = [(50, 2.0 * percentile(&mut theirs, 50)), (99, 3.0)];
    let rows = goals.map(|(percent, goal)| {
        let row = Row::new(format!("Promotion to use in a client, p{percent}"), percentile(&mut ours, percent), "ms");
        row.beside("etcd", percentile(&mut theirs, percent)).goal(Goal::Under(goal))
    });
    Ok(rows.into())
}

/// Each has its own connections and copy. They keep no file, since real ones do not share the daemon's disk.
pub async fn many_clients(bench: &Bench) -> Result<Vec<Row>> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let (daemon, mut revision) = prepared().await?;
    let count = bench.size(1000, 100);
    let mut clients = Vec::new();
    let mut delays = Vec::new();
    for _ in 0..count {
        clients.push(connect(&daemon, revision, None).await?);
    }
    for round in 0..bench.size(20, 2) {
        all_reported(&daemon, count).await?;
        delays.push(flip(&daemon, &clients, &mut revision, round).await?);
    }
    let rows = [("median", 50), ("slowest", 100)].map(|(which, percent)| {
        let case = format!("Promotion to use in all of {count} clients, {which} of {}", delays.len());
        Row::new(case, percentile(&mut delays, percent), "ms").goal(Goal::Under(100.0))
    });
    Ok(rows.into())
}

pub async fn python(bench: &Bench) -> Result<Vec<Row>> {
    let (daemon, _) = prepared().await?;
    let mut python = command(&std::env::var("PYTHON").unwrap_or("python3".into()), Core::Load)?;
    python.args(["-c", include_str!("render.py"), &name(0), ASSISTANT, &prompts::variables().to_string()]);
    python.arg(bench.size(20_000, 200).to_string());
    python.env("PROMPTD_URL", &daemon.url).env("PROMPTD_TOKEN", &daemon.token);
    python.envs(std::env::var_os("PYTHONPATH").map(|path| ("PYTHONPATH", path)));
    let (ours, theirs): (f64, f64) = serde_json::from_str(&output(python).await?)?;
    let row = Row::new("Get and render from Python, 5 KB", ours, "us");
    Ok(vec![row.beside("Jinja2", theirs).goal(Goal::Under(theirs / 2.0))])
}
