//! Turns the bytes of any input file into text.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Decodes UTF-8, or UTF-16 with a byte-order mark. An invalid byte becomes U+FFFD.
pub(crate) fn reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(bytes)
}

pub(crate) fn to_string(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(reader(bytes))
}
