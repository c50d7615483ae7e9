//! What each event means to the rest of the code.
//!
//! Policies, feeds, `verify` and erasure all ask `Event::meaning`. It has no catch-all arm and no defaults, so a new
//! event does not compile until someone has said whether it can change what is served.

use super::{
    Digest, DocumentKind, Erasure, Event, Manifest, Part, PromptId, Result, ScopeId, SourceFile, Store, TokenId,
};

pub struct Meaning<'a> {
    /// The two halves of the type that users see, such as `label` and `moved`.
    pub kind: [&'static str; 2],
    pub topic: Topic<'a>,
    /// Whether it can change what some reference serves. Such an event meets the policies, and a proposal holds it back.
    pub is_promotion: bool,
    payload: Payload<'a>,
}

/// What an event is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic<'a> {
    /// A prompt as a whole.
    Prompt(PromptId),
    /// A prompt at one scope.
    Line(PromptId, ScopeId),
    Scope(ScopeId),
    Proposal(u32),
    Document(DocumentKind, &'a str),
    Token(TokenId),
    File(&'a SourceFile),
    Nothing,
}

/// The blobs that an event names.
enum Payload<'a> {
    None,
    /// Stays on disk until someone asks for it.
    Stored(Part, Option<&'a Digest>),
    /// Becomes a part of the state, so `State::apply` needs it.
    Applied(Part, Option<&'a Digest>),
    /// A version's content, and perhaps its description.
    Content(Part, &'a Manifest, Option<&'a Digest>),
    /// The blobs of the events that a proposal holds back, and its warnings.
    Held(&'a [Event], Option<&'a Digest>),
}

impl Event {
    pub fn meaning<'a>(&'a self) -> Meaning<'a> {
        let promotion = |kind, topic, payload| Meaning { kind, topic, is_promotion: true, payload };
        let record = |kind, topic, payload| Meaning { kind, topic, is_promotion: false, payload };
        match self {
            Self::PromptRenamed { prompt, .. } => {
                promotion(["prompt", "renamed"], Topic::Prompt(*prompt), Payload::None)
            }
            Self::PromptArchived { prompt } => promotion(["prompt", "archived"], Topic::Prompt(*prompt), Payload::None),
            Self::PromptRestored { prompt } => promotion(["prompt", "restored"], Topic::Prompt(*prompt), Payload::None),
            Self::DefaultChanged { prompt, .. } => {
                promotion(["prompt", "default_changed"], Topic::Prompt(*prompt), Payload::None)
            }
            Self::VersionWithdrawn { prompt, .. } => {
                promotion(["version", "withdrawn"], Topic::Prompt(*prompt), Payload::None)
            }
            Self::LabelMoved { prompt, scope, .. } => {
                promotion(["label", "moved"], Topic::Line(*prompt, *scope), Payload::None)
            }
            Self::DocumentSet { kind, id, body } => {
                let name = [kind.as_str(), if body.is_some() { "set" } else { "removed" }];
                let topic = Topic::Document(*kind, id);
                match kind {
                    // Templates read projects.
                    DocumentKind::Project => promotion(name, topic, Payload::Stored(Part::Document, body.as_ref())),
                    DocumentKind::Policy
                    | DocumentKind::Webhook
                    | DocumentKind::Provider
                    | DocumentKind::Model
                    | DocumentKind::Setting => record(name, topic, Payload::Applied(Part::Document, body.as_ref())),
                }
            }

            Self::PromptCreated { prompt, .. } => record(["prompt", "created"], Topic::Prompt(*prompt), Payload::None),
            Self::PromptDescribed { prompt, details, scope } => {
                let topic = scope.map_or(Topic::Prompt(*prompt), |scope| Topic::Line(*prompt, scope));
                record(["prompt", "described"], topic, Payload::Applied(Part::Description, Some(details)))
            }
            Self::ScopeCreated { scope, text } => {
                record(["scope", "created"], Topic::Scope(*scope), Payload::Applied(Part::Scope, Some(text)))
            }
            Self::VersionSaved { prompt, scope, content, .. } => record(
                ["version", "saved"],
                Topic::Line(*prompt, *scope),
                Payload::Content(Part::Content, content, None),
            ),
            Self::VersionEvaluated { prompt, scope, evaluation, .. } => {
                let payload = Payload::Stored(Part::Evaluation, Some(evaluation));
                record(["version", "evaluated"], Topic::Line(*prompt, *scope), payload)
            }
            Self::RunRecorded { prompt, scope, .. } => {
                let topic = prompt.map_or(Topic::Nothing, |prompt| Topic::Line(prompt, *scope));
                record(["run", "recorded"], topic, Payload::None)
            }
            Self::ProposalOpened { proposal, held, warnings, .. } => {
                record(["proposal", "opened"], Topic::Proposal(*proposal), Payload::Held(held, warnings.as_ref()))
            }
            Self::ProposalClosed { proposal, approved } => {
                let verdict = if *approved { "approved" } else { "rejected" };
                record(["proposal", verdict], Topic::Proposal(*proposal), Payload::None)
            }
            // An erasure is refused while a label serves the text, and no policy may keep a user's data.
            Self::Erased(Erasure::Text { .. }) => record(["text", "erased"], Topic::Nothing, Payload::None),
            Self::Erased(Erasure::Scope { .. }) => record(["scope", "erased"], Topic::Nothing, Payload::None),
            Self::Erased(Erasure::Grants { token, grants }) => {
                record(["token", "narrowed"], Topic::Token(*token), Payload::Applied(Part::Grants, Some(grants)))
            }
            Self::FileAccepted { file, .. } => record(["file", "accepted"], Topic::File(file), Payload::None),
            Self::FileRefused { file, cause, .. } => {
                record(["file", "refused"], Topic::File(file), Payload::Stored(Part::RefusalCause, Some(cause)))
            }
            Self::FileForgotten { file } => record(["file", "forgotten"], Topic::File(file), Payload::None),
            Self::FileClaimed { prompt, scope, content, details, .. } => {
                let payload = Payload::Content(Part::FileClaim, content, details.as_ref());
                record(["file", "claimed"], Topic::Line(*prompt, *scope), payload)
            }
            Self::TokenCreated { token, grants, .. } => {
                record(["token", "created"], Topic::Token(*token), Payload::Applied(Part::Grants, Some(grants)))
            }
            Self::TokenRevoked { token } => record(["token", "revoked"], Topic::Token(*token), Payload::None),
        }
    }

    /// Such as `label.moved`.
    pub fn kind(&self) -> String {
        self.meaning().kind.join(".")
    }

    pub fn topic(&self) -> Topic<'_> {
        self.meaning().topic
    }

    pub fn is_promotion(&self) -> bool {
        self.meaning().is_promotion
    }

    /// The project that it sets or removes.
    pub fn project(&self) -> Option<&str> {
        if let Topic::Document(DocumentKind::Project, id) = self.topic() { Some(id) } else { None }
    }

    /// The blob that `State::apply` reads for this event.
    pub fn blob_to_apply(&self) -> Option<&Digest> {
        if let Payload::Applied(_, digest) = self.meaning().payload { digest } else { None }
    }

    /// Every blob that it needs, but for those of the events that it holds back.
    pub fn own_blobs(&self, store: &dyn Store) -> Result<Vec<(Part, Digest)>> {
        let (part, content, record) = match self.meaning().payload {
            Payload::None => return Ok(Vec::new()),
            Payload::Stored(part, digest) | Payload::Applied(part, digest) => (part, Vec::new(), digest),
            Payload::Content(part, manifest, details) => (part, manifest.blobs(store)?, details),
            Payload::Held(_, warnings) => (Part::Warnings, Vec::new(), warnings),
        };
        Ok(content.into_iter().chain(record.copied()).map(|digest| (part, digest)).collect())
    }

    /// This event, and those that it holds back.
    pub fn with_held(&self) -> impl Iterator<Item = &Event> {
        let held = if let Payload::Held(held, _) = self.meaning().payload { held } else { &[] };
        std::iter::once(self).chain(held)
    }

    /// Every blob that it needs. `verify` and erasure know of no others.
    pub fn blobs(&self, store: &dyn Store) -> Result<Vec<(Part, Digest)>> {
        let mut blobs = Vec::new();
        for event in self.with_held() {
            blobs.extend(event.own_blobs(store)?);
        }
        Ok(blobs)
    }
}

impl Topic<'_> {
    pub fn prompt(self) -> Option<PromptId> {
        if let Self::Prompt(prompt) | Self::Line(prompt, _) = self { Some(prompt) } else { None }
    }

    pub fn scope(self) -> Option<ScopeId> {
        if let Self::Line(_, scope) | Self::Scope(scope) = self { Some(scope) } else { None }
    }
}
