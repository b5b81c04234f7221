//! Pretrained models that run through `ascend`'s safe API.

#![forbid(unsafe_code)]

mod chat;
mod checkpoint;
pub mod llama;
mod text;
mod weights;

pub use chat::chat_prompt;
pub use checkpoint::Checkpoint;
pub use text::{TextStream, Tokenizer};
pub use weights::Weights;

/// The model that `generate` and the benchmarks use unless told otherwise.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
