//! The same busy names in a registry of 100,000 prompts, beside one that holds only them.

use std::sync::atomic::AtomicUsize;

use serde_json::json;

use crate::prompts::{self, COUNT, text};
use crate::report::{Goal, Row, percentile};
use crate::servers::{Core, Daemon};
use crate::wrk::{self, Load};
use crate::{Bench, Result, reads, writes};

pub async fn many_prompts(bench: &Bench) -> Result<Vec<Row>> {
    let count = bench.size(100_000, 1000);
    let goal = Goal::RatioAtLeast(0.8);
    let daemons = [Daemon::start(Core::Any, &[]).await?, Daemon::start(Core::Any, &[]).await?];
    let other =
        |number| prompts::save(&format!("other/{}/p{number}", number % 97), json!({"system": text(number)[..1000]}));
    prompts::save_all(&daemons[0], (COUNT..count).map(other)).await?;
    for daemon in &daemons {
        prompts::publish(daemon, |number| json!({"system": text(number)})).await?;
    }

    let saved = AtomicUsize::new(count);
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..bench.rounds() {
        for (daemon, rates) in daemons.iter().zip(&mut rates) {
            let savers = (0..32).map(|_| daemon.connect()).collect::<Result<Vec<_>>>()?;
            rates.push(writes::rate(bench, &savers, &saved, writes::save).await?);
        }
    }
    let [large, small] = rates.map(|mut rates| percentile(&mut rates, 50));
    let saves = Row::new(format!("Durable save among {count} prompts"), large, "/s").beside("among 200", small);

    for daemon in &daemons {
        daemon.server.pin().await?;
    }
    let requests = &reads::resolves();
    let loads = daemons.each_ref().map(|daemon| Load { url: &daemon.url, token: &daemon.token, requests });
    let [large, small] = wrk::compare(bench, loads).await?;
    let resolves = Row::new(format!("Resolve among {count} prompts"), large, "/s").beside("among 200", small);
    let memory = Row::new("  memory after that", daemons[0].server.mebibytes()?, "MiB");
    Ok(vec![resolves.goal(goal), saves.goal(goal), memory])
}
