//! The form of every blob in the database: a CRC-32, then an LZ4 block with its length. SQLite has no checksums of its
//! own.

use std::io;

use crate::snapshot::damage;

pub fn pack(bytes: &[u8]) -> Vec<u8> {
    let compressed = lz4_flex::compress_prepend_size(bytes);
    [&crc32fast::hash(&compressed).to_le_bytes()[..], &compressed].concat()
}

pub fn unpack(packed: &[u8]) -> io::Result<Vec<u8>> {
    match packed.split_first_chunk() {
        Some((checksum, compressed)) if *checksum == crc32fast::hash(compressed).to_le_bytes() => {
            lz4_flex::decompress_size_prepended(compressed).map_err(damage)
        }
        _ => Err(damage("a checksum does not match")),
    }
}
