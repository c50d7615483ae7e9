//! Scopes: where a layer applies.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::{check_title, checked_text, nfc, quoted};
use super::{Code, Error, Result};

/// Widest first. The narrowest live layer wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Base,
    Server,
    Project,
    Agent,
    Tool,
    User,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope(Arc<str>);
checked_text!(Scope, "`base`, `server`, `project:P`, `project:P/agent:A`, `project:P/agent:A/tool:T` or `user:U`.");

/// The base.
impl Default for Scope {
    fn default() -> Self {
        static BASE: LazyLock<Scope> = LazyLock::new(|| Scope("base".into()));
        BASE.clone()
    }
}

impl Scope {
    pub fn server() -> Self {
        Self("server".into())
    }

    pub fn is_base(&self) -> bool {
        &*self.0 == "base"
    }

    /// A layered render asks this dozens of times. No id holds a `/`, so the first byte and their count settle it.
    pub fn level(&self) -> Level {
        match self.as_bytes()[0] {
            b'b' => Level::Base,
            b's' => Level::Server,
            b'u' => Level::User,
            _ => [Level::Project, Level::Agent, Level::Tool][self.bytes().filter(|byte| *byte == b'/').count()],
        }
    }

    /// A prompt at this scope, for a message: `` `team/faq` at `project:shop` ``.
    pub fn describe(&self, prompt: impl fmt::Display) -> String {
        if self.is_base() { format!("`{prompt}`") } else { format!("`{prompt}` at `{self}`") }
    }

    /// The scopes to read with so that a layer at this one applies, as `Scopes::named` gives them.
    pub fn chain(&self) -> Vec<Scope> {
        if self.level() <= Level::Server {
            return Vec::new();
        }
        let ends = self.match_indices('/').map(|(end, _)| end).chain([self.len()]);
        ends.take(2).map(|end| Self(self[..end].into())).collect()
    }

    /// The tool that a tool's scope is about.
    pub fn tool(&self) -> Option<&str> {
        (self.level() == Level::Tool).then(|| self.rsplit_once('/')?.1.strip_prefix("tool:"))?
    }
}

fn check_id(what: &str, id: &str) -> Result<()> {
    check_title(what, id)?;
    if id.contains(['/', '*']) {
        return Err(Error::new(Code::InvalidScope, format!("invalid {what} {}: it holds `/` or `*`", quoted(id))));
    }
    Ok(())
}

impl FromStr for Scope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "" | "base" | "deployment" => return Ok(Self::default()),
            "server" => return Ok(Self::server()),
            _ => {}
        }
        let parts: Vec<_> = text.splitn(4, '/').map(|part| part.split_once(':').unwrap_or((part, ""))).collect();
        let levels: Vec<&str> = parts.iter().map(|(level, _)| *level).collect();
        if !matches!(levels[..], ["user" | "project"] | ["project", "agent"] | ["project", "agent", "tool"]) {
            let forms = "use base, server, project:P, project:P/agent:A, project:P/agent:A/tool:T or user:U";
            return Err(Error::new(Code::InvalidScope, format!("invalid scope {}: {forms}", quoted(text))));
        }
        parts.iter().try_for_each(|(level, id)| check_id(level, id))?;
        Ok(Self(nfc(text)))
    }
}

/// Whom a read is for. The `server` layer always applies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scopes {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Needs `project`. Brings in the agent's tool layers too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

impl Scopes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Names the project and agent, or the user, of `scope`.
    pub fn add(&mut self, scope: &Scope) {
        for (level, id) in scope.split('/').filter_map(|part| part.split_once(':')) {
            match level {
                "project" => self.project = Some(id.into()),
                "agent" => self.agent = Some(id.into()),
                "user" => self.user = Some(id.into()),
                _ => {}
            }
        }
    }

    /// The scopes that were named, widest first.
    pub fn named(&self) -> Result<Vec<Scope>> {
        let mut scopes = Vec::new();
        let mut add = |level: &str, id: &str, parts: &[&str]| {
            check_id(level, id).map(|()| scopes.push(Scope(nfc(&parts.concat()))))
        };
        if let Some(project) = &self.project {
            add("project", project, &["project:", project])?;
        }
        match (&self.project, &self.agent) {
            (Some(project), Some(agent)) => add("agent", agent, &["project:", project, "/agent:", agent])?,
            (None, Some(_)) => return Err(Error::new(Code::InvalidScope, "an agent belongs to a project: name both")),
            (_, None) => {}
        }
        if let Some(user) = &self.user {
            add("user", user, &["user:", user])?;
        }
        Ok(scopes)
    }
}
