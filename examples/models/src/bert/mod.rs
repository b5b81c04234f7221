//! Sentence embeddings from a BERT-type model.

mod config;
mod model;

pub use config::Config;
pub use model::Bert;
