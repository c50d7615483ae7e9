//! Listening, and the life of a connection: admitted or turned away, secured, served, timed out, and closed.

mod paced;
mod tls;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::paced::Paced;
use self::tls::{Greeting, Tls};
use axum::response::Response;
use clap::value_parser;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, BudgetMetrics, CONNECTIONS, FEEDS};
use super::{body, problem, typed_response};
use crate::model::{Code, Error, Result, limits};
use crate::registry::Metrics;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7420";
const ACCEPT_QUEUE: u32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// For a connection that is turned away to ask, and be told why.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);
/// For requests in flight when the daemon stops.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// Open files that connections may not take: for the log, workers, NATS, providers, webhooks and `REFUSALS`.
const SPARE_FILES: u64 = 512;

/// Connections that are being turned away. Past these, one is closed without a word.
static REFUSALS: Budget = Budget::new(128);

#[derive(clap::Args)]
#[group(id = "http")]
pub struct Settings {
    /// The address for HTTP; port 0 takes any free one
    #[arg(long, env = "PROMPTD_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDRESS")]
    listen: String,
    /// Serve HTTPS with this PEM certificate, followed by its chain. It is read again when it changes
    #[arg(long, env = "PROMPTD_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM with no passphrase
    #[arg(long, env = "PROMPTD_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Answer 503 past this many connections. Watchers and subscribers may take three quarters of them
    #[arg(long, env = "PROMPTD_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = 16_000)]
    #[arg(value_parser = value_parser!(u32).range(2..))]
    max_connections: u32,
    /// Close a connection that takes this long to send its next request's headers, or to read an answer
    #[arg(long, env = "PROMPTD_IDLE_TIMEOUT", value_name = "SECONDS", default_value_t = 75)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    idle_timeout: u32,
}

/// What answers the requests of a connection.
pub trait Answers:
    Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static
{
}

impl<S> Answers for S where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static
{
}

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    connector: Arc<Connector>,
}

/// What all connections share.
struct Connector {
    http: http1::Builder,
    tls: Option<Tls>,
    patience: Duration,
}

impl Listener {
    /// Callers wait in the kernel's queue until `serve`.
    pub async fn bind(settings: &Settings) -> Result<Self> {
        let files = settings.tls_cert.clone().zip(settings.tls_key.clone());
        let tls = files.map(|(certificate, key)| Tls::load(certificate, key)).transpose()?;
        let cannot_listen =
            |error| Error::new(Code::CannotListen, format!("cannot listen on {}: {error}", settings.listen));
        let socket = open_socket(&settings.listen).await.map_err(cannot_listen)?;
        let address = socket.local_addr().map_err(cannot_listen)?;

        let connections = fit_open_files(settings.max_connections.into());
        CONNECTIONS.set_limit(connections);
        FEEDS.set_limit(connections * 3 / 4);
        let patience = Duration::from_secs(settings.idle_timeout.into());
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(patience);
        http.max_header_size(limits::HEADER_BYTES).max_buf_size(2 * limits::HEADER_BYTES);
        Ok(Self { address, socket, connector: Arc::new(Connector { http, tls, patience }) })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.connector.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Whether tokens can cross a network unencrypted.
    pub fn is_exposed(&self) -> bool {
        self.connector.tls.is_none() && !self.address.ip().to_canonical().is_loopback()
    }

    /// Serves until `stop`, then lets requests in flight finish.
    pub(super) async fn serve(self, service: impl Answers, metrics: &Metrics, stop: CancellationToken) {
        let Self { socket, connector, .. } = self;
        metrics.registry().register_collector(Box::new(BudgetMetrics));
        let failures =
            metrics.add("tls_reload_failures", "Changed certificates that could not be used", Default::default());
        if let Some(tls) = &connector.tls {
            tokio::spawn(stop.clone().run_until_cancelled_owned(tls.follow_files(failures)));
        }

        let connections = GracefulShutdown::new();
        while let Some(accepted) = stop.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, _)) => connector.clone().admit(stream, service.clone(), connections.watcher()),
                Err(error) => {
                    // Most likely out of file descriptors, which waiting can cure.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(socket);
        if timeout(STOP_TIMEOUT, connections.shutdown()).await.is_err() {
            tracing::warn!("closing connections that are still busy");
        }
    }
}

impl Connector {
    fn admit(self: Arc<Self>, stream: TcpStream, service: impl Answers, stop: Watcher) {
        // It fails only on a connection that is already closed.
        let _ = stream.set_nodelay(true);
        if let Some(share) = CONNECTIONS.take(1) {
            tokio::spawn(async move {
                self.connect(stream, service, stop).await;
                drop(share);
            });
        } else if let Some(share) = REFUSALS.take(1) {
            tokio::spawn(async move {
                let _ = timeout(REFUSAL_TIMEOUT, self.connect(stream, service_fn(overloaded), stop)).await;
                drop(share);
            });
        }
    }

    async fn connect(&self, stream: TcpStream, service: impl Answers, stop: Watcher) {
        let Some(tls) = &self.tls else { return self.converse(stream, service, stop).await };
        // Boxed, so that a plain connection's task has no room for what TLS needs.
        Box::pin(async {
            match timeout(HANDSHAKE_TIMEOUT.min(self.patience), tls.greet(stream)).await {
                Ok(Ok(Greeting::Secure(stream))) => self.converse(stream, service, stop).await,
                Ok(Ok(Greeting::Plain(stream))) => {
                    let _ = timeout(REFUSAL_TIMEOUT, self.converse(stream, service_fn(not_secure), stop)).await;
                }
                Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
                Err(_) => tracing::debug!("a TLS handshake timed out"),
            }
        })
        .await;
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        service: impl Answers,
        stop: Watcher,
    ) {
        let stream = TokioIo::new(Paced::new(stream, self.patience));
        if let Err(error) = stop.watch(self.http.serve_connection(stream, service)).await {
            tracing::debug!(%error, "a connection ended early");
        }
    }
}

async fn overloaded(request: Request<Incoming>) -> Result<Response, Infallible> {
    // A supervisor that took a full daemon for a dead one would make things worse.
    if request.uri().path() == "/healthz" {
        return turn_away(request, typed_response("text/plain", "ok\n")).await;
    }
    let message = format!("{} connections are open, which is the limit; try again", CONNECTIONS.limit());
    turn_away(request, problem(&Error::new(Code::Overloaded, message))).await
}

async fn not_secure(request: Request<Incoming>) -> Result<Response, Infallible> {
    let error = Error::new(Code::TlsRequired, "this port serves HTTPS").hint("begin the address with https://");
    turn_away(request, problem(&error)).await
}

async fn turn_away(request: Request<Incoming>, mut response: Response) -> Result<Response, Infallible> {
    body::discard(request.into_body()).await;
    response.headers_mut().insert(hyper::header::CONNECTION, hyper::header::HeaderValue::from_static("close"));
    Ok(response)
}

/// As `TcpListener::bind`, whose queue of 128 would make most of a fleet that reconnects wait a second or more.
async fn open_socket(address: &str) -> io::Result<TcpListener> {
    let open = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(ACCEPT_QUEUE)
    };
    let mut opened = Err(io::Error::other("the name has no address"));
    for address in tokio::net::lookup_host(address).await? {
        opened = opened.or_else(|_| open(address));
    }
    opened
}

/// Raises the limit of open files as far as allowed, and gives how many of `wanted` connections then fit.
fn fit_open_files(wanted: u64) -> usize {
    let files = getrlimit(Resource::Nofile);
    // If this is refused, the old limit is what counts below.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let room = files - SPARE_FILES.min(files / 2);
    if room < wanted {
        tracing::info!(files, connections = room, "the limit of open files allows fewer than --max-connections");
    }
    room.min(wanted) as usize
}
