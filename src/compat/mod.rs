//! Other systems' APIs, as edges on the same commands.

mod errors;
mod history;
mod listing;
mod sections;
pub mod template;
mod wire;

use crate::http::Routes;

pub fn add(routes: &mut Routes) {
    routes.errors = errors::STYLE;
    sections::add(routes);
}
