//! Routes for watched and pushed files.

use super::Routes;

pub fn add(_routes: &mut Routes) {}
