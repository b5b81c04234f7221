//! Pretrained models that run through `ascend`'s safe API.

#![forbid(unsafe_code)]

pub mod bert;
mod chat;
mod checkpoint;
pub mod llama;
mod photo;
mod program;
mod resnet;
mod sampling;
mod text;
mod weights;

pub use chat::chat_prompt;
pub use checkpoint::Checkpoint;
pub use photo::Preprocessor;
pub use program::{exit_code, print};
pub use resnet::ResNet;
pub use sampling::Sampler;
pub use text::{TextStream, Tokenizer};
pub use weights::Weights;

/// The model that `generate` and the benchmarks use unless told otherwise.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
/// The same for `embed`.
pub const DEFAULT_ENCODER: &str = "sentence-transformers/all-MiniLM-L6-v2";
