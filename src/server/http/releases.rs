//! Routes for policies and proposals.

use super::{Id, Json, Query, Routes, Wrote};
use crate::api::WithReason;
use crate::decide::Command;
use crate::model::{Code, DocumentKind, Error, Result};

type Verdict = fn(u32) -> Command;

pub fn add(routes: &mut Routes) {
    routes.add("GET /v1/policies", "List label policies", |registry, call, Query(request)| async move {
        registry.policies(&call, &request).map(Json)
    });
    routes.add("PUT /v1/policies/{id}", "Set a label policy", |registry, call, (Id(id), Json(request))| async move {
        registry.set_policy(&call, id, request).await.map(Wrote::from)
    });
    routes.add(
        "DELETE /v1/policies/{id}",
        "Remove a label policy",
        |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            registry
                .write_one(&call, Command::SetDocument { shelf: DocumentKind::Policy, id, body: None }, reason)
                .await
                .map(Wrote::from)
        },
    );
    routes.add("GET /v1/proposals", "List proposals", |registry, call, Query(request)| async move {
        registry.proposals(&call, &request).map(Json)
    });
    routes.add("GET /v1/proposals/{id}", "One proposal, with its diff", |registry, call, (Id(id), Query(request))| async move {
        registry.proposal(&call, number(&id)?, &request).map(Json)
    });
    let verdicts: [(_, _, Verdict); 2] = [
        ("POST /v1/proposals/{id}/approve", "Apply a proposal exactly as it was made", Command::Approve),
        ("POST /v1/proposals/{id}/reject", "Reject a proposal, or take one's own back", Command::Reject),
    ];
    for (route, summary, command) in verdicts {
        routes.add(route, summary, move |registry, call, (Id(id), Json(WithReason { reason }))| async move {
            registry.write_one(&call, command(number(&id)?), reason).await.map(Wrote::from)
        });
    }
}

fn number(id: &str) -> Result<u32> {
    id.parse().map_err(|_| Error::new(Code::ProposalNotFound, "a proposal's id is a number"))
}
