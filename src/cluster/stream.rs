//! The JetStream stream that orders the commits, over one connection.
//!
//! It is read by asking its leader for messages by sequence. A consumer would be one more thing to place, elect and
//! recreate after a fault, and could read from a replica that lags.

use std::time::Duration;

use async_nats::header::NATS_EXPECTED_LAST_SEQUENCE;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::publish::PublishAck;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{ClusterInfo, Config, DiscardPolicy, RetentionPolicy, StorageType};
use async_nats::{Client, HeaderMap, Request, RequestErrorKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use super::{Frame, unavailable, unfit};
use crate::api::cluster::{ReplicaStatus, StreamStatus};
use crate::model::{Error, Result, encode};

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// Larger frames would gain nothing, and hold up the server's other work.
const FRAME_BYTES: usize = 256 << 10;
/// For a frame's other fields, and the header.
const OVERHEAD_BYTES: usize = 512;
/// Older servers, with replicas, were seen to stall, to leave replicas behind and to store what they had refused.
const FIRST_SAFE_SERVER: (i64, i64, i64) = (2, 10, 27);

#[derive(Clone)]
pub struct Stream {
    pub(super) client: Client,
    pub(super) name: String,
    pub(super) subject: String,
    pub(super) replicas: usize,
}

#[derive(Clone, Deserialize)]
pub struct Info {
    config: Config,
    /// Another value if the stream was made anew.
    pub created: String,
    /// This node has just asked for it to be made.
    #[serde(skip)]
    pub is_new: bool,
    pub state: Contents,
    cluster: Option<ClusterInfo>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Contents {
    pub messages: u64,
    bytes: u64,
    pub first_seq: u64,
    pub last_seq: u64,
}

impl Contents {
    pub fn has_holes(&self) -> bool {
        self.first_seq + self.messages <= self.last_seq
    }
}

pub struct Message {
    pub sequence: u64,
    pub frame: Option<Frame>,
}

type Answer<T> = std::result::Result<T, async_nats::jetstream::Error>;

impl Stream {
    async fn ask<T: DeserializeOwned>(&self, subject: String, request: Request) -> Result<Answer<T>> {
        // The library's own timeout would not cover the wait for room in its queue.
        let answer =
            tokio::time::timeout(ANSWER_TIMEOUT, self.client.send_request(subject, request.timeout(None))).await;
        let answer = answer.map_err(|_| self.fault("it does not answer"))?.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => self.fault("it has no leader, or is gone"),
            _ => self.fault("the connection was lost"),
        })?;
        match serde_json::from_slice(&answer.payload).map_err(|_| self.fault("its answer cannot be read"))? {
            Response::Ok(value) => Ok(Ok(value)),
            Response::Err { error } => Ok(Err(error)),
        }
    }

    async fn api<T: DeserializeOwned>(&self, verb: &str, body: serde_json::Value) -> Result<Answer<T>> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.ask(format!("$JS.API.STREAM.{verb}.{}", self.name), Request::new().payload(body.into())).await
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        unavailable(format!("the stream {}: {cause}", self.name))
    }

    /// Creates the stream if there is none. Fails with `unfit` if the server or the stream could lose commits.
    pub async fn inspect(&self) -> Result<Info> {
        self.check_server(self.replicas)?;
        let info: Info = match self.api("INFO", json!(null)).await? {
            Err(error) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                Info { is_new: true, ..self.create().await? }
            }
            info => info.map_err(|error| self.fault(error))?,
        };
        self.check_server(info.config.num_replicas)?;
        self.check_config(&info.config).map(|()| info)
    }

    async fn create(&self) -> Result<Info> {
        let config = Config {
            name: self.name.clone(),
            description: Some("The commits of a promptd cluster, with their text".into()),
            subjects: vec![self.subject.clone()],
            num_replicas: self.replicas,
            discard: DiscardPolicy::New,
            ..Config::default()
        };
        self.api("CREATE", json!(config)).await?.map_err(|error| match error.error_code() {
            ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED => {
                unfit(format!("a NATS server that is in no cluster cannot keep {} replicas", self.replicas))
                    .hint("use a NATS cluster, or accept a single point of failure with --cluster-replicas 1")
            }
            _ => self.fault(format!("it cannot be created: {error}")),
        })
    }

    fn check_server(&self, replicas: usize) -> Result<()> {
        let server = self.client.server_info();
        let (major, minor, patch) = FIRST_SAFE_SERVER;
        if !server.jetstream {
            return Err(unfit("--cluster needs JetStream, which this NATS server has off").hint("start it with -js"));
        }
        if replicas > 1 && !self.client.is_server_compatible(major, minor, patch) {
            let message = format!(
                "{replicas} replicas need nats-server {major}.{minor}.{patch} or later, and this is {}: with replicas, \
                 older servers stall, leave replicas behind and store commits that they refused",
                server.version
            );
            return Err(unfit(message).hint("upgrade NATS, or use --cluster-replicas 1"));
        }
        Ok(())
    }

    fn check_config(&self, config: &Config) -> Result<()> {
        // A full stream that discards new messages refuses commits, and drops none.
        let drops_old = config.discard == DiscardPolicy::Old;
        let faults = [
            (!config.max_age.is_zero(), "`max_age` would drop commits"),
            (config.max_messages > 0 && drops_old, "`max_msgs` would drop commits"),
            (config.max_bytes > 0 && drops_old, "`max_bytes` would drop commits"),
            (config.max_messages_per_subject > 0, "`max_msgs_per_subject` would drop commits"),
            (config.retention != RetentionPolicy::Limits, "a `retention` other than `limits` would drop commits"),
            (config.storage != StorageType::File, "`storage` in memory would drop commits at a restart"),
            (config.num_replicas < self.replicas, "`num_replicas` is less than --cluster-replicas"),
            ((1..4096).contains(&config.max_message_size), "`max_msg_size` is under 4096"),
            (config.no_ack, "`no_ack` would leave every commit in doubt"),
            (config.deny_purge, "`deny_purge` would keep erased text"),
            (!config.subjects.contains(&self.subject), "`subjects` lacks the log's own"),
        ];
        let faults: Vec<_> = faults.into_iter().filter_map(|(is_so, fault)| is_so.then_some(fault)).collect();
        if faults.is_empty() {
            return Ok(());
        }
        Err(unfit(format!("the stream {} is unfit for {}: {}", self.name, self.subject, faults.join("; ")))
            .hint("change that, or let promptd create the stream"))
    }

    /// How many bytes of an entry go in one frame.
    pub fn frame_bytes(&self, info: &Info) -> usize {
        let own = usize::try_from(info.config.max_message_size).ok().filter(|limit| *limit > 0);
        let limit = self.client.max_payload().min(own.unwrap_or(usize::MAX));
        limit.saturating_sub(OVERHEAD_BYTES).clamp(1, FRAME_BYTES)
    }

    /// The message at `sequence` or, if that was removed, the first after it.
    pub async fn read(&self, sequence: u64) -> Result<Option<Message>> {
        #[derive(Deserialize)]
        struct Found {
            message: Raw,
        }
        #[derive(Deserialize)]
        struct Raw {
            seq: u64,
            #[serde(default)]
            data: String,
        }
        match self.api("MSG.GET", json!({"seq": sequence, "next_by_subj": ">"})).await? {
            Ok(Found { message: Raw { seq, data } }) => {
                let payload = BASE64_STANDARD.decode(data).map_err(|error| self.fault(error))?;
                Ok(Some(Message { sequence: seq, frame: Frame::read(seq, &payload)? }))
            }
            Err(error) if error.error_code() == ErrorCode::NO_MESSAGE_FOUND => Ok(None),
            Err(error) => Err(self.fault(error)),
        }
    }

    /// Asks that `frame` be stored at its sequence, or not at all. After any error it may be there all the same.
    ///
    /// It has no message id. A server remembers the id of a message that it refused, and would drop the next try.
    pub async fn append(&self, frame: &Frame) -> Result<()> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, (frame.sequence - 1).to_string());
        let request = Request::new().headers(headers).payload(encode(frame).into());
        let ack: PublishAck = self.ask(self.subject.clone(), request).await?.map_err(|error| self.fault(error))?;
        if ack.sequence == frame.sequence { Ok(()) } else { Err(self.fault("it stored a message out of turn")) }
    }

    pub async fn purge_before(&self, sequence: u64) -> Result<()> {
        self.api::<IgnoredAny>("PURGE", json!({"seq": sequence})).await?.map(drop).map_err(|error| self.fault(error))
    }

    pub fn status(&self, info: &Info) -> StreamStatus {
        let leader = info.cluster.as_ref().and_then(|cluster| cluster.leader.clone());
        let server = leader.unwrap_or_else(|| self.client.server_info().server_name);
        let others = info.cluster.iter().flat_map(|cluster| &cluster.replicas).map(|peer| ReplicaStatus {
            server: peer.name.clone(),
            leader: false,
            current: peer.current,
            offline: peer.offline,
            lag: peer.lag.unwrap_or_default(),
        });
        let mut replicas = vec![ReplicaStatus { server, leader: true, current: true, offline: false, lag: 0 }];
        replicas.extend(others);
        replicas.sort_by(|a, b| a.server.cmp(&b.server));
        StreamStatus { name: self.name.clone(), messages: info.state.messages, bytes: info.state.bytes, replicas }
    }
}
