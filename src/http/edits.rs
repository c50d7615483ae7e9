//! Routes for edits of single sections.

use super::Routes;

pub fn add(_routes: &mut Routes) {}
