//! What an evaluation adds to the time of a provider, here a mock that answers at once.

use std::time::Instant;

use axum::body::Bytes;
use axum::serve::ListenerExt;
use promptd::consumer::transport::Remote;
use reqwest::Method;
use serde_json::{Value, json};

use crate::prompts::{self, ASSISTANT};
use crate::report::{Goal, Row, millis_since, percentile};
use crate::servers::{Core, Daemon};
use crate::{Bench, Result};

async fn answer(_request: Bytes) -> axum::Json<Value> {
    axum::Json(json!({
        "id": "m", "type": "message", "role": "assistant", "model": "mock", "stop_reason": "end_turn",
        "content": [{"type": "text", "text": "The payments team."}], "usage": {"input_tokens": 1200, "output_tokens": 4},
    }))
}

pub async fn overhead(bench: &Bench) -> Result<Vec<Row>> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).expect("the socket is open"));
    // Dropping the set stops the mock.
    let mut mock = tokio::task::JoinSet::new();
    mock.spawn(
        axum::serve(listener, axum::Router::new().route("/v1/messages", axum::routing::post(answer))).into_future(),
    );

    let daemon = Daemon::start(Core::Any, &[]).await?;
    let provider = Remote::new(&url, "mock")?;
    let catalogue = [
        ("providers", json!({"driver": "anthropic", "base_url": format!("{url}/v1"), "api_key": "key-of-the-mock"})),
        ("models", json!({"provider": "mock", "model_id": "mock", "kind": "generative"})),
    ];
    for (shelf, entry) in catalogue {
        daemon.api.send(daemon.api.request(Method::PUT, &["v1", shelf, "mock"]).json(&entry)).await?;
    }
    let messages = json!([{"role": "user", "content": "Who owns this service?"}]);
    let content = json!({"system": ASSISTANT, "messages": messages, "model": "mock", "params": {"max_tokens": 100}});
    daemon.post("versions", &prompts::save("assistant", content)).await?;

    let request = prompts::render("assistant");
    let sent = daemon.post("run", &request).await?["request"].take();
    let mut through = Vec::new();
    let mut direct = Vec::new();
    for _ in 0..bench.size(1000, 20) {
        for (server, route, body, times) in
            [(&daemon.api, "run", &request, &mut through), (&provider, "messages", &sent, &mut direct)]
        {
            let start = Instant::now();
            server.post::<Value>(route, body).await?;
            times.push(millis_since(start));
        }
    }
    let added = percentile(&mut through, 50) - percentile(&mut direct, 50);
    Ok(vec![Row::new("Time that a run adds, p50", added, "ms").goal(Goal::Under(2.0))])
}
