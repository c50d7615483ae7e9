//! One call to a provider: its retries, its deadline and its bounds. Dropping the future closes the connection.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, Url};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::Instant;

use super::{ModelEndpoint, Reply, failed, malformed, message_of};
use crate::client::{causes, http_client};
use crate::model::{Code, Driver, Error, Result, limits};

const ATTEMPTS: u32 = 3;
/// It doubles for each further retry, as in the vendors' SDKs.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// Is told each new piece of a streamed reply's text.
pub type OnText<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Connections {
    /// For HTTP and for HTTPS, each made at its first use.
    clients: [OnceLock<Result<Client>>; 2],
    timeout: Duration,
}

struct Failure {
    error: Error,
    is_passing: bool,
    /// The wait that the provider asked for.
    retry_after: Option<Duration>,
}

impl Connections {
    pub fn new(timeout: Duration) -> Self {
        Self { clients: Default::default(), timeout }
    }

    /// Fills `reply`. After a failure it holds what had arrived, such as the usage. Errors still need
    /// `ModelEndpoint::explain`.
    pub async fn call(
        &self,
        target: &ModelEndpoint,
        body: &Value,
        on_text: Option<OnText<'_>>,
        reply: &mut Reply,
    ) -> Result<()> {
        let deadline = Instant::now() + self.timeout;
        let exchange = async {
            // Nothing is retried once an answer has begun: it is being paid for.
            let response = self.send(target, body.to_string().into(), deadline).await?;
            match on_text {
                Some(on_text) => read_events(target, response, on_text, reply).await?,
                None => reply.read_body(target.driver, &target.scrub(&read_body(response).await?))?,
            }
            reply.check()
        };
        tokio::time::timeout_at(deadline, exchange).await.unwrap_or_else(|_| {
            let message = format!("timed out: no full answer within {} s", self.timeout.as_secs());
            Err(failed(Code::ProviderTimeout, message).hint("the daemon's --run-timeout sets this"))
        })
    }

    async fn send(&self, target: &ModelEndpoint, body: Bytes, deadline: Instant) -> Result<Response> {
        let mut attempt = 1;
        loop {
            let failure = match self.request(target)?.body(body.clone()).send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => refusal(response).await,
                Err(error) => {
                    let message = format!("cannot be reached: {}", causes(&error.without_url()));
                    Failure { error: failed(Code::ProviderUnreachable, message), is_passing: true, retry_after: None }
                }
            };
            let backoff = (FIRST_WAIT * 2_u32.pow(attempt - 1)).mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = failure.retry_after.unwrap_or(backoff);
            if !failure.is_passing || attempt == ATTEMPTS || wait >= deadline - Instant::now() {
                let asked =
                    failure.retry_after.map(|wait| format!("it asks for a wait of {} s", wait.as_secs_f64().ceil()));
                return Err(asked.into_iter().fold(failure.error, Error::hint));
            }
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }

    fn request(&self, target: &ModelEndpoint) -> Result<RequestBuilder> {
        let (path, header, scheme) = match target.driver {
            Driver::Typesafe => ("systemone", AUTHORIZATION, "Bearer "),
            Driver::Anthropic => ("messages", HeaderName::from_static("x-api-key"), ""),
            Driver::Openai | Driver::OpenaiCompatible => ("chat/completions", AUTHORIZATION, "Bearer "),
        };
        let url = Url::parse(&format!("{}/{path}", target.base_url)).expect("the address was checked when it was set");
        let client = self.clients[usize::from(url.scheme() == "https")].get_or_init(|| {
            let built = http_client(&url).user_agent(concat!("promptd/", env!("CARGO_PKG_VERSION"))).build();
            built.map_err(|error| failed(Code::ProviderUnreachable, format!("cannot be reached: {}", causes(&error))))
        });
        let mut request = client.as_ref().map_err(Error::clone)?.post(url).header(CONTENT_TYPE, "application/json");
        if let Some(key) = &target.key {
            let mut value = HeaderValue::try_from(format!("{scheme}{}", key.0)).expect("a key is printable ASCII");
            value.set_sensitive(true);
            request = request.header(header, value);
        }
        if target.driver == Driver::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        Ok(request)
    }
}

async fn refusal(response: Response) -> Failure {
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    // The status is the cause. A body that cannot be read only adds nothing to it.
    let body: Value = read_body(response).await.ok().and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
    let is_passing = match headers.get("x-should-retry") {
        Some(verdict) => verdict == "true",
        // OpenAI reports an account with no credit as 429, which no wait cures.
        None => matches!(status, 408 | 409 | 429 | 500..) && body["error"]["code"] != "insufficient_quota",
    };
    let error = match status {
        300..=399 => failed(Code::ProviderRedirect, format!("answered {status}, a redirect, which is never followed"))
            .hint("set its `base_url` to the final address"),
        // The body may quote a part of the key.
        401 | 403 => failed(Code::ProviderDenied, format!("answered {status}: it does not accept the key for this")),
        429 => failed(Code::ProviderRateLimited, format!("answered 429, a rate limit: {}", message_of(&body))),
        _ => failed(Code::ProviderError, format!("answered {status}: {}", message_of(&body))),
    };
    Failure { error, is_passing, retry_after: retry_after(&headers) }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let number = |name| text(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text("retry-after")?).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")).or_else(until_date)?;
    Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))
}

fn cut_off() -> Error {
    failed(Code::ReplyCutOff, "cut the reply off: the connection ended early")
}

fn chunks(response: Response, limit: usize) -> impl Stream<Item = Result<Bytes>> {
    let mut room = limit;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|_| cut_off())?;
        let too_large =
            || failed(Code::ReplyTooLarge, format!("sent a reply over the limit of {}", limits::Size(limit)));
        room = room.checked_sub(chunk.len()).ok_or_else(too_large)?;
        Ok(chunk)
    })
}

async fn read_body(response: Response) -> Result<String> {
    let bytes = chunks(response, limits::REPLY_BYTES).map_ok(Vec::from).try_concat().await?;
    String::from_utf8(bytes).map_err(|_| malformed("it is not UTF-8"))
}

async fn read_events(target: &ModelEndpoint, response: Response, on_text: OnText<'_>, reply: &mut Reply) -> Result<()> {
    let mut events = std::pin::pin!(SseByteStream::new(chunks(response, limits::STREAM_BYTES)));
    while !reply.is_closed {
        let event = events.try_next().await.map_err(|error| match error {
            sse_stream::Error::Body(cause) => cause.downcast().map_or_else(|_| cut_off(), |ours| *ours),
            other => malformed(other),
        })?;
        let Some(event) = event else { break };
        let known = reply.text.len();
        event.data.iter().try_for_each(|data| reply.read_event(target.driver, &target.scrub(data)))?;
        if reply.text.len() > known {
            on_text(&reply.text[known..]);
        }
    }
    if reply.has_ended() { Ok(()) } else { Err(cut_off()) }
}
