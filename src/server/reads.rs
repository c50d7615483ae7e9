//! The routes that are one call to a `Reader`.

use std::sync::Arc;

use super::http::{Id, Json, Query, Routes};
use crate::model::{Code, Digest, Error, Result};
use crate::query::FoldedTexts;
use crate::registry::{Bounded, Registry};

pub fn add(routes: &mut Routes) {
    routes.read("GET /v1/prompts", "List prompts", |reader, Query(request)| reader.prompts(&request).map(Json));
    routes.read("GET /v1/prompt", "One prompt, with its layers and who uses it", |reader, Query(request)| {
        reader.prompt(&request).map(Json)
    });
    routes.read("GET /v1/versions", "List a prompt's versions", |reader, Query(request)| {
        reader.versions(&request).map(Json)
    });
    routes.read("GET /v1/diff", "Compare two versions by section and field", |reader, Query(request)| {
        reader.diff(&request).map(Json)
    });
    routes.read("POST /v1/diff", "Compare a version with unsaved content", |reader, Json(request)| {
        reader.diff_draft(&request).map(Json)
    });
    routes.read("GET /v1/export", "The versions that hold a label", |reader, Query(request)| {
        reader.export(&request).map(Json)
    });
    routes.read("GET /v1/projects", "List projects", |reader, Query(request)| reader.projects(&request).map(Json));
    routes.read("GET /v1/projects/{id}", "One project", |reader, (Id(id), Query(request))| {
        reader.project(id, &request).map(Json)
    });
    routes
        .read("GET /v1/policies", "List label policies", |reader, Query(request)| reader.policies(&request).map(Json));
    routes.read("GET /v1/proposals", "List proposals", |reader, Query(request)| reader.proposals(&request).map(Json));
    routes.read("GET /v1/tokens", "List tokens", |reader, Query(request)| reader.tokens(&request).map(Json));

    routes.read_aside("GET /v1/proposals/{id}", "One proposal, with its diff", |reader, (Id(id), Query(request))| {
        reader.proposal(proposal_number(&id)?, &request).map(Json)
    });
    routes.read_aside("GET /v1/events", "Read the log", |reader, Query(request)| reader.events(&request).map(Json));
    routes.read_aside("GET /v1/changes", "Compare the whole registry at two moments", |reader, Query(request)| {
        reader.changes(&request).map(Json)
    });
    routes.read_aside("GET /v1/blame", "Who last changed each section", |reader, Query(request)| {
        reader.blame(&request).map(Json)
    });

    // A token learns nothing new from its own rights, so this also works on a node that is cut off.
    routes.add("GET /v1/rights", "What this token may do", |registry, call, Query(request)| async move {
        Ok(Json(registry.serving_reader(&call).rights(&request)))
    });
    routes.of::<Searcher>().add("GET /v1/search", "Search names and text", |searcher, call, Query(request)| {
        searcher.registry.clone().read_aside(call, move |reader| reader.search(&request, &*searcher).map(Json))
    });
}

pub fn proposal_number(id: &str) -> Result<u32> {
    id.parse().map_err(|_| Error::new(Code::ProposalNotFound, "a proposal's id is a number"))
}

pub struct Searcher {
    registry: Arc<Registry>,
    /// Empty until someone searches.
    folded: Arc<Bounded<Digest, Arc<str>>>,
}

impl Searcher {
    pub fn new(registry: &Arc<Registry>) -> Self {
        Self { registry: registry.clone(), folded: registry.cache(128 << 20) }
    }
}

impl FoldedTexts for Searcher {
    fn get_or(&self, id: &Digest, fold: &dyn Fn() -> Result<Arc<str>>) -> Result<Arc<str>> {
        self.folded.get_or(id, || fold().map(|text| (text.clone(), text.len())))
    }
}
