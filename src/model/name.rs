//! Names, labels and references. A value of these types is always valid.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Code, Error, Result, limits};

/// Parses a string where it lies, without a copy.
pub(crate) struct Parsed<T>(pub std::marker::PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> serde::de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Serde and JSON Schema for a type that is written as its `Display` and read by its `FromStr`.
macro_rules! written_as_text {
    ($type:ident, $description:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_string($crate::model::name::Parsed(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "description": $description})
            }
        }
    };
}

/// The same, for a newtype over `Arc<str>`, which also reads as a `str`.
macro_rules! checked_text {
    ($type:ident, $description:literal) => {
        $crate::model::name::written_as_text!($type, $description);

        impl std::ops::Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

pub(crate) use {checked_text, written_as_text};

/// One spelling for text that looks the same: macOS writes file names decomposed.
pub fn nfc(text: &str) -> Arc<str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// The start of refused input, safe to print.
pub fn quoted(text: &str) -> String {
    let start: String = text.chars().take(80).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

/// Checks the free-form name of a section, token, source or document.
pub fn check_title(what: &str, text: &str) -> Result<()> {
    let fault = if text.trim().is_empty() {
        "it is blank".into()
    } else if text.len() > limits::NAME_BYTES {
        format!("the limit is {} bytes", limits::NAME_BYTES)
    } else if text.contains(char::is_control) {
        "it holds a control character".into()
    } else {
        return Ok(());
    };
    Err(Error::new(Code::InvalidName, format!("invalid {what} {}: {fault}", quoted(text))))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);
checked_text!(Name, "Segments joined by `/`, normally `namespace/slug`.");

impl Name {
    /// Characters that no name may hold.
    pub fn refuses(character: char) -> bool {
        character.is_control() || matches!(character, '@' | '|')
    }

    /// Whether this is `agents/<organisation>.<agent>`, where `agent:write` may set labels.
    pub fn is_organisation_agent(&self) -> bool {
        let agent = self.strip_prefix("agents/").filter(|rest| !rest.contains('/'));
        agent.and_then(|rest| rest.split_once('.')).is_some_and(|(owner, agent)| !owner.is_empty() && !agent.is_empty())
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = nfc(text);
        let fault = if name.is_empty() {
            "it is empty".into()
        } else if name.len() > limits::NAME_BYTES {
            format!("it is {} bytes, and the limit is {} bytes", name.len(), limits::NAME_BYTES)
        } else if let Some(character) = name.chars().find(|character| Self::refuses(*character)) {
            format!("it holds {character:?}")
        } else if name.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            "a segment is empty, `.` or `..`".into()
        } else if name.split('/').any(|segment| segment.trim().len() != segment.len()) {
            "a segment starts or ends with a space".into()
        } else {
            return Ok(Self(name));
        };
        Err(Error::new(Code::InvalidName, format!("invalid name {}: {fault}", quoted(text))))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(Arc<str>);
checked_text!(Label, "Letters, digits, `-`, `_` and `.`; not all digits, and not `latest`.");

/// `stable`, the default label of a new prompt.
impl Default for Label {
    fn default() -> Self {
        static STABLE: LazyLock<Label> = LazyLock::new(|| Label("stable".into()));
        STABLE.clone()
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let label = nfc(text);
        let fault = if label.is_empty() || label.len() > limits::LABEL_BYTES {
            format!("it must have 1 to {} bytes", limits::LABEL_BYTES)
        } else if label.bytes().all(|byte| byte.is_ascii_digit()) {
            "digits alone name a version".into()
        } else if &*label == "latest" {
            "`latest` is reserved".into()
        } else if !label.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.')) {
            "use letters, digits, `-`, `_` and `.`".into()
        } else {
            return Ok(Self(label));
        };
        Err(Error::new(Code::InvalidLabel, format!("invalid label {}: {fault}", quoted(text))))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Selector {
    Default,
    Label(Label),
    Version(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub name: Name,
    pub selector: Selector,
}
written_as_text!(Reference, "`name@label`, `name@7`, or `name` for its default label.");

impl Reference {
    pub fn label(name: &Name, label: &Label) -> Self {
        Self { name: name.clone(), selector: Selector::Label(label.clone()) }
    }

    pub fn version(name: &Name, version: u32) -> Self {
        Self { name: name.clone(), selector: Selector::Version(version) }
    }
}

impl From<Name> for Reference {
    fn from(name: Name) -> Self {
        Self { name, selector: Selector::Default }
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, rest)) = text.split_once('@') else {
            return text.parse::<Name>().map(Self::from);
        };
        let selector = if !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit()) {
            let too_big =
                |_| Error::new(Code::InvalidReference, format!("{} is too large for a version", quoted(rest)));
            Selector::Version(rest.parse().map_err(too_big)?)
        } else {
            Selector::Label(rest.parse()?)
        };
        Ok(Self { name: name.parse()?, selector })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.selector {
            Selector::Default => write!(f, "{}", self.name),
            Selector::Label(label) => write!(f, "{}@{label}", self.name),
            Selector::Version(version) => write!(f, "{}@{version}", self.name),
        }
    }
}
