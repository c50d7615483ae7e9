//! `promptd mcp`: MCP on standard input and output, answered by the daemon with this process's token.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use reqwest::Method;
use reqwest::header::ACCEPT;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, GetPromptRequestParams, GetPromptResult, ListPromptsResult, ProtocolVersion,
};
use rmcp::service::ServerInitializeError;
use rmcp::{ErrorData, ServiceExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::sync::watch;

use super::{Answer, Backend, Session, changes_prompts, protocol_error, tool_failure, tools};
use crate::api::CommitView;
use crate::consumer::transport::{Remote, Repeat, read_json};
use crate::model::{Code, Error, ErrorKind, Result};

/// The version towards the daemon, whatever the client speaks. It has no sessions, so a restart loses nothing.
const VERSION: ProtocolVersion = ProtocolVersion::V_2026_07_28;
const RECONNECT: Duration = Duration::from_secs(1);
/// How long the start waits to follow the log. A daemon that is down must not keep the client from connecting.
const FIRST_CONNECT: Duration = Duration::from_secs(2);

/// Serves until standard input ends.
pub async fn serve(remote: Remote) -> Result<()> {
    let (sender, changes) = watch::channel(());
    let feed = tokio::time::timeout(FIRST_CONNECT, open_feed(&remote)).await.ok().flatten();
    tokio::spawn(follow(remote.clone(), feed, sender));
    match Session::new(remote, changes).serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| Error::new(Code::McpFailed, error)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::new(Code::McpFailed, format!("the MCP client did not connect: {error}"))
            .with_kind(ErrorKind::Malformed)),
    }
}

async fn open_feed(remote: &Remote) -> Option<reqwest::Response> {
    remote.send(remote.request(Method::GET, &["v1", "watch"])).await.ok()
}

async fn follow(remote: Remote, mut feed: Option<reqwest::Response>, changes: watch::Sender<()>) {
    loop {
        if let Some(response) = feed {
            let mut events = SseStream::from_bytes_stream(response.bytes_stream());
            while let Some(Ok(event)) = events.next().await {
                let commit = event.data.and_then(|data| serde_json::from_str::<CommitView>(&data).ok());
                if let Some(commit) = commit.filter(changes_prompts) {
                    remote.saw(&commit.cursor());
                    changes.send_replace(());
                }
            }
        }
        tokio::time::sleep(RECONNECT).await;
        // Anything may have changed in between.
        feed = open_feed(&remote).await.inspect(|_| changes.send_replace(()));
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply<T> {
    Done { result: T },
    Failed { error: ErrorData },
}

/// The outer error is from reaching the daemon; the inner one is its answer.
async fn forward<T: DeserializeOwned>(remote: &Remote, method: &str, mut params: Value) -> Result<Answer<T>> {
    let mut request = remote
        .request(Method::POST, &["mcp"])
        .header(ACCEPT, "application/json, text/event-stream")
        .header("mcp-protocol-version", VERSION.as_str())
        .header("mcp-method", method);
    if let Some(name) = params["name"].as_str() {
        request = request.header("mcp-name", format!("=?base64?{}?=", BASE64_STANDARD.encode(name)));
    }
    let may_write = method == "tools/call" && !params["name"].as_str().is_some_and(tools::only_reads);
    let may_call_a_model = !params["arguments"]["budget"].is_null();
    let repeat = if may_write || may_call_a_model { Repeat::Never } else { Repeat::Freely };
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": VERSION,
        "io.modelcontextprotocol/clientInfo": {"name": "promptd mcp", "version": env!("CARGO_PKG_VERSION")},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    Ok(match read_json(remote.send_as(request.json(&body), Some(repeat)).await?).await? {
        Reply::Done { result } => Ok(result),
        Reply::Failed { error } => Err(error),
    })
}

impl Backend for Remote {
    async fn call_tool(&self, request: CallToolRequestParams) -> Answer<CallToolResult> {
        forward(self, "tools/call", json!(request)).await.unwrap_or_else(|error| Ok(tool_failure(&error)))
    }

    async fn list_prompts(&self, cursor: Option<String>) -> Answer<ListPromptsResult> {
        let params = cursor.map_or(json!({}), |cursor| json!({"cursor": cursor}));
        forward(self, "prompts/list", params).await.map_err(protocol_error)?
    }

    async fn get_prompt(&self, request: GetPromptRequestParams) -> Answer<GetPromptResult> {
        forward(self, "prompts/get", json!(request)).await.map_err(protocol_error)?
    }
}
