//! Names a construct by the function and the line of its call to the runtime.

use std::sync::{LazyLock, Mutex};

use hashbrown::HashMap;
use rocprof_sdk_sys::place_of;

use crate::buffer::persistent_site;
use crate::common::lock;
use crate::marker::{Site, SiteKind};
use crate::os;

#[derive(Debug, Default)]
struct Location {
    function: Option<String>,
    /// With its file.
    line: Option<(String, u32)>,
}

/// The site of the construct `directive`, whose call returns to `code`. The first use of each is slow.
pub(super) fn site(directive: &'static str, kind: SiteKind, code: usize) -> Option<&'static Site> {
    type Sites = HashMap<(usize, &'static str), Option<&'static Site>>;
    static SITES: LazyLock<Mutex<Sites>> = LazyLock::new(Mutex::default);
    if let Some(&known) = lock(&SITES).get(&(code, directive)) {
        return known;
    }
    // Not under the lock, as this takes the loader's.
    let site = os::shielded_with_stack(|| describe(directive, kind, code));
    *lock(&SITES).entry((code, directive)).or_insert(site)
}

/// `omp parallel solve:42`. Without debug information, `omp parallel solve (app+0x1a2b)`.
fn describe(directive: &str, kind: SiteKind, code: usize) -> Option<&'static Site> {
    let Location { function, line } = locate(code);
    let address = place_of(code).map(|(file, offset)| {
        format!(
            "{}+{offset:#x}",
            file.file_name().unwrap_or_default().display()
        )
    });
    let name = match (function, &line, address) {
        (Some(function), Some((_, line)), _) => format!("{directive} {function}:{line}"),
        (Some(function), None, Some(address)) => format!("{directive} {function} ({address})"),
        (_, _, Some(address)) => format!("{directive} {address}"),
        (_, _, None) => directive.to_owned(),
    };
    let (file, line) = line.unwrap_or_default();
    persistent_site(&name, kind, &file, line)
}

#[cfg(feature = "source-lines")]
fn locate(code: usize) -> Location {
    let mut innermost = None;
    backtrace::resolve(std::ptr::without_provenance_mut(code), |symbol| {
        let file = symbol.filename().map(|file| file.display().to_string());
        innermost.get_or_insert_with(|| Location {
            function: symbol
                .name()
                .and_then(|name| name.as_str())
                .map(function_name),
            line: file.zip(symbol.lineno().filter(|&line| line != 0)),
        });
    });
    innermost.unwrap_or_default()
}

#[cfg(not(feature = "source-lines"))]
fn locate(_: usize) -> Location {
    Location::default()
}

/// Demangled, and without its template arguments and parameters.
#[cfg(feature = "source-lines")]
fn function_name(symbol: &str) -> String {
    let mut function = rocprof_core::model::Kernel::default();
    function.symbol = symbol.into();
    function
        .name(rocprof_core::NameStyle::Truncated)
        .into_owned()
}
