//! What promptd costs when it has little to do: one command, and idle memory.

use std::time::Duration;

use serde_json::json;

use crate::etcd::Etcd;
use crate::prompts::{self, COUNT, name, text};
use crate::report::{Goal, Row, percentile};
use crate::servers::{Core, Daemon, mebibytes};
use crate::{Bench, Result};

const SETTLE: Duration = Duration::from_secs(1);

async fn loaded() -> Result<Daemon> {
    let daemon = Daemon::start(Core::Any, &[]).await?;
    prompts::publish(&daemon, |number| json!({"system": text(number)})).await.map(|()| daemon)
}

pub async fn cli(bench: &Bench) -> Result<Vec<Row>> {
    let daemon = loaded().await?;
    let mut times = Vec::new();
    for number in 0..bench.size(200, 10) {
        times.push(daemon.cli(&["show", &name(number)]).await?);
    }
    Ok(vec![Row::new("`promptd show`, p50", percentile(&mut times, 50), "ms").goal(Goal::Under(15.0))])
}

pub async fn memory() -> Result<Vec<Row>> {
    let mut daemon = loaded().await?;
    let mut etcd = Etcd::start().await?;
    let client = etcd.connect().await?;
    for number in 0..COUNT {
        client.put(&name(number), &text(number)).await?;
    }
    drop(client);
    daemon.server.restart().await?;
    etcd.server.restart().await?;
    tokio::time::sleep(SETTLE).await;
    let idle = Row::new(format!("Idle memory with workers, {COUNT} prompts"), daemon.server.mebibytes()?, "MiB");
    let idle = idle.beside("etcd", etcd.server.mebibytes()?).goal(Goal::Under(30.0));

    daemon.post("versions", &prompts::save("macro", json!({"system": prompts::worker_assistant()}))).await?;
    daemon.post("render", &prompts::render("macro")).await?;
    // The rest of a worker's memory is the binary, which it shares with the daemon.
    let workers = daemon.server.processes()?.into_iter().skip(1).map(|id| mebibytes(id, "status", "RssAnon:"));
    let workers = workers.collect::<Result<Vec<_>>>()?;
    let largest = workers.into_iter().reduce(f64::max).ok_or("no worker is running")?;
    Ok(vec![idle, Row::new("Private memory of an idle worker", largest, "MiB").goal(Goal::Under(8.0))])
}
