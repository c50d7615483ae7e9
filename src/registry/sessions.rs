//! Signing a browser in, so that it never keeps a token.
//!
//! A session is the digest of its token's secret and an expiry, signed under the secret key file. It is stored
//! nowhere, so it outlives a restart and ends with its token. Forging one takes both the log and the key file.

use parking_lot::Mutex;

use super::{Call, Registry, now};
use crate::api::console::{Rights, ShowRights, SignInCode, StartedSession};
use crate::log::random;
use crate::model::{Code, Digest, Error, Permission, Result, Time};

const SESSION_PREFIX: &str = "pd_session.";
const CODE_PREFIX: &str = "pd_code.";
const SESSION_MILLIS: i64 = 12 * 60 * 60 * 1000;
const CODE_MILLIS: i64 = 2 * 60 * 1000;
/// One more replaces the token's oldest.
const CODES_PER_TOKEN: usize = 8;

struct UnusedCode {
    code: Digest,
    token: Digest,
    expires: Time,
}

/// The codes that are not yet used, oldest first.
#[derive(Default)]
pub struct Codes(Mutex<Vec<UnusedCode>>);

fn refusal(code: Code, message: &str) -> Error {
    Error::new(code, message)
}

impl Registry {
    /// The digest under which the state knows the token that `secret` is, or is a session of.
    pub(super) fn token_digest(&self, secret: &str) -> Result<Digest> {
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
            Some(_) => Err(refusal(Code::SessionExpired, "this session has expired")),
            None => Err(refusal(Code::UnknownToken, "this session is not known")),
        }
    }

    fn session(&self, token: Digest, expires: Time) -> String {
        let claim = format!("{SESSION_PREFIX}{}.{}", hex::encode(token.0), expires.0);
        format!("{claim}.{}", hex::encode(self.vault.disguise(Digest::of(&claim)).0))
    }

    /// A session cannot sign in again, or it would never end.
    fn signing_in(&self, secret: &str) -> Result<Digest> {
        self.authenticate(secret)?;
        if secret.starts_with(SESSION_PREFIX) {
            return Err(Error::forbidden("a session cannot start another; use its token"));
        }
        Ok(Digest::of(secret))
    }

    pub fn sign_in_code(&self, secret: &str) -> Result<SignInCode> {
        let token = self.signing_in(secret)?;
        let now = now();
        let code = format!("{CODE_PREFIX}{}", hex::encode(random::<16>()));
        let expires = Time(now.0 + CODE_MILLIS);
        let mut codes = self.codes.0.lock();
        codes.retain(|it| now < it.expires);
        let own: Vec<usize> = (0..codes.len()).filter(|index| codes[*index].token == token).collect();
        if own.len() >= CODES_PER_TOKEN {
            codes.remove(own[0]);
        }
        codes.push(UnusedCode { code: Digest::of(&code), token, expires });
        Ok(SignInCode { code, expires })
    }

    /// `secret` is a token or a sign-in code.
    pub fn start_session(&self, secret: &str) -> Result<StartedSession> {
        let token = if secret.starts_with(CODE_PREFIX) { self.redeem_code(secret)? } else { self.signing_in(secret)? };
        let expires = Time(now().0 + SESSION_MILLIS);
        let session = self.session(token, expires);
        // A code's token may have been revoked since.
        self.authenticate(&session)?;
        Ok(StartedSession { session, expires })
    }

    fn redeem_code(&self, code: &str) -> Result<Digest> {
        let code = Digest::of(code);
        let now = now();
        let mut codes = self.codes.0.lock();
        let found = codes.iter().position(|it| it.code == code && now < it.expires);
        found.map(|index| codes.remove(index).token).ok_or_else(|| {
            refusal(Code::UnknownCode, "this sign-in link was used already, or has expired")
                .hint("`promptd open` makes a new one")
        })
    }

    pub fn rights(&self, call: &Call, request: &ShowRights) -> Rights {
        use Permission::*;
        const ALL: [Permission; 10] =
            [Read, Create, Update, Promote, Delete, AgentWrite, ProjectRead, AuditRead, MetricsRead, Admin];
        let caller = &call.caller;
        let scope = request.scope.clone().unwrap_or_default();
        let holds = |permission: &Permission| match (&request.name, &request.label) {
            (Some(name), Some(label)) if matches!(permission, Promote | AgentWrite) => {
                caller.may_move(*permission, name, &scope, label)
            }
            (Some(name), _) => caller.may(*permission, name, &scope),
            (None, _) => caller.grants.iter().any(|grant| grant.has(*permission)),
        };
        let pointer = request.name.as_ref().zip(request.label.as_ref());
        Rights {
            subject: caller.actor.subject.to_string(),
            token: caller.actor.token,
            admin: caller.is_admin(),
            permissions: ALL.into_iter().filter(holds).collect(),
            everywhere: ALL.into_iter().filter(|permission| caller.may_everywhere(*permission)).collect(),
            may_set_label: pointer.map(|(name, label)| caller.may_set_label(name, &scope, label)),
        }
    }
}
