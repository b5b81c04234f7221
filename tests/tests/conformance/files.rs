//! Tensors in files: good ones, damaged ones, and writes that fail.

use std::fs;
use std::path::{Path, PathBuf};

use ascend::files::{SafeTensors, load_npy, save_npy, save_safetensors, save_shards};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::{DType, Format, MockBuilder, Result};
use ascend_tests::{assert_error, device, stream_on};
use tempfile::{TempDir, tempdir};

use crate::tensors::counting;

const INDEX: &str = "model.safetensors.index.json";

fn put(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn one_tensor(dtype: &str, shape: &str, bytes: u64, data: &[u8]) -> Vec<u8> {
    safetensors(
        &format!(r#"{{"x":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{bytes}]}}}}"#),
        data,
    )
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [
        &b"\x93NUMPY\x01\x00"[..],
        &(header.len() as u16).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}

/// Each type, views, a scalar, nothing, and more than passes through the host at once.
fn samples(s: &Stream) -> Result<Vec<(String, AnyTensor)>> {
    use DType::*;
    let mut all = Vec::new();
    for dtype in [
        Bool, I8, U8, F16, Bf16, I16, U16, F32, I32, U32, F64, I64, U64,
    ] {
        let byte = |at: usize| (at % if dtype == Bool { 2 } else { 200 }) as u8;
        let bytes: Vec<u8> = (0..3 * dtype.size()).map(byte).collect();
        all.push(AnyTensor::from_bytes(s, dtype, &bytes, &[3, 1])?);
    }
    let x = counting(s, &[2, 3, 4])?;
    let views = [
        x.permute(&[2, 1, 0])?,
        x.narrow(2, 1..)?,
        ops::to_format(s, &x, Format::Nz)?,
    ];
    all.extend(views.map(AnyTensor::from));
    for shape in [&[][..], &[2, 0], &[300_001]] {
        all.push(counting(s, shape)?.into());
    }
    Ok((0..)
        .zip(all)
        .map(|(at, tensor)| (format!("layer.{at}.\"é\""), tensor))
        .collect())
}

fn assert_same(s: &Stream, a: &AnyTensor, b: &AnyTensor) {
    assert_eq!((a.dtype(), a.shape()), (b.dtype(), b.shape()));
    assert!(a.to_bytes(s).unwrap() == b.to_bytes(s).unwrap(), "{a}\n{b}");
}

#[test]
fn every_kind_of_tensor_comes_back_from_every_kind_of_file() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let (tensors, path) = (samples(s)?, |name| folder.path().join(name));
    save_safetensors(s, path("all.safetensors"), &tensors)?;
    save_shards(s, path(INDEX), &tensors, 200)?;
    assert_eq!(
        SafeTensors::shards(path(INDEX))?[3],
        "model-00004-of-00004.safetensors"
    );
    for file in ["all.safetensors", INDEX] {
        let file = SafeTensors::open(path(file))?;
        assert_eq!(file.iter().len(), tensors.len());
        for (name, tensor) in &tensors {
            assert_same(s, &file.get(name)?.load(s)?, tensor);
        }
        assert_error(file.get("absent"), &["no tensor absent", ".safetensors"]);
    }
    for (_, tensor) in &tensors {
        let saved = save_npy(s, path("x.npy"), tensor);
        match tensor.dtype() {
            DType::Bf16 => assert_error(saved, &["x.npy", "NumPy has no bf16"]),
            _ => assert_same(s, &saved.and(load_npy(s, path("x.npy")))?, tensor),
        }
    }
    Ok(())
}

#[test]
fn saving_shards_again_replaces_no_file_that_the_old_index_names() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let path = folder.path().join(INDEX);
    for (value, stem) in [(1, "model"), (2, "model-v2"), (3, "model")] {
        let tensor = ops::full(s, value, &[1])?;
        let tensors = ["a", "b"].map(|name| (name, tensor.clone().into()));
        save_shards(s, &path, &tensors, 1)?;
        let [a, b] = [1, 2].map(|number| format!("{stem}-0000{number}-of-00002.safetensors"));
        assert_eq!(names(folder.path()), [&a, &b, INDEX]);
        for tensor in ["a", "b"] {
            let loaded = SafeTensors::open(&path)?.get(tensor)?.load_as::<i32>(s)?;
            assert_eq!(loaded.to_vec(s)?, [value]);
        }
    }
    Ok(())
}

#[test]
fn npy_is_read_in_either_order_and_byte_order() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    for (fortran, stored) in [
        ("False", [1i32, 2, 3, 4, 5, 6]),
        ("True", [1, 4, 2, 5, 3, 6]),
    ] {
        let orders = [
            ("'<i4'", stored.map(i32::to_le_bytes)),
            ("'>i4'", stored.map(i32::to_be_bytes)),
        ];
        for (descr, data) in orders {
            let path = put(
                &folder,
                "x.npy",
                npy(descr, fortran, "(2, 3)", data.as_flattened()),
            );
            let x = load_npy(s, path)?.typed::<i32>()?;
            assert_eq!((x.dims()?, x.to_vec(s)?), ([2, 3], vec![1, 2, 3, 4, 5, 6]));
        }
    }
    Ok(())
}

#[test]
fn a_damaged_npy_file_is_named_with_the_cause() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let floats = |shape: &str| npy("'<f4'", "False", shape, &[0; 8]);
    let good = floats("(2,)");
    let cut = (0..good.len()).map(|len| (good[..len].to_vec(), "cut short"));
    for (bytes, cause) in cut.chain([
        (floats("(1,)"), "too long"),
        (floats("(1000000000000,)"), "cut short"),
        (floats("(4294967296, 4294967296)"), "larger than any"),
        (floats("(0x100000000, 0x100000000)"), "damaged"),
        (floats("(-2,)"), "damaged"),
        (floats("(1,1,1,1,1,1,1,1,2)"), "9 dimensions"),
        (floats(&"(".repeat(5000)), "damaged"),
        (npy("'<c8'", "False", "(1,)", &[0; 8]), "<c8"),
        (npy("'|O'", "False", "(1,)", &[0; 8]), "|O"),
        (npy("[('a', '<f4')]", "False", "(2,)", &[0; 8]), "records"),
        (
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(),
            "claims 4294967295",
        ),
        (b"PK\x03\x04".to_vec(), "zip archive"),
        (one_tensor("U8", "[1]", 1, &[0]), "not a .npy file"),
    ]) {
        assert_error(
            load_npy(s, put(&folder, "bad.npy", bytes)),
            &["bad.npy", cause],
        );
    }
    assert_error(load_npy(s, folder.path()), &["not a file"]);
    assert_error(
        load_npy(s, folder.path().join("absent.npy")),
        &["absent.npy"],
    );
    Ok(())
}

#[test]
fn a_damaged_safetensors_file_is_named_with_the_cause() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let good = one_tensor("F32", "[2]", 8, &[0; 8]);
    let cut = (0..good.len()).map(|len| (good[..len].to_vec(), "cut short"));
    for (bytes, cause) in cut.chain([
        ([&good[..], &[0]].concat(), "too long"),
        (vec![0xff; 16], "header claims 18446744073709551615"),
        (one_tensor("F64", "[2]", 8, &[0; 8]), "damaged"),
        (one_tensor("F33", "[2]", 8, &[0; 8]), "F33"),
        (
            one_tensor("U8", "[1000000000000]", 1_000_000_000_000, &[0; 8]),
            "cut short",
        ),
        (
            one_tensor("U8", "[4294967296,4294967296]", 0, &[]),
            "overflow",
        ),
        (
            one_tensor("U8", "[0,4294967296,4294967296]", 0, &[]),
            "larger than any",
        ),
        (
            one_tensor("U8", "[1,1,1,1,1,1,1,1,1]", 1, &[0]),
            "9 dimensions",
        ),
        (one_tensor("F8_E4M3", "[1]", 1, &[0]), "F8_E4M3"),
        (safetensors(&"[".repeat(100_000), &[]), "damaged"),
        (
            b"version https://git-lfs.github.com/spec/v1\n".to_vec(),
            "LFS pointer",
        ),
        (
            npy("'<f4'", "False", "(2,)", &[0; 8]),
            "not a safetensors file",
        ),
    ]) {
        let file = SafeTensors::open(put(&folder, "bad.safetensors", bytes));
        assert_error(
            file.and_then(|file| file.get("x")?.load(s)),
            &["bad.safetensors", cause],
        );
    }
    Ok(())
}

#[test]
fn a_stored_tensor_loads_converted_into_a_part_or_as_packed_bytes() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let file = SafeTensors::open(put(&folder, "a", one_tensor("I8", "[2]", 2, &[1, 255])))?;
    let (x, mut rows) = (file.get("x")?, Tensor::<f32>::zeros(s, &[2, 2])?);
    x.load_into(s, &mut rows.narrow_mut(0, 1..)?)?;
    assert_error(x.load_into(s, &mut rows), &["[2]", "[2, 2]"]);
    assert_error(
        x.load_into(s, &mut rows.narrow_mut(1, 1..)?),
        &["not contiguous"],
    );
    assert_eq!(rows.to_vec(s)?, [0.0, 0.0, 1.0, -1.0]);
    let file = SafeTensors::open(put(
        &folder,
        "b",
        one_tensor("F4", "[2,2]", 2, &[0x21, 0x43]),
    ))?;
    assert_eq!(file.get("x")?.load_bytes(s)?.to_vec(s)?, [0x21, 0x43]);
    Ok(())
}

#[test]
fn a_chip_without_bf16_loads_it_as_another_float() -> Result<()> {
    let s = &stream_on(Chip::ASCEND_310P);
    let (folder, bytes) = (
        tempdir().unwrap(),
        one_tensor("BF16", "[2]", 4, &[0xc0, 0x3f, 0, 0xc0]),
    );
    let x = SafeTensors::open(put(&folder, "x", bytes))?
        .get("x")?
        .load_as::<f16>(s)?;
    assert_eq!(x.to_vec(s)?, [1.5, -2.0].map(f16::from_f32));
    Ok(())
}

#[test]
fn loading_needs_little_more_memory_than_the_result() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let path = folder.path().join("wide.safetensors");
    save_safetensors(s, &path, &[("x", ops::full(s, 3i64, &[5 << 20])?.into())])?;
    // The file has 40 MiB, and the result 20.
    let small = &MockBuilder::new().memory(32 << 20).build()?.stream()?;
    let file = SafeTensors::open(&path)?;
    assert_error(
        file.get("x")?.load(small),
        &["wide.safetensors", "out of device memory"],
    );
    assert!(file.get("x")?.load_as::<i32>(small)?.to_vec(small)? == vec![3; 5 << 20]);
    Ok(())
}

#[test]
fn an_index_names_only_files_beside_it_and_tensors_in_them() -> Result<()> {
    let (s, outer) = (&device().stream()?, tempdir().unwrap());
    let folder = tempfile::tempdir_in(&outer).unwrap();
    let outside = put(&outer, "out", one_tensor("U8", "[1]", 1, &[0]));
    put(&folder, "a", one_tensor("U8", "[1]", 1, &[1]));
    put(
        &folder,
        "b",
        safetensors(
            r#"{"x":{"dtype":"U8","shape":[],"data_offsets":[0,1]},"y":{"dtype":"U8","shape":[],"data_offsets":[1,2]}}"#,
            &[2, 3],
        ),
    );
    let open = |map: &str| {
        SafeTensors::open(put(
            &folder,
            INDEX,
            format!("\u{feff}{{\"weight_map\": {{{map}}}}}\r\n"),
        ))
    };
    for shard in ["../out", outside.to_str().unwrap(), "a/../../out", "..", ""] {
        assert_error(
            open(&format!(r#""x": "{shard}""#)),
            &[INDEX, "not a file beside it"],
        );
    }
    assert_error(open(r#""z": "a""#), &[INDEX, "puts z in a"]);
    assert_error(open(r#""x": "absent""#), &["absent"]);
    assert_error(open(r#""x": 1"#), &[INDEX, "damaged"]);
    let both = open(r#""x": "a", "y": "b""#)?;
    assert_eq!(both.get("x")?.load(s)?.to_bytes(s)?, [1]);
    Ok(())
}

#[test]
fn a_write_that_fails_leaves_the_old_files_and_no_others() -> Result<()> {
    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let path = |name: &str| folder.path().join(name);
    let save = |a: Tensor<i32>, b: Tensor<i32>| {
        let tensors = [("a", a.into()), ("b", b.clone().into())];
        [
            save_npy(s, path("x.npy"), &b),
            save_safetensors(s, path("x.safetensors"), &tensors),
            save_shards(s, path(INDEX), &tensors, 1),
        ]
    };
    let contents = || -> Vec<_> {
        let read = |name: String| (fs::read(path(&name)).unwrap(), name);
        names(folder.path()).into_iter().map(read).collect()
    };
    save(counting(s, &[2])?, counting(s, &[3])?)
        .into_iter()
        .collect::<Result<()>>()?;
    let before = contents();
    assert_eq!(before.len(), 5);
    let foreign = counting(&Device::mock()?.stream()?, &[3])?;
    for failed in save(counting(s, &[9])?, foreign) {
        assert_error(failed, &["belongs to"]);
    }
    let x = AnyTensor::from(counting(s, &[1])?);
    let twice = [("a", x.clone()), ("a", x.clone())];
    assert_error(
        save_safetensors(s, path("x.safetensors"), &twice),
        &["two tensors"],
    );
    assert_error(save_npy(s, path("absent/x.npy"), &x), &["absent"]);
    assert!(contents() == before);
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_saved_file_has_the_usual_permissions_or_those_of_the_one_it_replaces() -> Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let (s, folder) = (&device().stream()?, tempdir().unwrap());
    let (usual, path) = (put(&folder, "usual", ""), folder.path().join("x.npy"));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    save_npy(s, &path, &counting(s, &[1])?)?;
    assert_eq!(mode(&path), mode(&usual));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    save_npy(s, &path, &counting(s, &[1])?)?;
    assert_eq!(mode(&path), 0o640);
    Ok(())
}
