//! ResNets against PyTorch, and the `classify` program as a user meets it.

use std::collections::HashMap;
use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::process::Command;

use ascend::prelude::*;
use ascend_models::{Checkpoint, Preprocessor, ResNet};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, RgbImage, RgbaImage};
use tempfile::TempDir;

/// What `data/make_resnet.py` writes.
const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/resnet");

fn worst_difference(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    ours.iter()
        .zip(theirs)
        .map(|(a, b)| (a - b).abs())
        .max_by(f32::total_cmp)
        .unwrap()
}

fn logit_error(model: &str, key: &str, side: usize) -> f32 {
    let stream = &Device::mock().unwrap().stream().unwrap();
    let model = ResNet::load(stream, &Checkpoint::open(model).unwrap()).unwrap();
    let values: Vec<_> = (0..3 * side * side)
        .map(|i| ((i * i / 7 + i / side) % 251) as f32 / 64.0 - 2.0)
        .collect();
    let photo = Tensor::from_slice(stream, &values, &[1, 3, side, side]).unwrap();
    let plan =
        Executor::plan(stream.device(), &photo, |on, photo| model.logits(on, photo)).unwrap();
    let expected: HashMap<String, Vec<f32>> =
        serde_json::from_slice(&fs::read(format!("{DATA}/expected.json")).unwrap()).unwrap();
    worst_difference(
        &plan.run(stream, &photo).unwrap().to_vec(stream).unwrap(),
        &expected[key],
    )
}

#[test]
fn both_kinds_of_block_give_the_logits_of_pytorch() {
    for kind in ["basic", "bottleneck"] {
        let error = logit_error(&format!("{DATA}/{kind}"), kind, 28);
        assert!(error < 1e-4, "{kind}: {error}");
    }
}

#[test]
#[ignore = "downloads 100 MB"]
fn resnet_50_gives_the_logits_of_pytorch() {
    let error = logit_error("microsoft/resnet-50", "microsoft/resnet-50", 224);
    println!("the worst logit is off by {error}");
    assert!(error < 1e-3);
}

fn scene() -> DynamicImage {
    RgbImage::from_fn(60, 40, |x, y| {
        [4 * x, 6 * y, 2 * (x + y)].map(|value| value as u8).into()
    })
    .into()
}

fn encode(photo: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    photo.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Calls `use_file` with a file that holds `bytes`, whose name does not tell its format.
fn saved<T>(bytes: &[u8], use_file: impl FnOnce(&Path) -> T) -> T {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("my photo.jpg");
    fs::write(&path, bytes).unwrap();
    use_file(&path)
}

fn input(bytes: &[u8]) -> Vec<f32> {
    let preprocessor = Preprocessor::open(&Checkpoint::open(&format!("{DATA}/basic")).unwrap());
    saved(bytes, |path| preprocessor.unwrap().load(path).unwrap())
}

#[test]
fn a_photo_gives_the_same_input_however_it_was_saved() {
    let png = |photo: DynamicImage| input(&encode(&photo, ImageFormat::Png));
    assert_eq!(png(scene().into_rgba8().into()), png(scene()));
    assert_eq!(png(scene().into_rgb16().into()), png(scene()));
    assert_eq!(
        png(scene().grayscale()),
        png(scene().grayscale().into_rgb8().into())
    );
    // A clear strip, far too long to enlarge whole, is white.
    assert_eq!(
        png(RgbaImage::new(1, 100_000).into()),
        png(RgbImage::from_pixel(9, 9, [255; 3].into()).into())
    );

    let mut sideways = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut sideways, 95);
    let turn_right = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    encoder.set_exif_metadata(turn_right.into()).unwrap();
    scene().rotate270().write_with_encoder(encoder).unwrap();
    sideways.extend(b"what a phone appends");
    assert!(worst_difference(&input(&sideways), &png(scene())) < 0.1);
}

fn classify(bytes: &[u8]) -> (Option<i32>, [String; 2]) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_classify"));
    command.args(["--model", &format!("{DATA}/bottleneck")]);
    let output = saved(bytes, |path| command.arg(path).output().unwrap());
    (
        output.status.code(),
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap()),
    )
}

#[test]
fn five_classes_are_printed_with_the_likeliest_first() {
    let (code, [stdout, stderr]) = classify(&encode(&scene(), ImageFormat::Jpeg));
    assert_eq!(code, Some(0), "{stderr}");
    let lines: Vec<_> = stdout
        .lines()
        .map(|line| line.trim().split_once("%  ").unwrap())
        .collect();
    assert_eq!(lines.len(), 5);
    assert!(
        lines
            .iter()
            .rev()
            .map(|line| line.0.parse::<f32>().unwrap())
            .is_sorted()
    );
    assert!(
        lines
            .iter()
            .all(|line| ["ant", "bee", "cat", "dog", "eel", "fox", "gnu"].contains(&line.1))
    );
}

#[test]
fn a_damaged_or_absurd_file_is_named() {
    let [jpeg, png] = [ImageFormat::Jpeg, ImageFormat::Png].map(|format| encode(&scene(), format));
    let mut huge = jpeg.clone();
    let frame = huge
        .windows(2)
        .position(|marker| marker == [0xff, 0xc0])
        .unwrap();
    huge[frame + 5..][..4].fill(0xf0);
    let files: [(&[u8], _); 5] = [
        (b"", "neither a JPEG nor a PNG"),
        (b"GIF89a", "neither a JPEG nor a PNG"),
        (&jpeg[..jpeg.len() - 40], "cut short"),
        (&png[..png.len() / 2], "damaged"),
        (&huge, "61680 by 61680 pixels"),
    ];
    for (bytes, cause) in files {
        let (code, [stdout, stderr]) = classify(bytes);
        assert_eq!((code, &*stdout), (Some(1), ""));
        assert!(
            stderr.contains("my photo.jpg") && stderr.contains(cause),
            "{stderr}"
        );
    }
}
