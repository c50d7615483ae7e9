//! Durable writes of 4 KB, each of new text, beside etcd. Nothing is pinned.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use promptd::consumer::transport::Remote;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::etcd::{self, Etcd};
use crate::prompts::{name, text};
use crate::report::{Goal, Row, percentile};
use crate::servers::{Core, Daemon};
use crate::{Bench, Result};

/// Writes a second, with each client waiting for one answer before its next write. `written` numbers them.
pub async fn rate<C>(
    bench: &Bench,
    clients: &[C],
    written: &AtomicUsize,
    write: impl AsyncFn(&C, usize) -> Result<()>,
) -> Result<f64> {
    let start = Instant::now();
    let before = written.load(Ordering::Relaxed);
    let length = Duration::from_millis(bench.size(3000, 500) as u64);
    try_join_all(clients.iter().map(async |client| {
        while start.elapsed() < length {
            write(client, written.fetch_add(1, Ordering::Relaxed)).await?;
        }
        Result::Ok(())
    }))
    .await?;
    Ok((written.load(Ordering::Relaxed) - before) as f64 / start.elapsed().as_secs_f64())
}

pub async fn save(client: &Remote, number: usize) -> Result<()> {
    client.post::<IgnoredAny>("versions", &json!({"name": name(number), "content": {"system": text(number)}})).await?;
    Ok(())
}

async fn put(client: &etcd::Client, number: usize) -> Result<()> {
    client.put(&name(number), &text(number)).await
}

pub async fn saves(bench: &Bench) -> Result<Vec<Row>> {
    let daemon = Daemon::start(Core::Any, &[]).await?;
    let etcd = Etcd::start().await?;
    let saved = AtomicUsize::new(0);
    let stored = AtomicUsize::new(0);
    let mut rows = Vec::new();
    for (case, count, goal) in [("1 client", 1, None), ("32 clients", 32, Some(Goal::RatioAtLeast(2.0)))] {
        let savers = (0..count).map(|_| daemon.connect()).collect::<Result<Vec<_>>>()?;
        let putters = try_join_all((0..count).map(|_| etcd.connect())).await?;
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for _ in 0..bench.rounds() {
            ours.push(rate(bench, &savers, &saved, save).await?);
            theirs.push(rate(bench, &putters, &stored, put).await?);
        }
        let row = Row::new(format!("Durable save, 4 KB, {case}"), percentile(&mut ours, 50), "/s");
        rows.push(row.beside("etcd", percentile(&mut theirs, 50)).goal(goal));
    }
    Ok(rows)
}
