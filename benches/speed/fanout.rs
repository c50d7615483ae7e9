//! From the start of a write to its arrival on a second connection, beside etcd's watch.

use std::time::Instant;

use futures_util::StreamExt;
use promptd::api::{Cursor, Nothing, Notice, Status};
use serde_json::json;

use crate::etcd::{self, Etcd};
use crate::prompts::{self, name};
use crate::report::{Goal, Row, millis_since, percentile};
use crate::servers::{Core, Daemon, nats, until};
use crate::{Bench, Result};

async fn delays(
    bench: &Bench,
    write: impl AsyncFn(usize) -> Result<()>,
    mut arrival: impl AsyncFnMut() -> Result<()>,
) -> Result<Vec<f64>> {
    let mut delays = Vec::new();
    for number in 0..bench.size(2000, 50) {
        let start = Instant::now();
        delays.push(tokio::try_join!(write(number), async { arrival().await.map(|()| millis_since(start)) })?.1);
    }
    Ok(delays)
}

/// A daemon with two versions for the label to go between, and its status once nothing is left to publish.
async fn prepared(args: &[&str]) -> Result<(Daemon, Status)> {
    let daemon = Daemon::start(Core::Any, args).await?;
    for version in 0..2 {
        daemon.post("versions", &prompts::save(&name(0), json!({"system": prompts::text(version)}))).await?;
    }
    let status = async || daemon.api.get::<Status>("status", &Nothing {}).await;
    until(Instant::now(), async || Ok(status().await?.nats.is_none_or(|it| it.stream.is_some() && it.lag == 0)))
        .await?;
    let status = status().await?;
    Ok((daemon, status))
}

async fn promote(daemon: &Daemon, number: usize) -> Result<()> {
    let moves = json!([{"name": name(0), "label": "stable", "version": number % 2 + 1}]);
    daemon.post("promotions", &json!({"moves": moves})).await.map(drop)
}

/// An event of an earlier write would make the delay look shorter than it is.
fn expect_next(last: &mut u64, revision: u64) -> Result<()> {
    *last += 1;
    if revision == *last { Ok(()) } else { Err(format!("revision {revision} arrived in place of {last}").into()) }
}

async fn over_sse(bench: &Bench) -> Result<Vec<f64>> {
    let (daemon, Status { mut revision, .. }) = prepared(&[]).await?;
    let subscriber = daemon.connect()?;
    let mut commits = subscriber.watch(&Cursor { history: None, revision }).await?;
    let arrival = async || expect_next(&mut revision, commits.next().await.ok_or("the feed ended")??.revision);
    delays(bench, async |number| promote(&daemon, number).await, arrival).await
}

async fn over_nats(bench: &Bench) -> Result<Vec<f64>> {
    let (_nats, url) = nats().await?;
    let (daemon, Status { mut revision, .. }) = prepared(&["--nats", &url]).await?;
    let subscriber = async_nats::connect(&url).await?;
    let mut events = subscriber.subscribe("promptd.events.>").await?;
    // The server answers in order, so after this it has the subscription.
    subscriber.request("$JS.API.INFO", "".into()).await?;
    let arrival = async || {
        let notice: Notice = serde_json::from_slice(&events.next().await.ok_or("the subscription ended")?.payload)?;
        expect_next(&mut revision, notice.revision)
    };
    delays(bench, async |number| promote(&daemon, number).await, arrival).await
}

async fn over_etcd(bench: &Bench) -> Result<Vec<f64>> {
    let etcd = Etcd::start().await?;
    let writer = etcd.connect().await?;
    let watcher = etcd.connect().await?;
    let (mut changes, _open) = watcher.watch("label").await?;
    let put = async |number| writer.put("label", &format!("{number:0128}")).await;
    delays(bench, put, async || etcd::receive(&mut changes).await).await
}

pub async fn promotions(bench: &Bench) -> Result<Vec<Row>> {
    let mut theirs = over_etcd(bench).await?;
    let mut rows = Vec::new();
    for (outlet, mut ours) in [("SSE", over_sse(bench).await?), ("NATS", over_nats(bench).await?)] {
        for (percent, goal) in [(50, None), (99, Some(Goal::Under(10.0)))] {
            let row = Row::new(
                format!("Promotion to subscriber, {outlet}, p{percent}"),
                percentile(&mut ours, percent),
                "ms",
            );
            rows.push(row.beside("etcd", percentile(&mut theirs, percent)).goal(goal));
        }
    }
    Ok(rows)
}
