//! A marker's place in the source, which is static so that recording it takes one word.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// A place that opens regions, or makes marks or plots.
#[derive(Debug)]
#[repr(align(8))]
pub struct Site {
    /// What it is called.
    pub name: SiteName,
    /// Which marker it is.
    pub kind: SiteKind,
    /// Its source file.
    pub file: &'static str,
    /// Its line there.
    pub line: u32,
    /// The same site in the instance of the library that owns the profile, if that is another.
    pub(crate) counterpart: AtomicPtr<c_void>,
    /// Tells the recorder in which profile the site was last used.
    pub stamp: AtomicU64,
}

impl Site {
    /// Describes a site.
    pub const fn new(name: SiteName, kind: SiteKind, file: &'static str, line: u32) -> Self {
        Self {
            name,
            kind,
            file,
            line,
            counterpart: AtomicPtr::new(ptr::null_mut()),
            stamp: AtomicU64::new(0),
        }
    }
}

/// Where a site's name comes from.
#[derive(Debug)]
pub enum SiteName {
    /// The program gave it.
    Given(&'static str),
    /// It is the enclosing function's. This returns the type name of an item inside that function,
    /// which is the only way to learn a method's type, and cannot be had in a `const`.
    OfFunction(fn() -> &'static str),
}

impl SiteName {
    /// The name as a profile shows it.
    pub fn resolve(&self) -> Cow<'static, str> {
        match self {
            Self::Given(name) => Cow::Borrowed(name),
            Self::OfFunction(inner_item) => function_name(inner_item()).into(),
        }
    }
}

/// Which marker a site is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// `scope!`, `mark!` or `plot!`.
    Plain = 0,
    /// `#[region]`.
    Function = 1,
    /// `#[profile_kernel]`.
    Kernel = 2,
    /// The mark of `Profiler::step`.
    Step = 3,
    /// A framework's operator.
    Operator = 4,
    /// The backward pass of an operator.
    Backward = 5,
    /// A module of a model.
    Module = 6,
    /// An MPI call.
    Mpi = 7,
}

impl SiteKind {
    /// C programs and other instances of the library know a kind by its discriminant.
    pub fn of_number(number: u32) -> Self {
        use SiteKind::*;
        let mut kinds = [Function, Kernel, Step, Operator, Backward, Module, Mpi].into_iter();
        kinds
            .find(|&kind| kind as u32 == number)
            .unwrap_or(Self::Plain)
    }
}

/// What a region is called.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Name<'a> {
    Site(&'static Site),
    Text(&'a str),
}

impl<'a> Name<'a> {
    /// The inverse of `split`.
    #[inline]
    pub fn join(site: Option<&'static Site>, text: &'a str) -> Self {
        site.map_or(Self::Text(text), Self::Site)
    }

    /// The name as a profile shows it.
    pub fn resolve(self) -> Cow<'a, str> {
        match self {
            Self::Site(site) => site.name.resolve(),
            Self::Text(text) => text.into(),
        }
    }

    /// Its site, or else its text.
    #[inline(always)]
    pub fn split(self) -> (Option<&'static Site>, &'a str) {
        match self {
            Self::Site(site) => (Some(site), ""),
            Self::Text(text) => (None, text),
        }
    }
}

impl PartialEq for Name<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Site(site), Self::Site(other)) => ptr::eq(*site, *other),
            (Self::Text(text), Self::Text(other)) => text == other,
            _ => false,
        }
    }
}

/// `function` or `Type::method`, from the path of an item inside it.
pub fn function_name(inner_item: &str) -> String {
    let mut segments = split_outside_brackets(inner_item, "::")
        .into_iter()
        .rev()
        .skip(1);
    let mut named = segments
        .by_ref()
        .skip_while(|&segment| segment.starts_with('{') || segment == "__ROCPROF_SITE");
    let function = named.next().unwrap_or(inner_item);
    match named.next().and_then(owner) {
        Some(owner) => format!("{owner}::{function}"),
        None => function.to_owned(),
    }
}

/// The type that a path segment stands for, unless it is a module or a function.
fn owner(segment: &str) -> Option<&str> {
    let Some(qualified) = segment
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'))
    else {
        return segment
            .starts_with(char::is_uppercase)
            .then(|| bare_name(segment));
    };
    // `<impl Type>`, `<impl Trait for Type>` or `<Type as Trait>`
    let type_path = match qualified.strip_prefix("impl ") {
        Some(header) => split_outside_brackets(header, " for ").pop(),
        None => split_outside_brackets(qualified, " as ").into_iter().next(),
    };
    type_path.map(bare_name)
}

/// `Matrix`, from `&algebra::Matrix<f32>`.
fn bare_name(type_path: &str) -> &str {
    let last = split_outside_brackets(type_path, "::")
        .pop()
        .unwrap_or(type_path);
    let is_named = last.starts_with(char::is_alphabetic);
    last.split('<').next().filter(|_| is_named).unwrap_or(last)
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (index, character) in text.char_indices() {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if text[..index].ends_with('-') => {}
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && index >= start && text[index..].starts_with(separator) => {
                parts.push(&text[start..index]);
                start = index + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::function_name;

    #[test]
    fn a_function_is_named_by_itself_and_its_type() {
        for (path, name) in [
            ("app::step", "step"),
            ("app::outer::inner", "inner"),
            ("app::fetch::{{closure}}", "fetch"),
            ("app::Model<_>::forward", "Model::forward"),
            ("app::Layer::default_method", "Layer::default_method"),
            ("app::ops::<impl app::Model<T>>::load", "Model::load"),
            (
                "app::<impl core::ops::Add<app::B> for app::A>::add",
                "A::add",
            ),
            (
                "<&app::Model<fn(u8) -> u8> as app::Layer>::run",
                "Model::run",
            ),
            ("<u32 as app::Layer>::run", "u32::run"),
        ] {
            assert_eq!(
                function_name(&format!("{path}::__ROCPROF_SITE::{{{{closure}}}}::here")),
                name
            );
        }
    }
}
