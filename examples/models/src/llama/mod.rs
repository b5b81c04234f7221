//! Llama-type language models: Llama, SmolLM, Mistral and Qwen2.

mod config;
mod layer;
mod model;
mod rotary;
mod session;

pub use config::Config;
pub use model::{EMBEDDING, Llama};
pub use session::Session;
