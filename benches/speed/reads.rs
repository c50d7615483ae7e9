//! Resolving and rendering over HTTP, beside nginx answering the same requests with as many bytes.

use reqwest::Method;
use serde_json::json;

use crate::prompts::{self, ASSISTANT, COUNT, name};
use crate::report::{Goal, Row};
use crate::servers::{Core, Daemon, nginx};
use crate::wrk::{self, Load};
use crate::{Bench, Result};

async fn beside_nginx(bench: &Bench, case: &str, daemon: &Daemon, requests: &str, bytes: usize) -> Result<Row> {
    let (_nginx, url) = nginx(bytes).await?;
    let load = Load { url: &daemon.url, token: &daemon.token, requests };
    let [ours, theirs] = wrk::compare(bench, [load, Load { url: &url, ..load }]).await?;
    Ok(Row::new(case, ours, "/s").beside("nginx", theirs))
}

pub async fn resolve(bench: &Bench) -> Result<Vec<Row>> {
    let daemon = Daemon::start(Core::Server, &[]).await?;
    for version in 0..3 {
        prompts::publish(&daemon, |number| json!({"system": prompts::text(version * COUNT + number)})).await?;
    }
    let sample = daemon.api.request(Method::GET, &["v1", "resolve"]).query(&[("ref", name(0) + "@stable")]);
    let bytes = daemon.api.send(sample).await?.bytes().await?.len();
    let requests: String = (0..COUNT).map(|number| format!("/v1/resolve?ref={}@stable\t\n", name(number))).collect();
    Ok(vec![beside_nginx(bench, "Resolve, 4 KB", &daemon, &requests, bytes).await?.goal(Goal::RatioAtLeast(0.7))])
}

async fn rendering(bench: &Bench, case: &str, syntax: &str, text: &str, in_worker: bool) -> Result<Row> {
    let content = |number| json!({"syntax": syntax, "system": format!("{number:03}\n{text}")});
    if promptd::render::needs_worker(&serde_json::from_value(content(0))?) != in_worker {
        return Err(format!("the template of `{case}` does not render where the case says").into());
    }
    let daemon = Daemon::start(Core::Server, &[]).await?;
    prompts::publish(&daemon, content).await?;
    let bytes = daemon.post("render", &prompts::render(&name(0))).await?.to_string().len();
    let requests = wrk::renders((0..COUNT).map(|number| prompts::render(&name(number))));
    beside_nginx(bench, case, &daemon, &requests, bytes).await
}

pub async fn render(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (syntax, text) in [("jinja", ASSISTANT.into()), ("plain", prompts::plain_assistant())] {
        for (size, copies, goal) in [("5 KB", 1, Some(Goal::RatioAtLeast(0.4))), ("100 KB", 20, None)] {
            let case = format!("Render {syntax}, {size}");
            rows.push(rendering(bench, &case, syntax, &text.repeat(copies), false).await?.goal(goal));
        }
    }
    Ok(rows)
}

pub async fn worker(bench: &Bench) -> Result<Vec<Row>> {
    let row = rendering(bench, "Render in a worker, 5 KB", "jinja", &prompts::worker_assistant(), true).await?;
    Ok(vec![row.goal(Goal::RatioAtLeast(0.2))])
}
