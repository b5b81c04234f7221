//! Between text and tokens.

use anyhow::{Error, Result};
use tokenizers::{DecodeOptions, DecodeStream, EncodeOptions, Override};

use crate::Checkpoint;
use crate::checkpoint::read_text;

/// A checkpoint's tokenizer.
pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Reads `tokenizer.json`.
    pub fn open(checkpoint: &Checkpoint) -> Result<Self> {
        let parse = |json: &str| tokenizers::from_str(json).map_err(Error::from_boxed);
        read_text(&checkpoint.file("tokenizer.json")?, parse).map(Self)
    }

    /// The tokens of all of `text`. With `add_special_tokens`, they follow the token that the model
    /// wants at the start of a text, if it wants one.
    pub fn encode(&self, text: &str, add_special_tokens: bool) -> Result<Vec<u32>> {
        let mut options = EncodeOptions::default();
        options.add_special_tokens = add_special_tokens;
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let encodings = self
            .0
            .encode(text, &options)
            .wait()
            .map_err(Error::from_boxed)?;
        Ok(encodings
            .iter()
            .flat_map(|encoding| encoding.ids())
            .copied()
            .collect())
    }

    /// A decoder for the tokens that follow `prompt`.
    pub fn stream(&self, prompt: &[u32]) -> Result<TextStream<'_>> {
        // The prompt decides only whether the text starts with a space. If it seemed to end within a
        // character, the stream would give its text again.
        let is_whole = !self.decode(prompt)?.ends_with(char::REPLACEMENT_CHARACTER);
        let context = if is_whole { prompt } else { &[] };
        let stream = self
            .0
            .decode_stream(context.to_vec(), DecodeOptions::default());
        Ok(TextStream {
            tokenizer: self,
            stream,
            held: Vec::new(),
        })
    }

    fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.0
            .decode(tokens, &DecodeOptions::default())
            .map_err(Error::from_boxed)
    }
}

/// Turns tokens into text as they come, in whole characters. Special tokens have no text.
pub struct TextStream<'a> {
    tokenizer: &'a Tokenizer,
    stream: DecodeStream,
    /// The tokens whose text has not been given yet.
    held: Vec<u32>,
}

impl TextStream<'_> {
    /// The text that `token` completes. It is empty while a character is unfinished.
    pub fn push(&mut self, token: u32) -> Result<String> {
        self.held.push(token);
        let text = self.stream.step(&[token]).map_err(Error::from_boxed)?;
        if text.is_some() {
            self.held.clear();
        }
        Ok(text.unwrap_or_default())
    }

    /// The rest of the text, with U+FFFD for a character that was never finished.
    pub fn finish(self) -> Result<String> {
        self.tokenizer.decode(&self.held)
    }
}
