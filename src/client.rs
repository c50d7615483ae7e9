//! The HTTP client of every outgoing call: to a daemon, a model, a webhook or Langfuse.

use std::time::Duration;

use reqwest::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A client for `url` that follows no redirect, which could carry a secret elsewhere.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    // An error means that one is installed already.
    #[expect(deprecated, reason = "async-nats is built on ring too, and the other provider needs cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    // A proxy from the environment would be handed secrets that were meant to stay on this machine.
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    // Loading the system's certificates takes longer than a whole request.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// An error and what lies under it, where the real cause usually is.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
