//! Creating and revoking tokens.

use super::Transaction;
use crate::model::name::check_title;
use crate::model::{Caller, Code, Digest, Error, Event, Grant, Result, Time, TokenId, encode, limits};

impl Transaction<'_> {
    pub(super) fn create_token(
        &mut self,
        name: &str,
        subject: &str,
        secret: Digest,
        expires: Option<Time>,
        grants: &[Grant],
    ) -> Result<()> {
        self.caller.require_admin()?;
        check_title("token name", name)?;
        check_title("subject", subject)?;
        let invalid = |field, message: &str| Err(Error::new(Code::InvalidToken, message).in_field(field));
        if Caller::is_reserved_subject(subject) {
            return invalid("subject", "`system` and subjects that start with `source:` are the daemon's own");
        }
        if expires.is_some_and(|end| end <= self.before.now) {
            return invalid("expires", "that time has passed");
        }
        if grants.is_empty() || grants.iter().any(|grant| grant.permissions.is_empty() || grant.names.is_empty()) {
            return invalid("grants", "a token needs a grant, and each grant a permission and a name pattern");
        }
        for (index, grant) in grants.iter().enumerate() {
            grant
                .check_patterns()
                .map_err(|error| error.map_parts(|part| part.within_field(format!("grants[{index}]"))))?;
        }
        if self.state.token_by_secret(&secret).is_some() {
            return Err(Error::new(Code::TokenExists, "that secret has been used for another token"));
        }
        let grants = encode(&grants);
        limits::check_size("the list of grants", grants.len(), limits::DOCUMENT_BYTES)?;
        let token = TokenId(self.state.tokens().len() as u32);
        let grants = self.blobs.put(grants);
        let expires = expires.map(|end| end.0);
        self.emit(Event::TokenCreated { token, name: name.into(), subject: subject.into(), secret, expires, grants });
        self.outcome.token = Some(token);
        Ok(())
    }

    pub(super) fn revoke_token(&mut self, id: TokenId) -> Result<()> {
        // Whoever finds a token leaked can revoke it with that token.
        if self.caller.actor.token != Some(id) {
            self.caller.require_admin()?;
        }
        let token = self
            .state
            .token(id)
            .ok_or_else(|| Error::new(Code::TokenNotFound, format!("there is no token {}", id.0)))?;
        if token.revoked.is_none() {
            self.emit(Event::TokenRevoked { token: id });
        }
        Ok(())
    }
}
