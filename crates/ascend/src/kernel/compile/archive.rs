//! The file format of bundles and of the cache's entries.
//!
//! Version 1, little-endian: the magic, the version (`u32`), the entries, and the SHA-256 of all that.
//! An entry is its key (32 bytes), CANN's magic (`u32`), a length (`u64`) and that many bytes.

use std::collections::BTreeMap;

use hmac_sha256::Hash as Sha256;

const MAGIC: &[u8; 8] = b"ASCENDKB";
const VERSION: u32 = 1;

pub(super) type Key = [u8; 32];
pub(super) type Archive = BTreeMap<Key, Binary>;

#[derive(Clone)]
pub(super) struct Binary {
    /// Tells CANN which cores run it.
    pub(super) magic: u32,
    pub(super) bytes: Vec<u8>,
}

pub(super) fn key(parts: &[&str]) -> Key {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()
}

pub(super) fn write<'a>(entries: impl IntoIterator<Item = (&'a Key, &'a Binary)>) -> Vec<u8> {
    let mut file = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    for (key, Binary { magic, bytes }) in entries {
        file.extend(key);
        file.extend(magic.to_le_bytes());
        file.extend((bytes.len() as u64).to_le_bytes());
        file.extend(bytes);
    }
    file.extend(Sha256::hash(&file));
    file
}

pub(super) fn read(file: &[u8]) -> Result<Archive, String> {
    let rest = file
        .strip_prefix(MAGIC)
        .ok_or("it is not a bundle of kernels")?;
    match rest.first_chunk().copied().map(u32::from_le_bytes) {
        Some(version) if version != VERSION => Err(format!(
            "its format is version {version}, and this release reads {VERSION}"
        )),
        _ => entries(file).ok_or_else(|| "it is damaged or cut short".into()),
    }
}

fn entries(file: &[u8]) -> Option<Archive> {
    let (body, sum) = file.split_last_chunk::<32>()?;
    if Sha256::hash(body) != *sum {
        return None;
    }
    let (mut rest, mut archive) = (body.get(MAGIC.len() + size_of::<u32>()..)?, Archive::new());
    while !rest.is_empty() {
        let key = take(&mut rest)?;
        let magic = u32::from_le_bytes(take(&mut rest)?);
        let len = u64::from_le_bytes(take(&mut rest)?) as usize;
        archive.insert(
            key,
            Binary {
                magic,
                bytes: rest.split_off(..len)?.to_vec(),
            },
        );
    }
    Some(archive)
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_keeps_its_bytes() {
        // The sum is that of Python's `hashlib`.
        let sum = [
            0xbf82187d87846354b3f615c9664af248_u128,
            0x5d6ff0ce7d317607b1e7c885bdafee77,
        ];
        let file = [
            &b"ASCENDKB\x01\0\0\0"[..],
            &[b'k'; 32],
            b"\x07\0\0\0\x04\0\0\0\0\0\0\0code",
            sum.map(u128::to_be_bytes).as_flattened(),
        ]
        .concat();
        let archive = read(&file).unwrap();
        let Binary { magic, bytes } = &archive[&[b'k'; 32]];
        assert_eq!((*magic, &bytes[..]), (7, &b"code"[..]));
        assert_eq!(write(&archive), file);
    }
}
