//! Runs a BERT sentence model on the processor.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use dashmap::DashMap;
use rayon::prelude::*;
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use super::files;

/// A text is cut off after this many tokens, as the usual sentence models were meant to be used.
const MOST_TOKENS: usize = 256;

/// About how many tokens go through the model together.
const BATCH_TOKENS: usize = 512;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A process loads each model once. One that is being loaded holds up no other.
type Slot = Arc<Mutex<Option<Arc<Model>>>>;
static LOADED: LazyLock<DashMap<String, Slot>> = LazyLock::new(DashMap::new);

pub struct Model {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    bert: BertModel,
    length: usize,
}

impl Model {
    /// The model with this [canonical](super::canonical) name. It blocks while it reads or downloads.
    pub fn load(name: &str, download: bool) -> Result<Arc<Model>, String> {
        let slot = LOADED.entry(name.into()).or_default().clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(model) = &*slot {
            return Ok(model.clone());
        }
        let find = |file| files::find(name, file, download);
        let unfit = |error| format!("{name} cannot be used as a sentence model: {error}");
        // A model of another type is refused before its weights are downloaded.
        let config = config(&find("config.json")?).map_err(unfit)?;
        let model = Model::read(&config, find("tokenizer.json")?, find("model.safetensors")?);
        Ok(slot.insert(model.map_err(unfit)?.into()).clone())
    }

    fn read(config: &Config, tokenizer: PathBuf, weights: PathBuf) -> Result<Model, Failure> {
        let (tokenizer, mut cut) = (tokenizers::from_file(tokenizer)?, TruncationParams::default());
        cut.max_length = MOST_TOKENS.min(config.max_position_embeddings);
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) = (Override::Off, cut.into());
        let weights = std::fs::read(weights)?;
        let weights = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)?;
        Ok(Model {
            tokenizer,
            options,
            bert: BertModel::load(weights, config)?,
            length: config.hidden_size,
        })
    }

    /// How many numbers each vector has.
    pub fn length(&self) -> usize {
        self.length
    }

    /// A unit vector for each text. Only texts of the same number of tokens share a batch, so none is
    /// padded, and none bears on another.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        self.vectors(texts).map_err(|error| format!("the sentence model failed: {error}"))
    }

    fn vectors(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Failure> {
        let tokens = |(number, text): (usize, &&str)| {
            Ok((number, self.tokenizer.encode(*text, &self.options).wait()?[0].ids().to_vec()))
        };
        let mut tokens: Vec<(usize, Vec<u32>)> =
            texts.par_iter().enumerate().map(tokens).collect::<Result<_, Failure>>()?;
        tokens.sort_by_key(|(_, ids)| ids.len());
        let batches: Vec<_> = tokens
            .chunk_by(|a, b| a.1.len() == b.1.len())
            .flat_map(|alike| alike.chunks(BATCH_TOKENS.div_ceil(alike[0].1.len().max(1))))
            .collect();
        let pooled = batches.par_iter().map(|batch| self.pooled(batch));
        let pooled = pooled.collect::<candle_core::Result<Vec<_>>>()?;
        let mut vectors = vec![Vec::new(); texts.len()];
        for ((number, _), vector) in tokens.iter().zip(pooled.into_iter().flatten()) {
            vectors[*number] = vector;
        }
        Ok(vectors)
    }

    /// The mean of each text's token vectors, scaled to length 1.
    fn pooled(&self, batch: &[(usize, Vec<u32>)]) -> candle_core::Result<Vec<Vec<f32>>> {
        let ids = batch.iter().flat_map(|(_, ids)| ids).copied().collect();
        let ids = Tensor::from_vec(ids, (batch.len(), batch[0].1.len()), &Device::Cpu)?;
        let mean = self.bert.forward(&ids, &ids.zeros_like()?, None)?.mean(1)?;
        mean.broadcast_div(&mean.sqr()?.sum_keepdim(1)?.sqrt()?)?.to_vec2()
    }
}

fn config(file: &Path) -> Result<Config, Failure> {
    let config: serde_json::Value = serde_json::from_slice(&std::fs::read(file)?)?;
    match config["model_type"].as_str() {
        Some("bert") | None => Ok(serde_json::from_value(config)?),
        Some(other) => Err(format!("its type is {other}, and only bert is supported").into()),
    }
}
