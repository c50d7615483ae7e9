//! Other systems' APIs, one module each, on the same reads and writes as the native one.

pub mod imbi;
pub mod langfuse;
pub mod sections;
