//! `/mcp`. Each token has an endpoint of its own, so a session's id is of no use with another token.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use futures_util::StreamExt;
use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResult, GetPromptRequestParams, GetPromptResult, ListPromptsResult};
use rmcp::transport::streamable_http_server::session::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Answer, Backend, Services, Session, changes_prompts, prompts, protocol_error, tools};
use crate::model::{Actor, Error, Object, Result, limits};
use crate::query::Filter;
use crate::registry::{Call, Identity};
use crate::server::http::{Operation, Parts, Routes, authenticate, problem, read_body};

const PATH: &str = "/mcp";
const SESSION_ID: &str = "mcp-session-id";
/// For one token. The SDK closes a session after five minutes with no request and no open stream.
const SESSIONS: usize = 256;
/// For one token: its sessions, subscriptions and requests in flight.
const IN_USE: usize = 4 * SESSIONS;
/// How often an endpoint is checked for being unused.
const SWEEP: Duration = Duration::from_secs(60);

pub fn add(routes: &mut Routes) {
    let endpoints = Arc::new(Endpoints { by_token: Mutex::default(), stop: routes.stop.clone() });
    for (method, filter, summary) in [
        ("POST", MethodFilter::POST, "MCP: a JSON-RPC message, by the Streamable HTTP transport"),
        ("GET", MethodFilter::GET, "MCP: a session's announcements"),
        ("DELETE", MethodFilter::DELETE, "MCP: end a session"),
    ] {
        describe(&mut routes.describe(method, PATH, summary), method);
        let endpoints = endpoints.clone();
        let meter = routes.meter(method, PATH);
        let serve = async move |State(parts): State<Arc<Parts>>, request: Request| {
            let started = Instant::now();
            let response =
                endpoints.serve(parts.get::<Services>().clone(), request).await.unwrap_or_else(|error| problem(&error));
            meter.count(started, &response);
            response
        };
        routes.add_raw(PATH, on(filter, serve));
    }
}

/// The messages themselves are the protocol's to describe.
fn describe(operation: &mut Operation, method: &str) {
    operation.header(SESSION_ID, "From the answer to `initialize`, where the protocol's version has sessions");
    match method {
        "POST" => {
            operation.body::<Object>();
            operation.answer::<Object>(200, "The JSON-RPC answer; in a session, as server-sent events");
            operation.empty_answer(202, "A notification was taken");
        }
        "GET" => operation.answer_as::<String>("200", "text/event-stream", "JSON-RPC notifications"),
        _ => operation.empty_answer(204, "Done"),
    }
    operation.empty_answer("default", "A problem, a JSON-RPC error, or the transport's refusal as text");
}

struct Endpoints {
    by_token: Mutex<HashMap<Actor, Endpoint>>,
    stop: CancellationToken,
}

#[derive(Clone)]
struct Endpoint {
    service: StreamableHttpService<Session<Local>, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// Every session and request holds a receiver, so their number is how much the endpoint is in use.
    changes: watch::Sender<()>,
}

impl Endpoints {
    async fn serve(self: &Arc<Self>, services: Arc<Services>, request: Request) -> Result<Response> {
        let call = authenticate(&services.registry, request.headers())?;
        let (parts, body) = request.into_parts();
        let (body, _share) = read_body(body).await?;
        let request = Request::from_parts(parts, Body::from(body));
        let (endpoint, _in_use) = {
            let mut by_token = self.by_token.lock();
            let endpoint = by_token.entry(call.actor().clone()).or_insert_with(|| self.open(services, &call));
            (endpoint.clone(), endpoint.changes.subscribe())
        };
        if endpoint.changes.receiver_count() > IN_USE {
            return Err(Error::busy(format!("this token has {IN_USE} MCP sessions, subscriptions and requests open")));
        }
        let had_session = request.headers().contains_key(SESSION_ID);
        let is_delete = request.method() == Method::DELETE;
        let mut response = endpoint.service.handle(request).await;
        // The Python SDK takes the 202 of this one for a failure to end the session.
        if is_delete && response.status().is_success() {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        // Only the SDK knows which requests open a session, so one too many is closed again.
        let opened = response.headers().get(SESSION_ID).filter(|_| !had_session).and_then(|id| id.to_str().ok());
        if let Some(id) = opened.map(Into::into)
            && endpoint.sessions.sessions.read().await.len() > SESSIONS
        {
            // It fails only for a session that has ended by itself.
            let _ = endpoint.sessions.close_session(&id).await;
            return Err(Error::busy(format!("this token has {SESSIONS} MCP sessions open")).hint("close one first"));
        }
        Ok(response.map(Body::new))
    }

    fn open(self: &Arc<Self>, services: Arc<Services>, call: &Call) -> Endpoint {
        let changes = watch::Sender::new(());
        let closed = self.stop.child_token();
        // The SDK's list of hosts guards servers that take no token. A page on a rebound name has none to send.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_max_request_body_bytes(limits::REQUEST_BYTES)
            .with_cancellation_token(closed.clone());
        let local = Local { services, identity: call.identity() };
        let follow = self.clone().follow(local.clone(), call.actor().clone(), call.revision(), changes.clone());
        tokio::spawn(async move {
            closed.run_until_cancelled(follow).await;
            closed.cancel();
        });
        let sessions = Arc::new(LocalSessionManager::default());
        let sender = changes.clone();
        let server = move || Ok(Session::new(local.clone(), sender.subscribe()));
        Endpoint { service: StreamableHttpService::new(server, sessions.clone(), config), sessions, changes }
    }

    /// Marks changes until the token is no longer valid or nothing uses its endpoint, then removes that.
    async fn follow(
        self: Arc<Self>,
        Local { services, identity }: Local,
        actor: Actor,
        after: u64,
        changes: watch::Sender<()>,
    ) {
        let mut commits = std::pin::pin!(services.registry.clone().follow(identity, Filter::EVERYTHING, after));
        loop {
            let next = tokio::time::timeout(SWEEP, commits.next()).await;
            if matches!(&next, Ok(Some(Ok(commit))) if changes_prompts(commit)) {
                changes.send_replace(());
            }
            let is_unused = || next.is_err() && changes.is_closed();
            let mut by_token = self.by_token.lock();
            if matches!(next, Ok(None | Some(Err(_)))) || is_unused() {
                by_token.remove(&actor);
                return;
            }
        }
    }
}

/// The registry, with one token's rights. Each request reads the newest state.
#[derive(Clone)]
struct Local {
    services: Arc<Services>,
    identity: Identity,
}

impl Local {
    fn call(&self) -> Answer<Call> {
        self.services.registry.call_again(&self.identity).map_err(protocol_error)
    }
}

impl Backend for Local {
    async fn call_tool(&self, request: CallToolRequestParams) -> Answer<CallToolResult> {
        tools::call(&self.services, &self.call()?, &request.name, request.arguments.unwrap_or_default()).await
    }

    async fn list_prompts(&self, cursor: Option<String>) -> Answer<ListPromptsResult> {
        prompts::list(&self.services, &self.call()?, &cursor.unwrap_or_default()).map_err(protocol_error)
    }

    async fn get_prompt(&self, request: GetPromptRequestParams) -> Answer<GetPromptResult> {
        let arguments = request.arguments.unwrap_or_default();
        prompts::get(&self.services, &self.call()?, &request.name, arguments).await.map_err(protocol_error)
    }
}
