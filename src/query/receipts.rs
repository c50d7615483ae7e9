//! Issuing receipts, and turning one back into the request that it came from.

use super::{Reader, Selected};
use crate::api::Render;
use crate::model::{At, Code, Context, Error, Level, Name, Receipt, Reference, Result, Scope, Scopes, Trace};

impl Selected<'_> {
    /// `None` for an unsaved draft.
    pub fn receipt(&self, context: Context) -> Result<Option<Receipt>> {
        let Some(own) = self.saved() else { return Ok(None) };
        let Reader { state, at, .. } = self.reader;
        let scopes = || self.selection.picks().map(|pick| pick.scope).filter(|scope| !scope.is_base());
        let shared = scopes()
            .filter(|scope| (Level::Project..=Level::Tool).contains(&scope.level()))
            .max_by_key(|scope| scope.level());
        let user = scopes().find(|scope| scope.level() == Level::User);
        let trace = Trace {
            revision: at,
            prompt: state.stored_id(own.prompt_id()),
            label: own.label.cloned(),
            version: own.version.number,
            workflow: context == Context::Workflow,
            bucket: self.bucket.filter(|_| self.selection.is_split()),
            scopes: shared.into_iter().chain(user).filter_map(|scope| state.scope_id(scope)).collect(),
        };
        Ok(Some(trace.seal(&self.reader.head()?)))
    }
}

impl Reader<'_> {
    /// Fills in what the request's receipt says, if it has one, and gives the reader at the request's revision.
    pub fn redeem(self, request: &mut Render) -> Result<Self> {
        let Some(receipt) = &request.receipt else { return self.at(request.at) };
        let trace = &receipt.trace;
        if request.reference.is_some()
            || request.draft.is_some()
            || request.at.is_some()
            || request.key.is_some()
            || !request.scopes.is_empty()
        {
            return Err(Error::new(
                Code::InvalidField,
                "a receipt stands in place of `ref`, `draft`, `at`, `key` and `scopes`",
            ));
        }
        let then = Self { at: trace.revision, ..self };
        let is_ours = trace.revision <= self.state.revision() && trace.clone().seal(&then.head()?) == *receipt;
        let known = self.state.try_prompt(trace.prompt).filter(|_| is_ours);
        let Some(prompt) =
            known.and_then(|_| self.state.meant(trace.prompt, trace.scopes.last().copied(), trace.revision))
        else {
            let message =
                "this receipt is mistyped, or is from another registry or from commits that a restore left behind";
            return Err(Error::new(Code::OtherHistory, message));
        };
        let mut scopes = Scopes::default();
        for id in &trace.scopes {
            let erased = || Error::new(Code::Erased, "a user's scope that this render used has been erased");
            scopes.add(self.state.scope(*id).ok_or_else(erased)?);
        }
        request.reference =
            Some(Reference { name: prompt.name_at(trace.revision).clone(), selector: trace.selector() });
        request.scopes = scopes;
        request.context = trace.context();
        request.at = Some(At::Revision(trace.revision));
        self.at(request.at)
    }

    /// Whether a receipt that this reader has just given is of a shared prompt, and not of a personal template.
    pub fn is_shared(self, trace: &Trace) -> bool {
        self.state
            .meant(trace.prompt, trace.scopes.last().copied(), trace.revision)
            .is_some_and(|prompt| prompt.owner.is_none())
    }

    /// A receipt names only the scopes that had a layer, which can be wider than those that its holder may name.
    pub(super) fn require_receipt(self, name: &Name, scopes: &[Scope]) -> Result<()> {
        if [&Scope::default()].into_iter().chain(scopes).all(|scope| self.caller.is_served(name, scope)) {
            return Ok(());
        }
        // The usual refusal would name the prompt and the user, which a receipt keeps to itself.
        Err(Error::forbidden("this token lacks `prompt:read` on the prompt or a scope of this receipt"))
    }
}
