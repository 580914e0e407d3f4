//! Finds a model's files: in its folder, in the local cache of the hub, or on the hub.

use std::path::{Path, PathBuf};

use hf_hub::{HFClientSync, split_id};

use super::is_hub_name;

/// One file of a model. The network is only used with `download`, and for what the cache lacks.
pub fn find(model: &str, file: &str, download: bool) -> Result<PathBuf, String> {
    if !is_hub_name(model) {
        return Some(Path::new(model).join(file))
            .filter(|path| path.is_file())
            .ok_or_else(|| format!("the model's folder {model} has no {file}"));
    }
    let hub =
        HFClientSync::new().map_err(|error| format!("{model} cannot be looked for: {error}"))?;
    let (owner, name) = split_id(model);
    let repository = hub.model(owner, name);
    let get = |cached| repository.download_file().filename(file).local_files_only(cached).send();
    match get(true) {
        Ok(path) => Ok(path),
        Err(_) if download => get(false).map_err(|error| {
            format!("{model} is no folder, and its {file} could not be downloaded: {error}")
        }),
        Err(_) => Err(format!(
            "the task embeds its texts with {model}, which is not on this machine\n  pass --embed {model} to download it"
        )),
    }
}
