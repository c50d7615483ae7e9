//! What a node has of its cluster: the stream that orders commits, and word of the other nodes.
//!
//! The stream alone decides what is committed. `registry/writer/node.rs` follows it and publishes to it, and
//! `docs/cluster.md` tells the whole story.

mod connection;
mod frame;
mod health;
mod peers;
mod stream;
mod turns;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use async_nats::{Client, Subject};
use clap::builder::BoolishValueParser;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::log::random;
use crate::model::name::check_title;
use crate::model::{Code, Digest, Error, ErrorKind, Result};

pub use frame::{FRAME_FORMAT, Frame, Kind, Tip};
pub use health::{Metrics, SyncStatus};
pub use peers::{Deliveries, GREETING, WebhookProgress};
pub use stream::{ANSWER_TIMEOUT, Contents, Info, Message, Stream};
pub use turns::TurnLease;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "clustering")]
pub struct Settings {
    /// Be one node of a cluster, whose commits are ordered by a JetStream stream at --nats
    #[arg(long, env = "PROMPTD_CLUSTER", value_parser = BoolishValueParser::new())]
    pub cluster: bool,
    /// How many NATS servers keep that stream. More than 1 needs nats-server 2.10.27 or later
    #[arg(long, env = "PROMPTD_CLUSTER_REPLICAS", default_value_t = 3, value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=5))]
    cluster_replicas: u8,
    /// This node's name in the status and the metrics [default: HOST:PORT]
    #[arg(long, env = "PROMPTD_CLUSTER_NODE", value_name = "NAME")]
    cluster_node: Option<String>,
}

/// Connects to the NATS server at that place in the list, and cancels the token when that connection is lost.
pub type Dial = Box<dyn Fn(usize, CancellationToken) -> BoxFuture<'static, Result<Client, String>> + Send + Sync>;

type TakeNote = Box<dyn Fn(&[u8]) + Send + Sync>;

pub struct Cluster {
    pub name: String,
    pub replicas: usize,
    pub sync_status: watch::Sender<SyncStatus>,
    /// Whether this is the node that sends events and webhooks.
    pub delivers: watch::Sender<bool>,
    pub deliveries: Arc<Mutex<Deliveries>>,
    /// Which of the listed NATS servers it last connected to.
    pub server: watch::Sender<usize>,
    servers: usize,
    /// Of this process.
    id: u64,
    started: i64,
    prefix: String,
    /// The subject on which nodes talk.
    peer_subject: Subject,
    dial: Dial,
    connection: Mutex<Result<connection::Connection>>,
    peers: Mutex<HashMap<u64, peers::Peer>>,
    turn: Mutex<turns::Turn>,
    news: Notify,
    key: OnceLock<(Digest, bool)>,
    on_note: OnceLock<TakeNote>,
    /// Keeps the parts of one note together.
    sharing: Mutex<()>,
}

impl Cluster {
    /// It connects once a writer has been started with it.
    pub fn new(settings: &Settings, port: u16, prefix: &str, servers: usize, dial: Dial) -> Result<Arc<Self>> {
        let host = || std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "node".into());
        let name = settings.cluster_node.clone().unwrap_or_else(|| format!("{}:{port}", host().trim()));
        check_title("--cluster-node", &name)?;
        Ok(Arc::new(Self {
            name,
            replicas: settings.cluster_replicas.into(),
            sync_status: watch::Sender::new(SyncStatus::new()),
            delivers: watch::Sender::new(false),
            deliveries: Arc::default(),
            server: watch::Sender::new(0),
            servers,
            id: u64::from_le_bytes(random()),
            started: std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64),
            prefix: prefix.into(),
            peer_subject: format!("{prefix}.cluster").into(),
            dial,
            connection: Mutex::new(Err(waiting("connecting to NATS"))),
            peers: Mutex::default(),
            turn: Mutex::default(),
            news: Notify::new(),
            key: OnceLock::new(),
            on_note: OnceLock::new(),
            sharing: Mutex::default(),
        }))
    }
}

/// The stream cannot be used just now.
pub fn unavailable(cause: impl Display) -> Error {
    Error::new(Code::ClusterUnavailable, cause)
}

pub fn is_unavailable(fault: &Error) -> bool {
    fault.code == Code::ClusterUnavailable
}

/// Nothing is wrong, but the stream cannot be used yet.
pub fn waiting(cause: impl Display) -> Error {
    Error::new(Code::ClusterStarting, cause)
}

pub fn is_waiting(fault: &Error) -> bool {
    fault.code == Code::ClusterStarting
}

fn unfit(cause: impl Display) -> Error {
    Error::new(Code::UnfitStream, cause)
}

pub fn diverged(cause: impl Display) -> Error {
    Error::new(
        Code::HistoryDiffers,
        format!("this node's history differs from the stream's, so it does not write: {cause}"),
    )
    .hint("to join that cluster, start it on an empty data folder; to keep its data, start it without --cluster")
}

pub fn is_diverged(fault: &Error) -> bool {
    fault.code == Code::HistoryDiffers
}

/// Whether a fault lasts until an operator acts.
pub fn halts(fault: &Error) -> bool {
    fault.kind == ErrorKind::Corrupt || matches!(fault.code, Code::UnfitStream | Code::HistoryDiffers)
}
