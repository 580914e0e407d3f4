//! Turns texts into vectors with a local sentence model. It takes the `embed` feature to run one.

#[cfg(feature = "embed")]
mod files;
#[cfg_attr(not(feature = "embed"), path = "absent.rs")]
mod model;

use std::path::Path;

pub(crate) use model::Model;

use crate::term::Text;

/// The sentence model that `--embed` takes when none is named.
pub const DEFAULT_EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The name that a task remembers a model by: a folder's absolute path, or else the name on the hub.
pub(crate) fn canonical(model: &str) -> Result<Text, String> {
    match Path::new(model).canonicalize() {
        Ok(folder) if folder.is_dir() => Ok(folder.to_string_lossy().into()),
        _ if is_hub_name(model) => Ok(model.into()),
        _ => Err(format!("`{model}` is neither a folder nor a name such as {DEFAULT_EMBEDDER}")),
    }
}

fn is_hub_name(model: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    model.splitn(2, '/').all(is_part)
}
