//! The ELF files of loaded code objects.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStringExt;
use std::sync::{Arc, Mutex, PoisonError};

use rocprof_core::model::CodeObject;
use rocprof_sdk_sys::rocprofiler::Record;

use super::setup;
use crate::common::{IdMap, id_map};

/// Copies of the images that were loaded from memory, which the program may free afterwards.
static IN_MEMORY: Mutex<IdMap<Arc<[u8]>>> = Mutex::new(id_map());

/// Handles the loading or unloading of the code object `id`.
pub(in super::super) fn on_code_object(id: u64, record: &Record<'_>) {
    if setup::needs_code() {
        let mut copies = IN_MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
        match record.code_in_memory() {
            Some(bytes) => copies.insert(id, bytes.into()),
            None => copies.remove(&id),
        };
    }
}

pub(super) fn bytes(object: &CodeObject) -> io::Result<Arc<[u8]>> {
    let copies = IN_MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    copies
        .get(&object.id)
        .cloned()
        .map_or_else(|| read(&object.uri), Ok)
}

/// Reads `file:///path#offset=4096&size=800`, in which the range is optional.
fn read(uri: &str) -> io::Result<Arc<[u8]>> {
    let location = uri
        .strip_prefix("file://")
        .ok_or_else(|| io::Error::other("it is in no file"))?;
    let (path, range) = location.split_once(['#', '?']).unwrap_or((location, ""));
    let number = |key: &str| {
        let text = range.split('&').find_map(|part| part.strip_prefix(key))?;
        text.strip_prefix("0x")
            .map_or(text.parse(), |digits| u64::from_str_radix(digits, 16))
            .ok()
    };
    let (mut file, mut bytes) = (File::open(unescape(path))?, Vec::new());
    file.seek(SeekFrom::Start(number("offset=").unwrap_or(0)))?;
    file.take(number("size=").unwrap_or(u64::MAX))
        .read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

fn unescape(path: &str) -> OsString {
    let mut parts = path.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([&[byte], &part.as_bytes()[2..]].concat()),
            None => bytes.extend([b"%", part.as_bytes()].concat()),
        }
    }
    OsString::from_vec(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_names_a_file_or_part_of_one() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a b#.so"), "0123456789").unwrap();
        let uri = format!("file://{}/a%20b%23.so", folder.path().display());
        assert_eq!(*read(&uri).unwrap(), *b"0123456789");
        assert_eq!(*read(&format!("{uri}#offset=0x2&size=3")).unwrap(), *b"234");
        assert!(read("memory://7#offset=0x1000&size=8").is_err());
    }
}
