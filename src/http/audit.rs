//! Reading the past.

use super::Routes;

pub fn add(_routes: &mut Routes) {}
