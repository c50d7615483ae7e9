//! Routes for consumers.

use super::Routes;

pub fn add(_routes: &mut Routes) {}
