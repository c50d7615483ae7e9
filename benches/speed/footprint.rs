//! What promptd costs when it has little to do: one command, and idle memory.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::etcd::Etcd;
use crate::prompts::{self, COUNT, name, text};
use crate::report::{Goal, Row, percentile};
use crate::servers::{Core, Daemon};
use crate::{Bench, Result};

const SETTLE: Duration = Duration::from_secs(1);

async fn loaded() -> Result<Daemon> {
    let daemon = Daemon::start(Core::Any, &[]).await?;
    prompts::publish(&daemon, |number| json!({"system": text(number)})).await.map(|()| daemon)
}

pub async fn cli(bench: &Bench) -> Result<Vec<Row>> {
    let (daemon, mut times) = (loaded().await?, Vec::new());
    for number in 0..bench.size(200, 10) {
        times.push(daemon.cli(&["show", &name(number)]).await?);
    }
    Ok(vec![Row::new("`promptd show`, p50", percentile(&mut times, 50), "ms").goal(Goal::Under(15.0))])
}

fn mebibytes(process: &Path, field: &str) -> Result<f64> {
    let status = fs::read_to_string(process.join("status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(value.ok_or("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}

pub async fn memory() -> Result<Vec<Row>> {
    let (mut daemon, mut etcd) = (loaded().await?, Etcd::start().await?);
    let client = etcd.connect().await?;
    for number in 0..COUNT {
        client.put(&name(number), &text(number)).await?;
    }
    drop(client);
    daemon.server.restart().await?;
    etcd.server.restart().await?;
    tokio::time::sleep(SETTLE).await;
    let idle = Row::new(format!("Idle memory, {COUNT} prompts"), mebibytes(&daemon.server.process(), "VmRSS:")?, "MiB");
    let idle = idle.beside("etcd", mebibytes(&etcd.server.process(), "VmRSS:")?);

    daemon.post("versions", &prompts::save("macro", json!({"system": prompts::worker_assistant()}))).await?;
    daemon.post("render", &prompts::render("macro")).await?;
    let mut workers = Vec::new();
    for thread in fs::read_dir(daemon.server.process().join("task"))? {
        for child in fs::read_to_string(thread?.path().join("children"))?.split_whitespace() {
            // The rest of its memory is the binary, which it shares with the daemon.
            workers.push(mebibytes(&Path::new("/proc").join(child), "RssAnon:")?);
        }
    }
    let largest = workers.into_iter().reduce(f64::max).ok_or("no worker is running")?;
    Ok(vec![idle, Row::new("Private memory of an idle worker", largest, "MiB").goal(Goal::Under(8.0))])
}
