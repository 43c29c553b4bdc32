//! The options with which a forked child records into a capture of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::options::Options;

const PID_PLACEHOLDERS: [&str; 3] = ["%pid%", "{pid}", "%p"];

/// For the children of a process that writes to `capture`. A device or a pipe cannot be shared.
pub(super) fn child_options(options: &Options, capture: &Path) -> Option<Options> {
    capture.is_file().then(|| Options {
        output: child_output(&options.output, capture),
        ..options.clone()
    })
}

/// Beside the parent's capture, wherever the child goes, and with the child's pid in its name.
fn child_output(output: &Path, capture: &Path) -> PathBuf {
    let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    let name = Path::new(output.file_name().unwrap_or_default());
    let has_pid = |it: &&str| name.to_string_lossy().contains(*it);
    let name = if is_folder {
        OsString::new()
    } else if PID_PLACEHOLDERS.iter().any(has_pid) {
        name.into()
    } else {
        let mut with_pid = name.file_stem().unwrap_or_default().to_owned();
        with_pid.push(".pid%pid%");
        with_pid.extend(
            name.extension()
                .into_iter()
                .flat_map(|it| [".".as_ref(), it]),
        );
        with_pid
    };
    capture.with_file_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_childs_name_has_its_pid_once() {
        for (output, expected) in [
            ("a.rocprof", "/out/a.pid%pid%.rocprof"),
            ("out/%rank%", "/out/%rank%.pid%pid%"),
            ("a-%pid%.rocprof", "/out/a-%pid%.rocprof"),
            ("out/", "/out/"),
        ] {
            let found = child_output(output.as_ref(), "/out/parent.rocprof".as_ref());
            assert_eq!(found.as_os_str(), expected);
        }
    }
}
