//! How an option is declared, once, for the builder, the variables, C's settings and `run`'s flags.

use std::ffi::{OsStr, OsString};

use super::syntax::Parsed;
use super::{CounterOptions, InstructionOptions, KernelFilter, Options, PREFIX};
use crate::{Error, ErrorKind};

/// Declares a group of options: its struct, with its defaults, its builder methods and its
/// [`Setting`]s.
///
/// The struct lists only the fields that are no option. Each option is then its builder method,
/// whose body has the field as a `&mut`; the field, with its [`Syntax`](super::syntax::Syntax) and
/// any default; and a line of help.
macro_rules! options {
    (
        $(#[$group_doc:meta])*
        struct $group:ident $(in $group_field:ident)? {
            $($(#[$other_doc:meta])* $other:ident: $other_type:ty,)*
        }
        $(
            $(#[$doc:meta])*
            pub fn $name:ident($($parameter:ident: $parameter_type:ty),*) $body:block
            $field:ident: $type:ty as $syntax:ty $(= $default:expr)?;
            $help:literal;
        )*
    ) => {
        $(#[$group_doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) struct $group {
            $($(#[$other_doc])* pub(crate) $other: $other_type,)*
            $(pub(crate) $field: $type,)*
        }

        impl Default for $group {
            fn default() -> Self {
                Self {
                    $($other: Default::default(),)*
                    $($field: options!(@default $($default)?),)*
                }
            }
        }

        impl $group {
            pub(super) const SETTINGS: &[super::Setting] = &[$(super::Setting {
                name: stringify!($name),
                help: $help,
                is_path: <$syntax as super::syntax::Syntax>::IS_PATH,
                label: <$syntax as super::syntax::Syntax>::label,
                read: |options, value| {
                    Self::of_mut(options).$field = <$syntax as super::syntax::Syntax>::read_os(value)?;
                    Ok(())
                },
                write: |options| <$syntax as super::syntax::Syntax>::write(&Self::of(options).$field),
            },)*];

            fn of(options: &super::Options) -> &Self {
                &(*options)$(.$group_field)?
            }

            fn of_mut(options: &mut super::Options) -> &mut Self {
                &mut (*options)$(.$group_field)?
            }
        }

        impl super::Builder {$(
            $(#[$doc])*
            pub fn $name(mut self $(, $parameter: $parameter_type)*) -> Self {
                let $field = &mut $group::of_mut(&mut self.0).$field;
                $body;
                self
            }
        )*}
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}
pub(super) use options;

/// An option as a name and a text, which is how variables, C, the command and other instances of the
/// library give it.
#[derive(Debug)]
pub struct Setting {
    /// The builder's name for it.
    pub name: &'static str,
    /// What it does.
    pub help: &'static str,
    /// Whether its value names a file.
    pub is_path: bool,
    /// What the command's help calls its value. A flag has none.
    pub label: fn() -> Option<String>,
    pub(super) read: fn(&mut Options, &OsStr) -> Parsed<()>,
    pub(super) write: fn(&Options) -> Option<OsString>,
}

impl Setting {
    /// Every option.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        let groups = [
            Options::SETTINGS,
            KernelFilter::SETTINGS,
            CounterOptions::SETTINGS,
            InstructionOptions::SETTINGS,
        ];
        groups.into_iter().flatten()
    }

    /// Takes a name in either case, with dashes or underscores.
    ///
    /// # Errors
    /// If there is no such option.
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        let plain = name.trim().replace('-', "_");
        let found = Self::all().find(|setting| setting.name.eq_ignore_ascii_case(&plain));
        found.ok_or_else(|| {
            let names = Vec::from_iter(Self::all().map(|setting| setting.name)).join(", ");
            let message = format!("there is no option {name:?}: there are {names}");
            Error::new(ErrorKind::InvalidOption, message)
        })
    }

    /// The variable that overrides it.
    pub fn variable(&self) -> String {
        PREFIX.to_owned() + &self.name.to_ascii_uppercase()
    }

    /// Its value where nothing sets it, if it has one.
    pub fn default(&self) -> Option<OsString> {
        (self.write)(&Options::default())
    }

    /// An empty value leaves the option as it is. `spelling` is what the user wrote for its name.
    pub(crate) fn set(
        &self,
        options: &mut Options,
        value: &OsStr,
        spelling: &str,
    ) -> Result<(), Error> {
        let text = value.to_string_lossy();
        let text = text.trim();
        if text.is_empty() {
            return Ok(());
        }
        (self.read)(options, value).map_err(|expected| {
            let message = format!("{spelling}={text:?} is malformed: expected {expected}");
            Error::new(ErrorKind::InvalidOption, message)
        })
    }
}

impl Options {
    /// Only those that were changed, so that an earlier version understands what it can.
    pub(crate) fn settings(&self) -> Vec<(&'static str, OsString)> {
        let changed = |setting: &Setting| {
            let text = (setting.write)(self);
            (text != setting.default()).then_some((setting.name, text?))
        };
        Setting::all().filter_map(changed).collect()
    }
}
