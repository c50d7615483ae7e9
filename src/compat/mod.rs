//! Other systems' APIs, as edges on the same commands.

use crate::http::Routes;

pub fn add(_routes: &mut Routes) {}
