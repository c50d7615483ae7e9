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

/// The requests for each prompt by its label.
pub fn resolves() -> String {
    (0..COUNT).map(|number| format!("/v1/resolve?ref={}@stable\t\n", name(number))).collect()
}

pub async fn resolve(bench: &Bench) -> Result<Vec<Row>> {
    let daemon = Daemon::start(Core::Server, &[]).await?;
    for version in 0..3 {
        prompts::publish(&daemon, |number| json!({"system": prompts::text(version * COUNT + number)})).await?;
    }
    let sample = daemon.api.request(Method::GET, &["v1", "resolve"]).query(&[("ref", name(0) + "@stable")]);
    let bytes = daemon.api.send(sample).await?.bytes().await?.len();
    Ok(vec![beside_nginx(bench, "Resolve, 4 KB", &daemon, &resolves(), bytes).await?.goal(Goal::RatioAtLeast(1.0))])
}

/// The requests rotate over `count` prompts, each with a text of its own.
async fn rendering(
    bench: &Bench,
    case: &str,
    (syntax, text): (&str, &str),
    in_worker: bool,
    count: usize,
) -> Result<Row> {
    let content = |number| json!({"syntax": syntax, "system": format!("{number:03}\n{text}")});
    if promptd::render::needs_worker(&serde_json::from_value(content(0))?) != in_worker {
        return Err(format!("the template of `{case}` does not render where the case says").into());
    }
    let daemon = Daemon::start(Core::Server, &[]).await?;
    prompts::publish(&daemon, content).await?;
    let bytes = daemon.post("render", &prompts::render(&name(0))).await?.to_string().len();
    let requests = wrk::renders((0..count).map(|number| prompts::render(&name(number))));
    beside_nginx(bench, case, &daemon, &requests, bytes).await
}

pub async fn render(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (syntax, text) in [("jinja", ASSISTANT.into()), ("plain", prompts::plain_assistant())] {
        for (size, copies, goal) in [("5 KB", 1, Some(Goal::RatioAtLeast(0.6))), ("100 KB", 20, None)] {
            let case = format!("Render {syntax}, {size}");
            rows.push(rendering(bench, &case, (syntax, &text.repeat(copies)), false, COUNT).await?.goal(goal));
        }
    }
    Ok(rows)
}

pub async fn worker(bench: &Bench) -> Result<Vec<Row>> {
    let text = prompts::worker_assistant();
    let mut rows = Vec::new();
    // A worker is replaced after 500 renders, and its successor compiles each prompt again.
    for (which, count) in [("one prompt", 1), ("200 prompts", COUNT)] {
        let case = format!("Render in a worker, 5 KB, {which}");
        rows.push(rendering(bench, &case, ("jinja", &text), true, count).await?.goal(Goal::RatioAtLeast(0.25)));
    }
    Ok(rows)
}
