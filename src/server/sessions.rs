//! Signing a browser in, so that it never keeps a token.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::response::Response;
use axum::routing::post;
use parking_lot::Mutex;

use super::http::{Input, Json, Operation, Output, Parts, Received, Routes, problem};
use crate::api::console::{SignInCode, StartedSession};
use crate::log::random;
use crate::model::{Code, Digest, Error, Result, Time};
use crate::registry::{Registry, now};

const CODE_PREFIX: &str = "pd_code.";
const CODE_MILLIS: i64 = 2 * 60 * 1000;
/// One more replaces the token's oldest.
const CODES_PER_TOKEN: usize = 8;

pub fn add(routes: &mut Routes) {
    routes.of::<SignInCodes>().add(
        "POST /v1/sign-in-codes",
        "Make a one-time sign-in code",
        |codes, _, Secret(secret)| async move { codes.issue(&secret).map(Json) },
    );

    // A code is no token, so this route checks its own.
    routes.add_raw("/v1/sessions", post(start_session));
    let mut operation =
        routes.describe("POST", "/v1/sessions", "Start a session, with a token or a code as the bearer");
    operation.answer::<StartedSession>(200, "Done");
    operation.problems();
}

async fn start_session(State(parts): State<Arc<Parts>>, headers: HeaderMap) -> Response {
    let secret = bearer(&headers);
    let token = if secret.starts_with(CODE_PREFIX) {
        parts.get::<SignInCodes>().redeem(secret)
    } else {
        parts.registry.signing_in(secret)
    };
    token
        .and_then(|token| parts.registry.start_session(token))
        .map_or_else(|error| problem(&error), |session| Json(session).write())
}

fn bearer(headers: &HeaderMap) -> &str {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).unwrap_or_default().1.trim()
}

/// The token as it was sent.
struct Secret(String);

impl Input for Secret {
    fn read(request: &Received) -> Result<Self> {
        Ok(Self(bearer(&request.parts.headers).into()))
    }

    fn describe(_: &mut Operation) {}
}

struct UnusedCode {
    code: Digest,
    token: Digest,
    expires: Time,
}

pub struct SignInCodes {
    registry: Arc<Registry>,
    /// Oldest first.
    unused: Mutex<Vec<UnusedCode>>,
}

impl SignInCodes {
    pub fn new(registry: &Arc<Registry>) -> Self {
        Self { registry: registry.clone(), unused: Mutex::default() }
    }

    fn issue(&self, secret: &str) -> Result<SignInCode> {
        let token = self.registry.signing_in(secret)?;
        let now = now();
        let code = format!("{CODE_PREFIX}{}", hex::encode(random::<16>()));
        let expires = Time(now.0 + CODE_MILLIS);
        let mut codes = self.unused.lock();
        codes.retain(|it| now < it.expires);
        let own: Vec<usize> = (0..codes.len()).filter(|index| codes[*index].token == token).collect();
        if own.len() >= CODES_PER_TOKEN {
            codes.remove(own[0]);
        }
        codes.push(UnusedCode { code: Digest::of(&code), token, expires });
        Ok(SignInCode { code, expires })
    }

    fn redeem(&self, code: &str) -> Result<Digest> {
        let code = Digest::of(code);
        let now = now();
        let mut codes = self.unused.lock();
        let found = codes.iter().position(|it| it.code == code && now < it.expires);
        found.map(|index| codes.remove(index).token).ok_or_else(|| {
            Error::new(Code::UnknownCode, "this sign-in link was used already, or has expired")
                .hint("`promptd open` makes a new one")
        })
    }
}
