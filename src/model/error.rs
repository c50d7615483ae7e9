//! The one error type, sorted by what the caller does next.

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, Code, Name, Scope};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The request cannot be parsed.
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    /// Lost a race. Read again, then retry.
    Conflict,
    TooLarge,
    /// Understood and refused. The same request will be refused again.
    Refused,
    /// Too much is waiting. Nothing changed, so a retry is safe.
    Busy,
    /// A model provider failed.
    Provider,
    /// A write may or may not have landed. Retry it with the same idempotency key.
    Unavailable,
    /// Stored data is damaged.
    Corrupt,
}

impl ErrorKind {
    const STATUSES: [(Self, u16); 11] = [
        (Self::Malformed, 400),
        (Self::Unauthenticated, 401),
        (Self::Forbidden, 403),
        (Self::NotFound, 404),
        (Self::Conflict, 409),
        (Self::TooLarge, 413),
        (Self::Refused, 422),
        (Self::Busy, 429),
        (Self::Corrupt, 500),
        (Self::Provider, 502),
        (Self::Unavailable, 503),
    ];

    pub fn status(self) -> u16 {
        Self::STATUSES.iter().find(|(kind, _)| *kind == self).map_or(500, |(_, status)| *status)
    }

    pub fn from_status(status: u16) -> Self {
        let other = if status < 500 { Self::Malformed } else { Self::Unavailable };
        Self::STATUSES.iter().find(|(_, known)| *known == status).map_or(other, |(kind, _)| *kind)
    }
}

/// Where in the author's text something was found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// A path such as `messages[0].role`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.file.clone(),
            self.prompt.as_ref().map(|prompt| format!("prompt `{prompt}`")),
            self.section.as_ref().map(|section| format!("section `{section}`")),
            self.field.as_ref().map(|field| format!("field `{field}`")),
            self.line.map(|line| format!("line {line}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// Boxed so that a `Result` stays small on the hot paths. Never holds a secret or a variable's value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error(Box<Cause>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub kind: ErrorKind,
    /// Stable: programs may match on it.
    pub code: Code,
    pub message: String,
    pub place: Place,
    pub hint: Option<String>,
    /// The errors that `message` lists, if this is several in one.
    parts: Vec<Error>,
    /// The same error in more detail, for a caller who may know of all that it mentions.
    #[serde(skip)]
    detailed: Option<Error>,
    /// The prompts and scopes that `message` names, apart from those that the request itself named.
    #[serde(skip)]
    mentions: Vec<Mention>,
}

/// A prompt at a scope, as an error names it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    pub name: Name,
    pub scope: Scope,
}

impl Deref for Error {
    type Target = Cause;

    fn deref(&self) -> &Cause {
        &self.0
    }
}

impl Error {
    pub fn new(code: Code, message: impl fmt::Display) -> Self {
        let kind = code.kind();
        let message = message.to_string();
        Self(Box::new(Cause {
            kind,
            code,
            message,
            place: Place::default(),
            hint: None,
            parts: Vec::new(),
            detailed: None,
            mentions: Vec::new(),
        }))
    }

    pub fn forbidden(message: impl fmt::Display) -> Self {
        Self::new(Code::Forbidden, message)
    }

    pub fn too_large(message: impl fmt::Display) -> Self {
        Self::new(Code::TooLarge, message)
    }

    pub fn busy(message: impl fmt::Display) -> Self {
        Self::new(Code::Busy, message)
    }

    pub fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(Code::Corrupt, message)
    }

    /// One error that lists them all, or `Ok` if there are none.
    pub fn all(mut errors: Vec<Error>) -> Result<()> {
        if errors.len() <= 1 {
            return errors.pop().map_or(Ok(()), Err);
        }
        let errors: Vec<Error> = errors.into_iter().flat_map(Self::into_parts).collect();
        let lines: Vec<String> = errors.iter().map(|error| format!("- {error}")).collect();
        let message = format!("{} problems:\n{}", errors.len(), lines.join("\n"));
        let mut all = Self::new(errors[0].code.clone(), message).with_kind(errors[0].kind);
        all.0.parts = errors;
        Err(all)
    }

    /// Each error that this lists, or just this one. They take its place, and the last one its hint.
    pub fn into_parts(mut self) -> Vec<Error> {
        let mut parts = std::mem::take(&mut self.0.parts);
        let Some(last) = parts.last_mut() else { return vec![self] };
        last.0.hint = last.0.hint.take().or(self.0.hint.take());
        parts.into_iter().map(|part| self.place.file.iter().fold(part.at(&self.place), Self::in_file)).collect()
    }

    pub fn map_parts(self, change: impl FnMut(Error) -> Error) -> Self {
        Self::all(self.into_parts().into_iter().map(change).collect()).expect_err("an error has a part")
    }

    /// For an error that names what the caller may not know of. It says only `public` until `disclosed_to` finds
    /// that the caller may know of all `mentions`, so an error that takes another way out gives nothing away.
    pub fn concealed(mut self, mentions: impl IntoIterator<Item = Mention>, public: impl fmt::Display) -> Self {
        let mut outer = Self::new(self.code.clone(), public).with_kind(self.kind);
        self.0.mentions.extend(mentions);
        outer.0.detailed = Some(self);
        outer
    }

    /// Makes another error of this one, at each level of detail.
    pub fn reworded(mut self, reword: &dyn Fn(&Error) -> Error) -> Self {
        let mut new = reword(&self);
        new.0.mentions = std::mem::take(&mut self.0.mentions);
        new.0.detailed = self.0.detailed.take().map(|detailed| detailed.reworded(reword));
        new
    }

    /// The most detailed form that `caller` may be told. This is the one place where concealed names come out.
    pub fn disclosed_to(mut self, caller: &Caller) -> Self {
        if self.parts.iter().any(|part| part.detailed.is_some()) {
            return self.map_parts(|part| part.disclosed_to(caller));
        }
        let Some(detailed) = self.0.detailed.take().filter(|detailed| detailed.is_fit_for(caller)) else { return self };
        let mut detailed = detailed.disclosed_to(caller).at(&self.place).with_kind(self.kind);
        detailed.0.mentions.append(&mut self.0.mentions);
        detailed.0.hint = self.0.hint.take().or(detailed.0.hint.take());
        self.place.file.iter().fold(detailed, Self::in_file)
    }

    /// Whether `caller` may know of all that it names. For an error that was disclosed to someone else.
    pub fn is_fit_for(&self, caller: &Caller) -> bool {
        self.mentions.iter().all(|it| caller.may_know(&it.name, &it.scope))
            && self.parts.iter().all(|part| part.is_fit_for(caller))
    }

    /// The same error in other words, with no place and no hint.
    pub fn with_message(&self, message: impl fmt::Display) -> Self {
        let mut new = Self::new(self.code.clone(), message).with_kind(self.kind);
        new.0.mentions.clone_from(&self.mentions);
        new
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    // The innermost caller knows the place best, so these fill only what is still empty.

    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.place.file.get_or_insert_with(|| file.to_string());
        self
    }

    pub fn in_prompt(mut self, prompt: impl fmt::Display) -> Self {
        self.0.place.prompt.get_or_insert_with(|| prompt.to_string());
        self
    }

    pub fn in_section(mut self, section: impl fmt::Display) -> Self {
        self.0.place.section.get_or_insert_with(|| section.to_string());
        self
    }

    pub fn in_field(mut self, field: impl fmt::Display) -> Self {
        self.0.place.field.get_or_insert_with(|| field.to_string());
        self
    }

    /// For an error about a field of something that itself lies in the field `outer`.
    pub fn within_field(mut self, outer: impl fmt::Display) -> Self {
        let inner = self.0.place.field.take().map(|inner| format!(".{inner}")).unwrap_or_default();
        self.in_field(format!("{outer}{inner}"))
    }

    pub fn on_line(mut self, line: usize) -> Self {
        self.0.place.line.get_or_insert(line);
        self
    }

    /// An error that already names its prompt came from an included one, and keeps its place.
    pub fn at(mut self, place: &Place) -> Self {
        let own = &mut self.0.place;
        if own.prompt.is_none() {
            own.prompt.clone_from(&place.prompt);
            own.section = own.section.take().or_else(|| place.section.clone());
            own.field = own.field.take().or_else(|| place.field.clone());
            own.line = own.line.or(place.line);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.place != Place::default() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.message)?;
        match &self.hint {
            Some(hint) => write!(f, " (hint: {hint})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

/// "did you mean ...?", if one of `known` is close to `wrong`.
pub fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    // Edit distance is quadratic, and nobody mistypes a long name.
    let short = |name: &&str| name.len() <= 64;
    Some(wrong).filter(short)?;
    let scored = known.into_iter().filter(short).map(|name| (strsim::osa_distance(wrong, name), name));
    let (distance, name) = scored.min()?;
    (distance <= 2 && distance < wrong.len()).then(|| format!("did you mean `{name}`?"))
}
