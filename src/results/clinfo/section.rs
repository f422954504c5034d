//! What the readers of text and of JSON share.

use crate::device::{Properties, Value};

/// What clinfo says of one platform.
#[derive(Default)]
pub struct PlatformSection {
    pub platform: Properties,
    pub devices: Vec<Properties>,
}

/// clinfo writes a failed query as `<where: what : error -30>`.
pub fn refusal(text: &str) -> Option<Value> {
    let (_, code) = text.strip_prefix('<')?.split_once('>')?.0.rsplit_once("error ")?;
    Some(Value::Refused { refused: code.parse().ok()? })
}
