//! Who asks: tokens, and the sessions that stand for them in a browser.
//!
//! A session is the digest of its token's secret and an expiry, signed under the secret key file. It is stored
//! nowhere, so it outlives a restart and ends with its token. Forging one takes both the log and the key file.

use std::sync::Arc;

use super::{Registry, Vault, now};
use crate::api::console::StartedSession;
use crate::model::{Actor, Caller, Code, Digest, Error, RequestId, Result, Time, limits};
use crate::state::State;

const SESSION_PREFIX: &str = "pd_session.";
const SESSION_MILLIS: i64 = 12 * 60 * 60 * 1000;

/// One request: who asks, and the one state that all its reads see. An edge passes it on, and cannot look inside.
#[derive(Clone)]
pub struct Call {
    pub(super) caller: Arc<Caller>,
    pub(super) state: Arc<State>,
    pub(super) request: Option<RequestId>,
    pub(super) is_cut_off: bool,
}

impl Call {
    pub fn new(caller: Arc<Caller>, state: Arc<State>) -> Self {
        Self { caller, state, request: None, is_cut_off: false }
    }

    pub fn actor(&self) -> &Actor {
        &self.caller.actor
    }

    pub fn revision(&self) -> u64 {
        self.state.revision()
    }

    /// Makes the write of this call safe to retry. `request` is all that was asked, in any fixed form.
    pub fn with_key(mut self, key: &[u8], request: &[&[u8]]) -> Result<Self> {
        limits::check_size("the idempotency key", key.len(), limits::IDEMPOTENCY_KEY_BYTES)?;
        let of = |parts: &[&[u8]]| Digest::of(parts.iter().flat_map(|part| Digest::of(part).0).collect::<Vec<u8>>());
        self.request =
            Some(RequestId { key: of(&[self.caller.actor.subject.as_bytes(), key]), fingerprint: of(request) });
        Ok(self)
    }

    /// For a write that is not the one which the idempotency key stands for.
    pub fn without_key(&self) -> Self {
        Self { request: None, ..self.clone() }
    }

    /// For a request that holds a secret. Its plain fingerprint in the log would let a reader test guesses.
    pub fn with_secret(mut self, vault: &Vault) -> Self {
        self.request.iter_mut().for_each(|request| request.fingerprint = vault.keyed_digest(request.fingerprint));
        self
    }

    /// The caller, without the state, for holding on to over a long time.
    pub fn identity(&self) -> Identity {
        Identity(self.caller.clone())
    }
}

/// A caller that has been authenticated once. See `Registry::call_again`.
#[derive(Clone)]
pub struct Identity(Arc<Caller>);

impl Registry {
    pub fn authenticate(&self, secret: &str) -> Result<Call> {
        self.check_started()?;
        let state = self.writer.published.state.load_full();
        let token = state.token_by_secret(&self.token_digest(secret)?);
        let token = token.ok_or_else(|| Error::new(Code::UnknownToken, "this token is not known"))?;
        token.check_valid(now())?;
        Ok(Call { caller: token.caller.clone(), state, request: None, is_cut_off: self.staleness().is_some() })
    }

    /// As `authenticate`, from the value of an `Authorization` header.
    pub fn authenticate_header(&self, header: Option<&str>) -> Result<Call> {
        match header.and_then(|value| value.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => self.authenticate(secret.trim()),
            _ => Err(Error::new(Code::MissingToken, "send the header `Authorization: Bearer TOKEN`")),
        }
    }

    /// On the newest state. Fails once the token is revoked or has expired.
    pub fn call_again(&self, Identity(caller): &Identity) -> Result<Call> {
        let call = Call { is_cut_off: self.staleness().is_some(), ..self.call_as(caller.clone()) };
        call.state.check_caller(caller, now()).map(|()| call)
    }

    /// The same request on the newest state, as after its own write.
    pub fn renewed(&self, call: &Call) -> Call {
        Call { state: self.writer.published.state.load_full(), ..call.clone() }
    }

    /// For a watched source. `forced_by` acts in its place, to let its files win their conflicts.
    pub fn call_as_source(&self, source: &str, forced_by: Option<&Call>) -> Call {
        self.call_as(forced_by.map_or_else(|| Caller::source(source), |call| call.caller.forcing(source)))
    }

    pub fn call_as_system(&self) -> Call {
        self.call_as(Caller::system())
    }

    pub(super) fn call_as(&self, caller: impl Into<Arc<Caller>>) -> Call {
        Call::new(caller.into(), self.writer.published.state.load_full())
    }

    /// The digest that `start_session` takes. A session cannot sign in again, or it would never end.
    pub fn signing_in(&self, secret: &str) -> Result<Digest> {
        self.authenticate(secret)?;
        if secret.starts_with(SESSION_PREFIX) {
            return Err(Error::forbidden("a session cannot start another; use its token"));
        }
        Ok(Digest::of(secret))
    }

    pub fn start_session(&self, token: Digest) -> Result<StartedSession> {
        let expires = Time(now().0 + SESSION_MILLIS);
        let session = self.session(token, expires);
        // The token may have been revoked since it made a sign-in code.
        self.authenticate(&session)?;
        Ok(StartedSession { session, expires })
    }

    /// The digest under which the state knows the token that `secret` is, or is a session of.
    fn token_digest(&self, secret: &str) -> Result<Digest> {
        let Some(fields) = secret.strip_prefix(SESSION_PREFIX) else { return Ok(Digest::of(secret)) };
        let read = || {
            let mut fields = fields.split('.');
            let mut token = Digest::default();
            hex::decode_to_slice(fields.next()?, &mut token.0).ok()?;
            let expires = Time(fields.next()?.parse().ok()?);
            // Comparing digests leaks nothing about the signature through timing.
            (Digest::of(self.session(token, expires)) == Digest::of(secret)).then_some((token, expires))
        };
        match read() {
            Some((token, expires)) if now() < expires => Ok(token),
            Some(_) => Err(Error::new(Code::SessionExpired, "this session has expired")),
            None => Err(Error::new(Code::UnknownToken, "this session is not known")),
        }
    }

    fn session(&self, token: Digest, expires: Time) -> String {
        let claim = format!("{SESSION_PREFIX}{}.{}", hex::encode(token.0), expires.0);
        format!("{claim}.{}", hex::encode(self.vault.keyed_digest(Digest::of(&claim)).0))
    }
}
