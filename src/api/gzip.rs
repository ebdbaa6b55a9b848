//! Text that is stored in a field of an object: gzipped, and then in base64.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

pub(super) fn pack(text: &str, level: Compression) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    // Writing to memory cannot fail.
    BASE64_STANDARD.encode(encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap_or_default())
}

/// It reads `most` bytes at most.
pub(super) fn unpack(packed: &str, most: u64) -> Result<String, Box<dyn std::error::Error>> {
    let mut text = String::new();
    GzDecoder::new(&BASE64_STANDARD.decode(packed)?[..]).take(most).read_to_string(&mut text)?;
    Ok(text)
}
