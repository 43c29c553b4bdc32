//! The file in which the run's processes list their captures.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rocprof::__private::tool::read_ledger;
use tempfile::NamedTempFile;

pub(super) struct Ledger {
    file: NamedTempFile,
    cleaner: Option<Child>,
}

impl Ledger {
    pub(super) fn new(file: NamedTempFile) -> Self {
        Self {
            file,
            cleaner: None,
        }
    }

    /// Ensures that the file is deleted when the command ends, even by `SIGKILL`.
    pub(super) fn delete_if_killed(&mut self) {
        self.cleaner = start_cleaner(self.path()).ok();
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    /// The captures in creation order, without the parts that rotation has deleted.
    pub(super) fn into_captures(mut self) -> Vec<PathBuf> {
        let mut captures = read_ledger(self.path());
        captures.retain(|capture| capture.exists());
        // Waiting closes the cleaner's input, which makes it exit.
        let _ = self.cleaner.as_mut().map(Child::wait);
        captures
    }
}

/// Starts a process that deletes the file once its input is closed.
fn start_cleaner(path: &Path) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", r#"read -r _; exec rm -f -- "$0""#])
        .arg(path)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

/// Puts each rotated capture's parts before it, as a profile has to be read from its beginning.
pub(super) fn in_reading_order(captures: &[PathBuf]) -> Vec<&PathBuf> {
    let mut ordered: Vec<_> = captures.iter().collect();
    let index = |path: &Path| captures.iter().position(|capture| capture == path);
    ordered.sort_by_cached_key(
        |path| match base_capture(path).and_then(|whole| index(&whole)) {
            Some(whole) => (Some(whole), false),
            None => (index(path), true),
        },
    );
    ordered
}

/// `train.rocprof`, from `train.0007.rocprof`. `train`, from `train.0007`.
fn base_capture(part: &Path) -> Option<PathBuf> {
    let is_numbered = |path: &Path| {
        let number = path.extension().unwrap_or_default().as_encoded_bytes();
        number.len() >= 4 && number.iter().all(u8::is_ascii_digit)
    };
    let stem = part.with_extension("");
    if is_numbered(&stem) {
        Some(stem.with_extension(part.extension()?))
    } else {
        is_numbered(part).then_some(stem)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_before_their_captures() {
        let listed = ["a.x", "b", "a.0001.x", "b.0001", "c.1234.x", "a.0002.x"].map(PathBuf::from);
        let expected = ["a.0001.x", "a.0002.x", "a.x", "b.0001", "b", "c.1234.x"].map(Path::new);
        assert_eq!(in_reading_order(&listed), expected);
    }
}
