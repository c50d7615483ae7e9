//! Langfuse's prompt API.

use crate::http::Routes;

pub fn add(_routes: &mut Routes) {}
