//! One caller's median wait for each feature through each interface, with a large prompt beside a small one.

use std::time::Instant;

use reqwest::{Client, Method};
use serde_json::{Value, json};

use crate::prompts::{self, ASSISTANT};
use crate::report::{Row, millis_since, percentile};
use crate::servers::{Core, Daemon, nats, plain_client, until};
use crate::{Bench, Result};

/// The name that the section API reads by default.
const NAME: &str = "templates/main";

/// A section for each copy of the assistant. Each `turn` gives other content.
fn content(copies: usize, turn: usize) -> Value {
    let text = prompts::plain_assistant();
    let section =
        |n| json!({"name": format!("s{n}"), "content": format!("{} {n}\n{text}", if n == 0 { turn } else { 0 })});
    json!({"syntax": "plain", "system": Vec::from_iter((0..copies).map(section))})
}

/// What to call a request, its method and path, and its body.
fn requests(copies: usize, turn: usize) -> Vec<(&'static str, String, Value)> {
    let render = |extra: Value| {
        let mut body = prompts::render(NAME);
        body.as_object_mut().into_iter().for_each(|body| body.extend(extra.as_object().cloned().unwrap_or_default()));
        body
    };
    let get = |what, path: &str| (what, format!("GET {}", path.replace("NAME", NAME)), Value::Null);
    let draft = json!({"draft": content(copies, turn), "variables": prompts::variables()});
    let edit = json!({"name": NAME, "edits": [{"set": {"name": "s0", "content": format!("Edit {turn}")}}]});
    let created =
        json!({"name": "moved", "prompt": format!("{turn}{}", ASSISTANT.repeat(copies)), "labels": ["production"]});
    let call = json!({"name": "render", "arguments": prompts::render(NAME)});
    vec![
        get("HTTP: resolve", "/v1/resolve?ref=NAME"),
        ("HTTP: render", "POST /v1/render".into(), render(json!({}))),
        (
            "HTTP: render with blocks and explanation",
            "POST /v1/render".into(),
            render(json!({"blocks": true, "explain": true})),
        ),
        ("HTTP: render a draft", "POST /v1/render".into(), draft),
        get("HTTP: diff", "/v1/diff?from=NAME@1&to=NAME@2"),
        get("HTTP: blame", "/v1/blame?ref=NAME"),
        get("HTTP: export", "/v1/export"),
        (
            "MCP: render",
            "POST /mcp".into(),
            json!({"jsonrpc": "2.0", "id": turn, "method": "tools/call", "params": call}),
        ),
        get("Section API: list", "/api/prompt-sections?include_content=true"),
        ("Langfuse API: create", "POST /api/public/v2/prompts".into(), created),
        get("Langfuse API: fetch", "/api/public/v2/prompts/moved"),
        ("HTTP: save and promote", "POST /v1/versions".into(), prompts::save(NAME, content(copies, turn + 2))),
        ("HTTP: edit a section", "POST /v1/edits".into(), edit),
        ("Section API: edit", "PUT /api/prompt-sections/s0".into(), json!({"content": format!("Change {turn}")})),
    ]
}

async fn send(
    (daemon, http): (&Daemon, &Client),
    route: &str,
    body: &Value,
    session: Option<&str>,
) -> Result<reqwest::Response> {
    let (method, path) = route.split_once(' ').ok_or("a route is a method and a path")?;
    let mut request = http.request(method.parse::<Method>()?, format!("{}{path}", daemon.url));
    request = request.bearer_auth(&daemon.token).header("accept", "application/json, text/event-stream");
    request = session.into_iter().fold(request, |request, id| request.header("mcp-session-id", id));
    Ok(if body.is_null() { request } else { request.json(body) }.send().await?.error_for_status()?)
}

async fn open_mcp_session(to: (&Daemon, &Client)) -> Result<String> {
    let client = json!({"name": "bench", "version": "1"});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let opening = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
    let answer = send(to, "POST /mcp", &opening, None).await?;
    Ok(answer.headers().get("mcp-session-id").ok_or("MCP opened no session")?.to_str()?.into())
}

async fn medians(bench: &Bench, copies: usize) -> Result<Vec<(&'static str, f64)>> {
    let (_nats, url) = nats().await?;
    let daemon = Daemon::start(Core::Any, &["--nats", &url, "--nats-api"]).await?;
    for turn in 0..2 {
        daemon.post("versions", &prompts::save(NAME, content(copies, turn))).await?;
    }
    let to = (&daemon, &plain_client(&daemon.url)?);
    let session = open_mcp_session(to).await?;
    let turns = bench.size(200, 5);
    let mut medians = Vec::new();

    let broker = async_nats::connect(&url).await?;
    let ask = async |subject, body: &Value| -> Result<bool> {
        let mut headers = async_nats::HeaderMap::new();
        headers.insert("Authorization", format!("Bearer {}", daemon.token));
        let reply = broker.request_with_headers(subject, headers, body.to_string().into()).await?;
        Ok(reply.headers.is_some_and(|it| it.get("Promptd-Status").is_some_and(|status| status.as_str() == "200")))
    };
    let resolve = json!({"ref": NAME});
    until(Instant::now(), async || Ok(ask("promptd.api.resolve", &resolve).await.unwrap_or(false))).await?;
    for (what, subject, body) in [
        ("NATS: resolve", "promptd.api.resolve", resolve),
        ("NATS: render", "promptd.api.render", prompts::render(NAME)),
    ] {
        let mut times = Vec::new();
        for _ in 0..turns {
            let start = Instant::now();
            ask(subject, &body).await?.then_some(()).ok_or("a request over NATS failed")?;
            times.push(millis_since(start));
        }
        medians.push((what, percentile(&mut times, 50)));
    }

    let variables = prompts::variables().to_string();
    let commands: [(_, &[&str]); 4] = [
        ("CLI: show", &["show", NAME]),
        ("CLI: render", &["render", NAME, "--variables", &variables]),
        ("CLI: diff", &["diff", &format!("{NAME}@1"), &format!("{NAME}@2")]),
        ("CLI: log", &["log"]),
    ];
    for (what, args) in commands {
        let mut times = Vec::new();
        for _ in 0..turns.min(40) {
            times.push(daemon.cli(args).await?);
        }
        medians.push((what, percentile(&mut times, 50)));
    }

    let all = Vec::from_iter((0..turns).map(|turn| requests(copies, turn)));
    for (index, (what, ..)) in all[0].iter().enumerate() {
        let mut times = Vec::new();
        for (_, route, body) in all.iter().map(|requests| &requests[index]) {
            let start = Instant::now();
            let answer = send(to, route, body, Some(&session)).await?.bytes().await?;
            times.push(millis_since(start));
            if memchr::memmem::find(&answer, br#""isError":true"#).is_some() {
                return Err(format!("{what} failed").into());
            }
        }
        medians.push((what, percentile(&mut times, 50)));
    }
    Ok(medians)
}

pub async fn waits(bench: &Bench) -> Result<Vec<Row>> {
    let both = medians(bench, 1).await?.into_iter().zip(medians(bench, 40).await?);
    let mut rows = Vec::from_iter(both);
    rows.sort_by_key(|((what, _), _)| what.split(':').next());
    let row = |((what, small), (_, large))| Row::new(format!("{what}, 200 KB"), large, "ms").beside("5 KB", small);
    Ok(rows.into_iter().map(row).collect())
}
