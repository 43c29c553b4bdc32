//! What only AMD has. Most of it needs the simulated runtime.

mod copies;
mod counters;
mod devices;
mod domains;
mod driver;
pub(crate) mod libraries;
mod names;
mod packets;
mod registration;
mod replay;
mod rocprofv3;
mod roctx;
mod soak;

use std::path::{Path, PathBuf};

fn shared_data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../shared/data")
        .join(path)
}
