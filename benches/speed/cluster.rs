//! Saves over all nodes, and how soon a promotion is on all of them.

use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::future::try_join_all;
use promptd::api::{Cursor, Nothing, Status, Written};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::nodes::{Cluster, Syncs};
use crate::report::{Goal, Row, millis_since, percentile};
use crate::{Bench, Result, prompts, writes};

pub async fn three_nodes(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for syncs in [Syncs::Default, Syncs::Always] {
        let cluster = Cluster::start(syncs).await?;
        rows.extend(promotions(bench, &cluster).await?);
        rows.push(saves(bench, &cluster).await?);
    }
    Ok(rows)
}

async fn saves(bench: &Bench, cluster: &Cluster) -> Result<Row> {
    let clients = cluster.clients(32)?;
    let saved = AtomicUsize::new(0);
    let mut rates = Vec::new();
    for _ in 0..bench.rounds() {
        rates.push(writes::rate(bench, &clients, &saved, writes::save).await?);
    }
    let case = format!("Durable save, 4 KB, 32 clients over 3 nodes, {}", cluster.syncs);
    let goal = (cluster.syncs == Syncs::Default).then_some(Goal::AtLeast(2000.0));
    Ok(Row::new(case, percentile(&mut rates, 50), "/s").goal(goal))
}

/// From the start of the request, which goes to each node in turn, until the last node's feed has the commit.
/// A node feeds a commit only once its reads show it.
async fn promotions(bench: &Bench, cluster: &Cluster) -> Result<Vec<Row>> {
    let writers = cluster.one_client_each()?;
    let followers = cluster.one_client_each()?;
    let name = "bench/promoted";
    for version in 0..2 {
        let save = json!({"name": name, "content": {"system": prompts::text(version)}});
        writers[0].post::<IgnoredAny>("versions", &save).await?;
    }
    let Status { history, revision, .. } = writers[0].get("status", &Nothing {}).await?;
    let place = Cursor { history: Some(history), revision };
    // So that each node waits for it.
    followers.iter().for_each(|follower| follower.saw(&place));
    let mut feeds = try_join_all(followers.iter().map(|follower| follower.watch(&place))).await?;

    let mut delays = Vec::new();
    for (number, writer) in writers.iter().cycle().take(bench.size(1000, 30)).enumerate() {
        let promotion = json!({"moves": [{"name": name, "label": "stable", "version": number % 2 + 1}]});
        let start = Instant::now();
        let arrivals =
            try_join_all(feeds.iter_mut().map(async |feed| {
                Result::Ok((feed.next().await.ok_or("a feed ended")??.revision, millis_since(start)))
            }));
        let (written, arrivals) = tokio::join!(writer.post::<Written>("promotions", &promotion), arrivals);
        let revision = written?.revision;
        let arrivals = arrivals?;
        if arrivals.iter().any(|(arrived, _)| *arrived != revision) {
            return Err(format!("another commit arrived in place of revision {revision}").into());
        }
        delays.push(arrivals.into_iter().map(|(_, delay)| delay).fold(0.0, f64::max));
    }
    let rows = [(50, None), (99, Some(Goal::Under(20.0)))].map(|(percent, goal)| {
        let case = format!("Promotion to all 3 nodes, {}, p{percent}", cluster.syncs);
        Row::new(case, percentile(&mut delays, percent), "ms").goal(goal)
    });
    Ok(rows.into())
}
