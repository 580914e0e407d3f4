//! Takes the place of the model in a build that cannot run one.

use std::sync::Arc;

pub enum Model {}

impl Model {
    pub fn load(name: &str, _download: bool) -> Result<Arc<Model>, String> {
        Err(format!("this build cannot embed texts with {name}; build it with --features embed"))
    }

    pub fn length(&self) -> usize {
        match *self {}
    }

    pub fn embed(&self, _texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        match *self {}
    }
}
