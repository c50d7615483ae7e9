pub mod formats;
pub mod model;
pub mod render;
pub mod state;
