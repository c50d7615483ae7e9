//! The section API: sectioned templates, edited one section at a time.

mod errors;
mod history;
mod listing;
mod routes;
pub mod template;
mod wire;

use crate::server::http::Routes;

pub fn add(routes: &mut Routes) {
    routes.errors = errors::STYLE;
    routes::add(routes);
}
