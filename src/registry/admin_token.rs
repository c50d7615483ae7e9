//! The operator's token: the first one of a data folder, and its replacements.

use std::path::PathBuf;

use base64::Engine;

use super::Registry;
use crate::decide::{Command, Write};
use crate::log::{Folder, random, write_private};
use crate::model::{Caller, Code, Digest, Error, Grant, Result, limits};

/// The name and subject of the token that the daemon makes for its operator.
const ADMIN: &str = "admin";

/// The prefix lets secret scanners and people tell what it is.
pub fn new_secret() -> String {
    format!("pd_{}", base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(random::<32>()))
}

fn is_short(secret: &str) -> bool {
    secret.chars().count() < limits::SHORTEST_TOKEN_CHARACTERS
}

fn too_short() -> Error {
    let message = format!(
        "PROMPTD_ADMIN_TOKEN has under {} characters, so it could be guessed",
        limits::SHORTEST_TOKEN_CHARACTERS
    );
    Error::new(Code::InvalidSetting, message).hint("`openssl rand -hex 32` makes a good one")
}

impl Registry {
    /// Makes sure that the operator has a way in. A `given` token that is new replaces the one before it.
    pub async fn ensure_admin_token(&self, given: Option<&str>) -> Result<()> {
        let state = self.call_as_system().state;
        match given.map(|secret| (secret, state.token_by_secret(&Digest::of(secret)))) {
            Some((_, Some(known))) if known.revoked.is_some() => {
                tracing::warn!("PROMPTD_ADMIN_TOKEN holds a token that was revoked; it stays revoked")
            }
            // It is valid with or without the variable, so refusing to start would protect nothing.
            Some((secret, Some(_))) if is_short(secret) => {
                tracing::warn!("{}; give it a longer one", too_short().message)
            }
            Some((secret, None)) if is_short(secret) => return Err(too_short()),
            Some((secret, None)) => {
                match self.replace_admin_token(secret, "the admin token was set from the environment").await {
                    // Another node of the cluster started with the same one.
                    Err(error) if error.code == Code::TokenExists => {}
                    replaced => replaced?,
                }
            }
            None if state.tokens().len() == 0 => drop(self.issue_admin_token("the first start").await?),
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
        let old = call.state.tokens().filter(|token| token.name == ADMIN && *token.caller.actor.subject == *ADMIN);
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
    let registry = Registry::open(Folder::lock(data)?, None, &Default::default(), None)?;
    registry.issue_admin_token("the admin token was reset offline").await
}
