//! The Model Context Protocol.

use crate::http::Routes;

pub fn add(_routes: &mut Routes) {}
