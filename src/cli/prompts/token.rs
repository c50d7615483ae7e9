//! `promptd token`.

use std::path::PathBuf;

use jiff::{Span, SpanRelativeTo, Timestamp};
use reqwest::Method;
use serde_json::json;

use super::input::{Reason, json_argument, word};
use super::layout::{self, joined, or};
use crate::api::{CreateToken, CreatedToken, ListTokens, TokenDetails, WithReason};
use crate::cli::releases::When;
use crate::cli::{DEFAULT_DATA, Session};
use crate::consumer::transport::Remote;
use crate::model::name::quoted;
use crate::model::{At, Code, Error, Grant, Patterns, Permission, Result, Time};
use crate::registry;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a token and print its secret, which is shown only this once
    Create(Box<Create>),
    /// List tokens with their grants
    List(When),
    /// Revoke a token at once
    Revoke {
        /// Its id, or its name if no other live token has that
        token: String,
        #[command(flatten)]
        why: Reason,
    },
    /// Replace a lost admin token, while the daemon is stopped
    Reset {
        /// The folder that holds the log
        #[arg(long, env = "PROMPTD_DATA", default_value = DEFAULT_DATA, value_name = "DIR")]
        data: PathBuf,
    },
}

#[derive(clap::Args)]
#[command(after_help = r#"In a pattern, * stays within a segment and ** matches everything below.

Examples:
  promptd token create support-bot --permission prompt:read --names 'support/**' > bot.token
  promptd token create ci -p prompt:read,prompt:create,prompt:update,prompt:promote --names '**' \
      --labels staging --expires 90d
  promptd token create ops --grants '[{"permissions": ["metrics:read"], "names": "**"}]'"#)]
pub struct Create {
    name: String,
    /// The person or service that the log names [default: NAME]
    #[arg(long)]
    subject: Option<String>,
    /// prompt:read, prompt:create, prompt:update, prompt:promote, prompt:delete, agent:write, project:read,
    /// audit:read, metrics:read or admin; may be repeated
    #[arg(long = "permission", short, value_name = "PERMISSION", value_delimiter = ',')]
    #[arg(value_parser = word::<Permission>, required_unless_present = "grants", requires = "names")]
    permissions: Vec<Permission>,
    /// The prompts or projects that the permissions are for; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "permissions")]
    names: Vec<String>,
    /// The labels that it may move; may be repeated [default: all]
    #[arg(long, value_name = "PATTERN", requires = "permissions")]
    labels: Option<Vec<String>>,
    /// The scopes that it reaches; may be repeated [default: base and server]
    #[arg(long, value_name = "PATTERN", requires = "permissions")]
    scopes: Option<Vec<String>>,
    /// Grants as the API takes them: a JSON list or @FILE
    #[arg(long, value_name = "JSON")]
    grants: Option<String>,
    /// A time such as 2027-06-01T00:00:00Z, or a duration such as 12h or 30d [default: never]
    #[arg(long, value_name = "WHEN", value_parser = expiry)]
    expires: Option<Time>,
    #[command(flatten)]
    why: Reason,
}

fn expiry(text: &str) -> Result<Time, &'static str> {
    let from_now = || {
        let duration = text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())?;
        Timestamp::now().checked_add(duration).map(|time| Time(time.as_millisecond()))
    };
    let forms = "give a time such as 2027-06-01T00:00:00Z, or a duration such as 30m, 12h, 30d or 2w";
    text.parse().or_else(|_| from_now()).map_err(|_| forms)
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create(create) => create.run(session).await?,
            Self::List(When { at }) => session.print_list("tokens", &all(&session.remote()?, at).await?, |tokens| {
                layout::table(["ID", "NAME", "SUBJECT", "STATE", "EXPIRES", "GRANTS"], tokens.iter().map(row))
            }),
            Self::Revoke { token, why: Reason { reason } } => {
                let remote = session.remote()?;
                let id = match token.parse::<u32>() {
                    Ok(id) => id,
                    Err(_) => named(&all(&remote, None).await?, &token)?,
                };
                let request = remote.request(Method::DELETE, &["v1", "tokens", &id.to_string()]);
                let answer = remote.fetch(request.query(&WithReason { reason })).await?;
                layout::written(session, &answer, &format!("Revoked token {id}"));
            }
            Self::Reset { data } => {
                let file = registry::reset_admin_token(&data).await?.display().to_string();
                session.print(&json!({"file": file}), |_| {
                    format!("The old admin token is revoked. The new one is in {file}.")
                });
            }
        }
        Ok(())
    }
}

impl Create {
    async fn run(self, session: &Session) -> Result<()> {
        let mut grants: Vec<Grant> = self.grants.map_or(Ok(Vec::new()), |it| json_argument("--grants", &it))?;
        if !self.permissions.is_empty() {
            grants.push(Grant {
                permissions: self.permissions,
                names: Patterns::new(self.names)?,
                labels: self.labels.map(Patterns::new).transpose()?,
                scopes: self.scopes.map(Patterns::new).transpose()?,
            });
        }
        let request = CreateToken {
            name: self.name,
            subject: self.subject,
            expires: self.expires,
            grants,
            reason: self.why.reason,
        };
        // Only the secret goes to standard output, so that a script can capture it.
        session.print(&session.remote()?.post("tokens", &request).await?, |created: &CreatedToken| {
            let expires = or(created.expires.map(layout::time), "never");
            eprintln!("Created token {} (expires: {expires}). Its secret is shown only now.", created.id.0);
            created.token.clone()
        });
        Ok(())
    }
}

async fn all(remote: &Remote, at: Option<At>) -> Result<Vec<TokenDetails>> {
    remote.list("tokens", &ListTokens { at, ..ListTokens::default() }, usize::MAX).await
}

fn state(token: &TokenDetails) -> &'static str {
    match token.expires {
        _ if token.revoked => "revoked",
        Some(Time(end)) if end <= Timestamp::now().as_millisecond() => "expired",
        _ => "live",
    }
}

fn named(tokens: &[TokenDetails], name: &str) -> Result<u32> {
    let ids: Vec<u32> = tokens.iter().filter(|it| it.name == name && state(it) == "live").map(|it| it.id.0).collect();
    match ids[..] {
        [id] => Ok(id),
        [] => Err(Error::new(Code::TokenNotFound, format!("no live token is named {}", quoted(name)))),
        _ => {
            let message = format!("several tokens are named {}: {}", quoted(name), joined(ids, ", "));
            Err(Error::new(Code::AmbiguousName, message).hint("revoke one by its id"))
        }
    }
}

fn row(token: &TokenDetails) -> [String; 6] {
    let grant = |grant: &Grant| {
        let limits = [("on", Some(&grant.names)), ("labels", grant.labels.as_ref()), ("scopes", grant.scopes.as_ref())];
        let limits =
            limits.into_iter().filter_map(|(word, limit)| Some(format!("{word} {}", joined(limit?.iter(), ","))));
        format!("{} {}", joined(&grant.permissions, ","), joined(limits, " "))
    };
    [
        token.id.0.to_string(),
        token.name.clone(),
        token.subject.clone(),
        state(token).into(),
        or(token.expires.map(layout::time), "never"),
        joined(token.grants.iter().map(grant), "; "),
    ]
}
