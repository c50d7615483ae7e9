//! Prompts from files: watched, and pushed.

use std::fs;
use std::time::{Duration, Instant};

use promptd::api::{ListPrompts, PromptSummary};
use serde_json::json;
use tempfile::TempDir;

use crate::prompts::{COUNT, text};
use crate::report::{Goal, Row, percentile};
use crate::servers::{Core, Daemon, folder, until};
use crate::{Bench, Result};

/// Between saves, so that each meets an idle watcher.
const PAUSE: Duration = Duration::from_millis(300);

fn files(count: usize) -> Result<TempDir> {
    let folder = folder()?;
    (0..count).try_for_each(|number| fs::write(folder.path().join(format!("p{number}.md")), text(number)))?;
    Ok(folder)
}

pub async fn reload(bench: &Bench) -> Result<Vec<Row>> {
    let folder = files(COUNT)?;
    let daemon = Daemon::start(Core::Any, &["--watch", &folder.path().to_string_lossy()]).await?;
    let mut delays = Vec::new();
    for number in 0..bench.size(50, 3) {
        tokio::time::sleep(PAUSE).await;
        let edited = text(COUNT + number);
        let request = json!({"ref": format!("p{number}")});
        let start = Instant::now();
        fs::write(folder.path().join(format!("p{number}.md")), &edited)?;
        delays.push(until(start, async || Ok(daemon.post("render", &request).await?["system"] == edited)).await?);
    }
    Ok(vec![
        Row::new("File save to live, p50", percentile(&mut delays, 50), "ms"),
        Row::new("File save to live, slowest", percentile(&mut delays, 100), "ms").goal(Goal::Under(300.0)),
    ])
}

/// The median milliseconds for `count` files, each time into an empty registry.
async fn pushing(bench: &Bench, count: usize) -> Result<f64> {
    let folder = files(count)?;
    let mut times = Vec::new();
    for _ in 0..bench.rounds() {
        let daemon = Daemon::start(Core::Any, &[]).await?;
        times.push(
            daemon.cli(&["push", &folder.path().to_string_lossy(), "--source", "bench", "--label", "stable"]).await?,
        );
        let loaded = daemon.api.list::<PromptSummary>("prompts", &ListPrompts::default(), usize::MAX).await?.len();
        if loaded != count {
            return Err(format!("a push of {count} files gave {loaded} prompts").into());
        }
    }
    Ok(percentile(&mut times, 50))
}

pub async fn push(bench: &Bench) -> Result<Vec<Row>> {
    let count = bench.size(1000, 50);
    let few = pushing(bench, count).await?;
    let many = pushing(bench, 10 * count).await?;
    Ok(vec![
        Row::new(format!("Push of {count} files"), few, "ms").goal(Goal::Under(2000.0)),
        Row::new(format!("Push of {} files", 10 * count), many, "ms")
            .beside("a tenth", few)
            .goal(Goal::Under(10.0 * few)),
    ])
}
