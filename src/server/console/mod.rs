//! The web console's files, from `console/app`. A debug build reads them from disk.
//!
//! They hold nothing secret and need no token. The page signs each request itself and no cookie exists, so another
//! site has nothing to ride on.

use std::borrow::Cow;

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::response::Response;
use axum::routing::get;

use super::http::{Routes, problem, typed_response};
use crate::log::random;
use crate::model::{Code, Error};

#[derive(rust_embed::Embed)]
#[folder = "console/app"]
struct Files;

const MEDIA_TYPES: [(&str, &str); 4] = [
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
    (".txt", "text/plain; charset=utf-8"),
];

/// With Trusted Types and no policy, the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'; style-src 'self'";

pub fn add(routes: &mut Routes) {
    routes.add_raw("/", get(page));
    routes.add_raw("/console/{*file}", get(file));
}

/// The editor library adds a style sheet of its own, which the nonce admits.
async fn page() -> Response {
    let Some(page) = Files::get("index.html") else { return missing() };
    let nonce = hex::encode(random::<16>());
    let page = String::from_utf8_lossy(&page.data).replace("{nonce}", &nonce);
    guarded(typed_response("text/html; charset=utf-8", page), &format!("{POLICY} 'nonce-{nonce}'"), "no-store")
}

async fn file(uri: Uri, headers: HeaderMap) -> Response {
    let path = uri.path().strip_prefix("/console/").unwrap_or_default();
    let media_type = MEDIA_TYPES.iter().find(|(ending, _)| path.ends_with(ending));
    let Some(((_, media_type), file)) = media_type.zip(Files::get(path)) else { return missing() };
    let etag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..16]));
    // A proxy that compresses makes the tag weak.
    let is_current = headers.get(IF_NONE_MATCH).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(&etag));
    let mut response = typed_response(media_type, if is_current { Cow::default() } else { file.data });
    if is_current {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
    }
    response.headers_mut().insert(ETAG, HeaderValue::try_from(etag).expect("it is ASCII"));
    guarded(response, POLICY, "no-cache")
}

fn missing() -> Response {
    problem(&Error::new(Code::NoRoute, "the console has no such file"))
}

fn guarded(mut response: Response, policy: &str, caching: &'static str) -> Response {
    let headers = response.headers_mut();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::try_from(policy).expect("it is ASCII"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static(caching));
    for (name, value) in [
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}
