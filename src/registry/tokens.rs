//! Tokens, and the first one of a data folder.

use std::path::PathBuf;

use base64::Engine;

use super::{Call, Registry, Write};
use crate::api::{CreateToken, CreatedToken, ListTokens, TokenDetails, Tokens, Written, first_page};
use crate::decide::Command;
use crate::log::{Folder, random, write_private};
use crate::model::{Caller, Code, Digest, Error, Grant, Result, TokenId};

/// The name and subject of the token that the daemon makes for its operator.
const ADMIN: &str = "admin";

/// The prefix lets secret scanners and people tell what it is.
fn new_secret() -> String {
    format!("pd_{}", base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(random::<32>()))
}

impl Registry {
    pub async fn create_token(&self, call: &Call, request: CreateToken) -> Result<CreatedToken> {
        let CreateToken { name, subject, expires, grants, reason } = request;
        let secret = new_secret();
        let subject = subject.unwrap_or_else(|| name.clone());
        let command = Command::CreateToken {
            name: name.clone(),
            subject: subject.clone(),
            secret: Digest::of(&secret),
            expires,
            grants,
        };
        let outcome = self.write(call, Write::new([command], reason)).await?;
        let id = outcome.token.expect("a token was created");
        if outcome.repeated {
            let error = Error::new(
                Code::TokenAlreadyCreated,
                format!("this request created token {}, whose secret is shown only once", id.0),
            );
            return Err(error.hint("revoke it and create another"));
        }
        Ok(CreatedToken { token: secret, id, name, subject, expires, revision: outcome.revision })
    }

    pub async fn revoke_token(&self, call: &Call, id: TokenId, reason: Option<String>) -> Result<Written> {
        self.write(call, Write::new([Command::RevokeToken(id)], reason)).await.map(Written::from)
    }

    pub fn tokens(&self, call: &Call, request: &ListTokens) -> Result<Tokens> {
        let at = self.revision_at(call, request.at)?;
        let is_admin = call.caller.is_admin();
        let visible = call.state.tokens.iter().take_while(|token| token.since <= at).filter(|token| {
            Some(token.id.0) > request.after && (is_admin || Some(token.id) == call.caller.actor.token)
        });
        let details = visible.map(|token| TokenDetails {
            id: token.id,
            name: token.name.clone(),
            subject: token.caller.actor.subject.to_string(),
            grants: token.caller.grants.clone(),
            created: token.created,
            expires: token.expires,
            revoked: token.revoked.is_some_and(|since| since <= at),
        });
        let (tokens, next) = first_page(details, request.limit, |last| last.id.0);
        Ok(Tokens { tokens, next })
    }

    /// Makes sure that the operator has a way in. A `given` token that is new replaces the one before it.
    pub async fn ensure_admin_token(&self, given: Option<&str>) -> Result<()> {
        let state = self.state();
        match given.map(|secret| (secret, state.token_by_secret(&Digest::of(secret)))) {
            Some((_, Some(known))) if known.revoked.is_some() => {
                tracing::warn!("PROMPTD_ADMIN_TOKEN holds a token that was revoked; it stays revoked")
            }
            Some((secret, None)) => {
                match self.replace_admin_token(secret, "the admin token was set from the environment").await {
                    // Another node of the cluster started with the same one.
                    Err(error) if error.code == Code::TokenExists => {}
                    replaced => replaced?,
                }
            }
            None if state.tokens.is_empty() => drop(self.issue_admin_token("the first start").await?),
            _ => {}
        }
        Ok(())
    }

    /// The file comes first: after a crash between the two, the next start just does both again.
    async fn issue_admin_token(&self, reason: &str) -> Result<PathBuf> {
        let secret = new_secret();
        let path = self.folder.path().join(Folder::ADMIN_TOKEN);
        write_private(&path, format!("{secret}\n").as_bytes())?;
        self.replace_admin_token(&secret, reason).await.map(|()| path)
    }

    async fn replace_admin_token(&self, secret: &str, reason: &str) -> Result<()> {
        let call = self.call_as(Caller::system());
        let old = call.state.tokens.iter().filter(|token| token.name == ADMIN && *token.caller.actor.subject == *ADMIN);
        let name = ADMIN.into();
        let subject = ADMIN.into();
        let new = Command::CreateToken {
            name,
            subject,
            secret: Digest::of(secret),
            expires: None,
            grants: vec![Grant::admin()],
        };
        let commands = old.map(|token| Command::RevokeToken(token.id)).chain([new]);
        self.write(&call, Write::new(commands, Some(reason.into()))).await.map(drop)
    }
}

/// For a stopped daemon: revokes the operator's token and writes a new one. Gives the file that holds it.
pub async fn reset_admin_token(data: &std::path::Path) -> Result<PathBuf> {
    if !data.join(Folder::LOG).is_file() {
        return Err(Error::new(Code::NoData, format!("{} is not a promptd data folder", data.display())));
    }
    if data.join(super::writer::MEMBER_FILE).exists() {
        let message = format!("{} belongs to a cluster, which a commit made here would not reach", data.display());
        return Err(Error::new(Code::ClusterNode, message).hint("start a node with a new PROMPTD_ADMIN_TOKEN"));
    }
    let registry = Registry::open(Folder::lock(data)?, &Default::default(), &Default::default())?;
    registry.issue_admin_token("the admin token was reset offline").await
}
