//! Erasure.

use super::Routes;

pub fn add(_routes: &mut Routes) {}
