//! Tokens, without their secrets.

use std::sync::Arc;

use crate::model::{Caller, Code, Error, Result, Time, TokenId};

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub caller: Arc<Caller>,
    pub created: Time,
    pub expires: Option<Time>,
    /// The revisions that created and revoked it.
    pub since: u64,
    pub revoked: Option<u64>,
}

impl Token {
    pub fn check_valid(&self, now: Time) -> Result<()> {
        match self.expires {
            _ if self.revoked.is_some() => Err(Error::new(Code::TokenRevoked, "this token was revoked")),
            Some(end) if end <= now => Err(Error::new(Code::TokenExpired, format!("this token expired at {end}"))),
            _ => Ok(()),
        }
    }
}
