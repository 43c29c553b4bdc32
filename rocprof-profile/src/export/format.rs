//! The table of formats. A new format is a module with an `export` function, and a row here.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rocprof_core::Error;

use super::Export;
use crate::{Profile, output};

/// A row of the table.
struct Description {
    /// The first is the one that is shown.
    names: &'static [&'static str],
    /// The file name suffixes that select it. A folder format has none.
    endings: &'static [&'static str],
    /// The suffix of its default path.
    suffix: &'static str,
}

macro_rules! formats {
    ($(
        $(#[$doc:meta])*
        $format:ident {
            names: $names:expr,
            endings: $endings:expr,
            suffix: $suffix:literal,
            $(feature: $feature:literal,)?
            export: $export:path,
            $(signature: $signature:path,)?
        }
    )*) => {
        /// A format that a profile can be exported to.
        ///
        /// Every format is listed in every build. [`Format::missing_feature`] says whether this
        /// build can write it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $($(#[$doc])* $format,)*
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$format),*];

            /// The cargo feature that this format needs, if this build lacks it.
            pub const fn missing_feature(self) -> Option<&'static str> {
                match self {
                    $($(Self::$format if !cfg!(feature = $feature) => Some($feature),)?)*
                    _ => None,
                }
            }

            const fn description(self) -> Description {
                match self {
                    $(Self::$format => Description {
                        names: &$names,
                        endings: &$endings,
                        suffix: $suffix,
                    },)*
                }
            }

            /// Recognises its files. A folder format has none.
            fn signature(self) -> Option<output::Signature> {
                match self {
                    $(
                        $(#[cfg(not(feature = $feature))]
                        Self::$format => None,)?
                        $(#[cfg(feature = $feature)])?
                        Self::$format => None$(.or(Some($signature as output::Signature)))?,
                    )*
                }
            }

            pub(super) fn export(self, profile: &Profile, path: &Path) -> Result<Export, Error> {
                match self {
                    $(
                        $(#[cfg(not(feature = $feature))]
                        Self::$format => {
                            Err(Error::missing_feature($feature).about(path))
                        })?
                        $(#[cfg(feature = $feature)])?
                        Self::$format => $export(profile, path),
                    )*
                }
            }
        }
    };
}

formats! {
    /// A Perfetto trace, for `ui.perfetto.dev`.
    Perfetto {
        names: ["perfetto", "pftrace"],
        endings: [".pftrace", ".perfetto-trace"],
        suffix: ".pftrace",
        export: super::perfetto::export,
        signature: super::perfetto::is_export,
    }
    /// AMD's SQLite database.
    Rocpd {
        names: ["rocpd"],
        endings: [".db"],
        suffix: ".db",
        feature: "rocpd",
        export: super::rocpd::export,
        signature: super::rocpd::is_export,
    }
    /// A folder of rocprofv3's CSV tables, with their statistics.
    Csv {
        names: ["csv"],
        endings: [],
        suffix: "_csv",
        feature: "csv",
        export: super::csv::export,
    }
    /// rocprofv3's JSON.
    Json {
        names: ["json"],
        endings: [".json"],
        suffix: ".json",
        feature: "json",
        export: super::json::export,
        signature: super::json::is_export,
    }
    /// Chrome's trace JSON.
    Chrome {
        names: ["chrome"],
        endings: [".trace.json"],
        suffix: ".trace.json",
        feature: "json",
        export: super::chrome::export,
        signature: super::chrome::is_export,
    }
    /// A folder of Parquet tables, which many hosts can write to.
    Parquet {
        names: ["parquet"],
        endings: [],
        suffix: "_parquet",
        feature: "parquet",
        export: super::parquet::export,
    }
    /// A folder of traces as PyTorch's profiler writes them, one for each process.
    PyTorch {
        names: ["pytorch"],
        endings: [],
        suffix: "_pytorch",
        feature: "json",
        export: super::pytorch::export,
    }
    /// rocprof's own capture.
    Capture {
        names: ["capture"],
        endings: [".rocprof"],
        suffix: ".copy.rocprof",
        feature: "capture",
        export: super::capture::export,
        signature: rocprof_core::capture::is_converted,
    }
}

impl Format {
    /// The name that it displays as, and is parsed from.
    pub const fn name(self) -> &'static str {
        self.description().names[0]
    }

    /// Its usual file name suffix. A folder format has none.
    #[doc(hidden)]
    pub fn ending(self) -> Option<&'static str> {
        self.description().endings.first().copied()
    }

    /// Whether it draws all processes on one time axis, and so uses [`Profile::with_clocks`].
    #[doc(hidden)]
    pub fn is_timeline(self) -> bool {
        matches!(self, Self::Perfetto | Self::Chrome)
    }

    /// The default path for an export of `capture`.
    ///
    /// ```
    /// # use rocprof_profile::Format;
    /// let trace = Format::Perfetto.path_beside("out/train.rocprof");
    /// assert_eq!(trace.to_str(), Some("out/train.pftrace"));
    /// ```
    pub fn path_beside(self, capture: impl AsRef<Path>) -> PathBuf {
        self.path_with_infix(capture.as_ref(), "")
    }

    pub(super) fn path_with_infix(self, capture: &Path, infix: &str) -> PathBuf {
        // Keep any other extension, such as a rank, as it may distinguish two captures.
        let mut path = match capture.extension() {
            Some(extension) if extension == "rocprof" => capture.with_extension(""),
            _ => capture.to_owned(),
        };
        path.as_mut_os_string().push(infix);
        path.as_mut_os_string().push(self.description().suffix);
        path
    }

    /// Whether the file at `path` is an export of ours in this format.
    #[doc(hidden)]
    pub fn is_export_at(self, path: &Path) -> bool {
        (self.signature()).is_some_and(|signature| output::is_earlier_export(path, signature))
    }

    /// The format that a file name's suffix selects.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().file_name()?.to_string_lossy().to_lowercase();
        let longest_ending = |format: &Self| {
            let endings = format.description().endings.iter();
            let fitting = endings.filter(|&ending| name.ends_with(ending));
            fitting.map(|ending| ending.len()).max()
        };
        let best = Self::ALL.iter().copied().max_by_key(longest_ending);
        best.filter(|format| longest_ending(format).is_some())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Parses a format's name in any case, or rocprofv3's `pftrace`.
    fn from_str(name: &str) -> Result<Self, Error> {
        let is_wanted = |known: &&str| known.eq_ignore_ascii_case(name.trim());
        let mut formats = Self::ALL.iter().copied();
        let found = formats.find(|format| format.description().names.iter().any(is_wanted));
        found.ok_or_else(|| Error::UnknownFormat(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_parses_from_its_name() {
        for &format in Format::ALL {
            assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
        }
        let message = "otf2".parse::<Format>().unwrap_err().to_string();
        let names = Vec::from_iter(Format::ALL.iter().map(|format| format.name()));
        assert!(message.contains("otf2") && message.ends_with(&names.join(", ")));
    }

    #[test]
    fn a_default_path_names_its_format_and_is_never_the_capture() {
        for &format in Format::ALL {
            let path = format.path_beside("train.rocprof");
            assert_ne!(path, Path::new("train.rocprof"));
            let expected = format.ending().map(|_| format);
            assert_eq!(Format::of_path(&path), expected);
        }
    }

    #[test]
    fn a_default_path_keeps_an_extension_that_is_not_ours() {
        let path = Format::Perfetto.path_beside("train.3");
        assert_eq!(path, Path::new("train.3.pftrace"));
    }
}
