//! The names that one registry uses on a server.

use async_nats::Subject;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::name::quoted;
use crate::model::{Code, Error, Name, Result};

const PREFIX_BYTES: usize = 64;

/// Escaping all else keeps a subject ASCII, which every client and permission list can spell.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Subjects {
    prefix: String,
    pub head: Subject,
    /// The start of the daemon's own reply subjects.
    pub inbox: String,
    pub stream: String,
}

impl Subjects {
    pub fn new(prefix: &str) -> Result<Self> {
        // One lower-case token, so that no two prefixes give one stream name or overlapping subjects.
        let is_valid = prefix.len() <= PREFIX_BYTES
            && prefix.starts_with(|first: char| first.is_ascii_alphanumeric())
            && prefix.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
        if !is_valid {
            let rule = format!("up to {PREFIX_BYTES} of a-z, 0-9, `-` and `_`, starting with a letter or digit");
            return Err(Error::new(Code::InvalidSetting, format!("--nats-prefix {}: use {rule}", quoted(prefix))));
        }
        Ok(Self {
            prefix: prefix.into(),
            head: format!("{prefix}.head").into(),
            inbox: format!("_INBOX.{prefix}"),
            stream: format!("{}_EVENTS", prefix.to_ascii_uppercase()),
        })
    }

    pub fn event(&self, name: &Name) -> Subject {
        let mut subject = format!("{}.events", self.prefix);
        for segment in name.split('/') {
            subject.push('.');
            subject.extend(utf8_percent_encode(segment, ESCAPED));
        }
        subject.into()
    }

    pub fn all_events(&self) -> String {
        format!("{}.events.>", self.prefix)
    }

    pub fn all_requests(&self) -> String {
        format!("{}.api.*", self.prefix)
    }

    /// A caller chooses its reply subject, and the answer is published with the daemon's rights. So none goes
    /// to the server's own API, to the daemon's inbox, or to the subjects of a registry with any prefix.
    pub fn may_reply_to(&self, subject: &str) -> bool {
        let is_registrys = matches!(subject.split('.').nth(1), Some("events" | "head" | "api" | "log" | "cluster"));
        let is_own = subject.strip_prefix(&self.inbox).is_some_and(|rest| rest.starts_with('.'));
        !subject.starts_with('$') && !is_own && (!is_registrys || subject.starts_with('_'))
    }
}
