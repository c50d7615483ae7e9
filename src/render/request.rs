//! The body of a request to a vendor's API.

use serde_json::Value;

use super::{Output, Plan};
use crate::api::Format;
use crate::model::{Error, Result};

/// `model` is the vendor's id for the model, if the version names one.
pub fn build(_format: Format, _plan: &Plan, _output: &Output, _model: Option<&str>) -> Result<Value> {
    Err(Error::refused("unsupported", "no request format is built yet"))
}
