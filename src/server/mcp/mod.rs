//! The Model Context Protocol.
//!
//! Tools and prompts are answered in the daemon. `promptd mcp` passes each request on to `/mcp`, so the two
//! transports cannot differ.

mod http;
mod prompts;
pub mod stdio;
mod tools;

use std::future::Future;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, ListPromptsResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::editor::Editor;
use super::renderer::Renderer;
use crate::api::CommitView;
use crate::model::{Error, ErrorKind, Problem, Result};
use crate::registry::Registry;

pub use http::add;

const INSTRUCTIONS: &str = "A registry of versioned prompts. Read a prompt before you change it, change one section \
    at a time, and give a reason. Unless your token may promote, a change is a draft until someone promotes it.";

type Answer<T> = Result<T, ErrorData>;

/// What the tools and prompts work through.
pub struct Services {
    registry: Arc<Registry>,
    renderer: Arc<Renderer>,
    editor: Arc<Editor>,
}

impl Services {
    pub(super) fn new(registry: &Arc<Registry>, renderer: &Arc<Renderer>, editor: &Arc<Editor>) -> Self {
        Self { registry: registry.clone(), renderer: renderer.clone(), editor: editor.clone() }
    }
}

/// Whoever answers for one token.
trait Backend: Send + Sync + 'static {
    fn call_tool(&self, request: CallToolRequestParams) -> impl Future<Output = Answer<CallToolResult>> + Send;
    fn list_prompts(&self, cursor: Option<String>) -> impl Future<Output = Answer<ListPromptsResult>> + Send;
    fn get_prompt(&self, request: GetPromptRequestParams) -> impl Future<Output = Answer<GetPromptResult>> + Send;
}

/// One session or, where the protocol has none, one request.
struct Session<B> {
    backend: B,
    /// Marked whenever the prompts may have changed. A slow client gets one notice for many changes.
    changes: watch::Receiver<()>,
    /// Ends the session's announcements when it is dropped.
    open: DropGuard,
}

impl<B> Session<B> {
    fn new(backend: B, changes: watch::Receiver<()>) -> Self {
        Self { backend, changes, open: CancellationToken::new().drop_guard() }
    }
}

impl<B: Backend> ServerHandler for Session<B> {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_prompts().enable_prompts_list_changed();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("promptd", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Answer<ListToolsResult> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Answer<CallToolResponse> {
        self.backend.call_tool(request).await.map(Into::into)
    }

    async fn list_prompts(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Answer<ListPromptsResult> {
        self.backend.list_prompts(request.and_then(|request| request.cursor)).await
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Answer<GetPromptResponse> {
        self.backend.get_prompt(request).await.map(Into::into)
    }

    // A client that opens with `initialize` is told of changes unasked. A newer one asks, with `listen`.

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.changes.clone();
        tokio::spawn(self.open.token().clone().run_until_cancelled_owned(async move {
            while changes.changed().await.is_ok() && context.peer.notify_prompt_list_changed().await.is_ok() {}
        }));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // The SDK narrows it to the capabilities above.
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        let mut changes = self.changes.clone();
        let is_wanted = context.accepted().prompts_list_changed == Some(true);
        let announce = async {
            while changes.changed().await.is_ok() {
                if is_wanted && context.sink().notify_prompt_list_changed().await.is_err() {
                    break;
                }
            }
        };
        tokio::select! {
            () = announce => Ok(()),
            () = context.cancelled() => Ok(()),
        }
    }
}

/// Whether a commit can change what the prompts list or render. Saving a draft cannot.
fn changes_prompts(commit: &CommitView) -> bool {
    commit
        .events
        .iter()
        .map(|event| &event.notice)
        .any(|notice| notice.affects.is_some() || notice.kind.starts_with("prompt.") && notice.kind != "prompt.created")
}

fn protocol_error(error: Error) -> ErrorData {
    let data = Some(json!(Problem::from(&error)));
    match error.kind {
        ErrorKind::Busy | ErrorKind::Unavailable | ErrorKind::Corrupt => {
            ErrorData::internal_error(error.to_string(), data)
        }
        _ => ErrorData::invalid_params(error.to_string(), data),
    }
}

/// A result and not a protocol error, so that the model reads it and can put it right.
fn tool_failure(error: &Error) -> CallToolResult {
    let answer = json!({"success": false, "code": error.code, "message": error.to_string()});
    CallToolResult::error(vec![ContentBlock::text(answer.to_string())])
}
