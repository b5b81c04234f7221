//! Photos, as the input of an image model.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use serde::Deserialize;

use crate::Checkpoint;
use crate::checkpoint::{read_json, reading};

/// The largest cameras in phones have 200 million.
const MAX_PIXELS: u64 = 250_000_000;
const MAX_BYTES: u64 = 1 << 30;
/// From this side on, `transformers` squeezes the whole photo in, and crops nothing.
const UNCROPPED: u32 = 384;

/// How a checkpoint wants its photos, from its `preprocessor_config.json`.
#[derive(Deserialize)]
pub struct Preprocessor {
    size: Side,
    /// The share of the shorter side that the model sees.
    crop_pct: f64,
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Side {
    Number(u32),
    Named { shortest_edge: u32 },
}

impl Preprocessor {
    /// Reads the file.
    pub fn open(checkpoint: &Checkpoint) -> Result<Self> {
        let path = checkpoint.file("preprocessor_config.json")?;
        let this: Self = read_json(&path)?;
        ensure!(
            (1..=4096).contains(&this.side())
                && (0.25..=1.0).contains(&this.crop_pct)
                && !this.image_std.contains(&0.0),
            "cannot use {}: size must be from 1 to 4096, crop_pct from 0.25 to 1, and image_std not 0",
            path.display()
        );
        Ok(this)
    }

    /// The height and width of the model's input.
    pub fn side(&self) -> usize {
        let (Side::Number(side)
        | Side::Named {
            shortest_edge: side,
        }) = self.size;
        side as usize
    }

    /// Reads a JPEG or PNG file, and gives its middle as `[3, side, side]` normalised values.
    pub fn load(&self, path: &Path) -> Result<Vec<f32>> {
        let square = &self.square(&reading(path, || decode(path))?);
        let plane = |channel: usize| {
            let (mean, deviation) = (self.image_mean[channel], self.image_std[channel]);
            square
                .pixels()
                .map(move |pixel| (f32::from(pixel[channel]) / 255.0 - mean) / deviation)
        };
        Ok((0..3).flat_map(plane).collect())
    }

    fn square(&self, photo: &RgbImage) -> RgbImage {
        use image::imageops::{crop_imm, resize};
        let (side, (width, height)) = (self.side() as u32, photo.dimensions());
        if side >= UNCROPPED {
            return resize(photo, side, side, FilterType::CatmullRom);
        }
        // The ends of a long strip would be cut off anyway, and must not be enlarged first.
        let short = width.min(height);
        let kept = [width, height].map(|len| len.min(4 * short));
        let middle = crop_imm(
            photo,
            (width - kept[0]) / 2,
            (height - kept[1]) / 2,
            kept[0],
            kept[1],
        );
        let goal = (f64::from(side) / self.crop_pct) as u64;
        let [width, height] = kept.map(|len| (u64::from(len) * goal / u64::from(short)) as u32);
        let resized = resize(&*middle, width, height, FilterType::CatmullRom);
        crop_imm(
            &resized,
            (width - side) / 2,
            (height - side) / 2,
            side,
            side,
        )
        .to_image()
    }
}

/// The photo as a viewer shows it: upright, and on white where it is transparent.
fn decode(path: &Path) -> Result<RgbImage> {
    let size = path.metadata()?.len();
    ensure!(
        size <= MAX_BYTES,
        "it has {size} bytes, and the most is {MAX_BYTES}"
    );
    let bytes = std::fs::read(path)?;
    let format = image::guess_format(&bytes)
        .ok()
        .filter(ImageFormat::reading_enabled);
    let format = format.context("it is neither a JPEG nor a PNG file")?;
    ensure!(
        format != ImageFormat::Jpeg || has_end(&bytes),
        "it is cut short"
    );

    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format)
        .into_decoder()
        .context("it is damaged")?;
    let (width, height) = decoder.dimensions();
    ensure!(
        (1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))),
        "it has {width} by {height} pixels, but must have 1 to {MAX_PIXELS}"
    );
    let orientation = decoder.orientation().context("it is damaged")?;
    let mut photo = DynamicImage::from_decoder(decoder).context("it is damaged")?;
    photo.apply_orientation(orientation);
    if !photo.has_alpha() {
        return Ok(photo.into_rgb8());
    }
    let photo = photo.into_rgba8();
    Ok(RgbImage::from_fn(photo.width(), photo.height(), |x, y| {
        let [red, green, blue, alpha] = photo[(x, y)].0.map(u32::from);
        [red, green, blue]
            .map(|value| ((value * alpha + 255 * (255 - alpha) + 127) / 255) as u8)
            .into()
    }))
}

/// Whether a JPEG file has its end marker. The decoder fills in what is missing without a word.
fn has_end(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    // The segments before the first scan may hold a thumbnail, with an end of its own.
    let mut rest = &jpeg[2..];
    while let &[0xff, marker @ 0xc0..=0xfe, high, low, ..] = rest
        && marker != START_OF_SCAN
    {
        rest = rest
            .get(2 + usize::from(u16::from_be_bytes([high, low]))..)
            .unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}
