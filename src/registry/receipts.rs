//! Issuing receipts, and turning one back into the request that it came from.

use super::{Call, Registry};
use crate::api::Render;
use crate::model::{At, Code, Context, Digest, Error, Level, Receipt, Reference, Result, Scopes, Trace};
use crate::render::Selection;

impl Registry {
    /// The hash of the commit at `revision`, which is not past the call's.
    fn head_at(&self, call: &Call, revision: u64) -> Result<Digest> {
        if revision == call.state.revision {
            Ok(call.state.head)
        } else {
            Ok(self.stored.commit(revision + 1)?.previous)
        }
    }

    pub(super) fn receipt(
        &self,
        call: &Call,
        selection: &Selection,
        at: u64,
        context: Context,
        bucket: Option<u8>,
    ) -> Result<Receipt> {
        let scopes = || selection.picks().map(|pick| pick.scope).filter(|scope| !scope.is_base());
        let shared = scopes()
            .filter(|scope| (Level::Project..=Level::Tool).contains(&scope.level()))
            .max_by_key(|scope| scope.level());
        let user = scopes().find(|scope| scope.level() == Level::User);
        let own = selection.root().own();
        let trace = Trace {
            revision: at,
            prompt: own.prompt.id,
            label: own.label.cloned(),
            version: own.version.number,
            workflow: context == Context::Workflow,
            bucket: bucket.filter(|_| selection.is_split()),
            scopes: shared.into_iter().chain(user).filter_map(|scope| call.state.scope_id(scope)).collect(),
        };
        Ok(trace.seal(&self.head_at(call, at)?))
    }

    /// Fills in what the request's receipt says, if it has one. The caller's own rights are checked as for any read.
    pub(super) fn redeem(&self, call: &Call, request: &mut Render) -> Result<()> {
        let Some(receipt) = &request.receipt else { return Ok(()) };
        let trace = &receipt.trace;
        let state = &call.state;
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
        let is_ours =
            trace.revision <= state.revision && trace.clone().seal(&self.head_at(call, trace.revision)?) == *receipt;
        let Some(prompt) = state.prompts.get(trace.prompt.0 as usize).filter(|_| is_ours) else {
            let message =
                "this receipt is mistyped, or is from another registry or from commits that a restore left behind";
            return Err(Error::new(Code::OtherHistory, message));
        };
        let mut scopes = Scopes::default();
        for id in &trace.scopes {
            let scope = state
                .scope(*id)
                .ok_or_else(|| Error::new(Code::Erased, "a user's scope that this render used has been erased"))?;
            scopes.add(scope);
        }
        let name = prompt.name_at(trace.revision);
        request.reference = Some(Reference { name: name.clone(), selector: trace.selector() });
        request.scopes = scopes;
        request.context = trace.context();
        request.at = Some(At::Revision(trace.revision));
        Ok(())
    }
}
