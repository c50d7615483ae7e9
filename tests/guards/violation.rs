//! The ways in which a commit can break the property.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Something that is served changed, though the commit moved nothing that could explain it.
    ChangedWithoutMove,
    /// A write at one user's scope changed what another reader gets.
    OtherReaderAffected,
    /// A personal template stopped resolving through a write that was not about it.
    TemplateLost,
    TemplateActsAsLayer,
    /// The actor lacked promote on a label whose selection changed.
    MissingRight,
    LockBypassed,
    ApprovalBypassed,
    EvaluationBypassed,
    /// An approval served other text under a guarded label than it would have when it was proposed.
    UnreviewedText,
    /// The same, for a reference that no policy guards.
    StaleApproval,
    SelfApproval,
    /// An approved move was taken back without approval, and a guarded reference did not return to what it served.
    UnsafeUndo,
    /// A released number came or went without promote on each label that its version has held.
    PinnedWithoutRight,
    /// The same, against the policies of those labels.
    PinnedAgainstPolicy,
}

/// The simplest reader that meets a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Anyone,
    Project,
    User,
    UserInProject,
    /// A user who gets a personal template.
    TemplateOwner,
}

/// Tells faults of one kind apart in a survey, and is what shrinking keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signature {
    pub kind: Kind,
    pub audience: Audience,
    /// Whether the commit named the prompt whose answer changed.
    pub is_direct: bool,
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.is_direct { "direct" } else { "indirect" };
        f.pad(&format!("{:?} for {:?}, {path}", self.kind, self.audience))
    }
}

pub struct Violation {
    pub signature: Signature,
    pub detail: String,
}
