//! Demangles and shortens kernels' symbols.

use std::borrow::Cow;
use std::fmt;

use cpp_demangle::{DemangleOptions, DemangleWrite, ParseOptions, Symbol};

use crate::model::Kernel;

/// How a kernel's name is displayed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NameStyle {
    /// `void ns::scale<float>(float*, int)`. An imported kernel keeps the name that its file gave.
    #[default]
    Demangled,
    /// `_ZN2ns5scaleIfEEvPT_i.kd`, as the vendor reports it.
    Mangled,
    /// `scale`: no return type, scope, template arguments or parameters.
    Truncated,
}

impl Kernel {
    /// The kernel's name in a style. A symbol that cannot be demangled stays as it is.
    pub fn name(&self, style: NameStyle) -> Cow<'_, str> {
        let demangled = || match &self.given_name {
            Some(name) => Cow::Borrowed(&**name),
            None => demangle(without_descriptor_suffix(&self.symbol)),
        };
        match style {
            NameStyle::Mangled => Cow::Borrowed(&self.symbol),
            NameStyle::Demangled => demangled(),
            NameStyle::Truncated => Cow::Owned(truncate(&demangled()).to_owned()),
        }
    }
}

/// Removes the `.kd` suffix of AMD's kernel descriptors, in each demangler's spelling.
pub fn without_descriptor_suffix(name: &str) -> &str {
    [".kd", " [clone .kd]", " (.kd)"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// The Rust or C++ name that `symbol` stands for, or else `symbol` itself.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let demangled = demangle_rust(symbol).or_else(|| demangle_cpp(symbol));
    demangled.map_or(Cow::Borrowed(symbol), Cow::Owned)
}

fn demangle_rust(symbol: &str) -> Option<String> {
    let parsed = || rustc_demangle::try_demangle(symbol).ok();
    if symbol.starts_with("_R") {
        Some(format!("{:#}", parsed()?))
    } else if symbol.starts_with("_ZN") {
        // In the legacy scheme, only the hash distinguishes the instances of a generic.
        Some(parsed()?.to_string())
    } else {
        None
    }
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    // Without the prefix, a C kernel named `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let parsed = Symbol::new_with_options(symbol, &ParseOptions::default()).ok()?;
    let mut name = BoundedName::default();
    parsed
        .structured_demangle(&mut name, &DemangleOptions::new())
        .ok()?;
    Some(name.0)
}

/// Limits the output, since back references let a short symbol expand exponentially.
#[derive(Default)]
struct BoundedName(String);

impl DemangleWrite for BoundedName {
    fn write_string(&mut self, text: &str) -> fmt::Result {
        const LIMIT: usize = 1 << 20;
        self.0.push_str(text);
        (self.0.len() <= LIMIT).then_some(()).ok_or(fmt::Error)
    }
}

/// The last identifier that is outside all brackets.
fn truncate(name: &str) -> &str {
    let name = without_rust_hash(without_descriptor_suffix(name));
    let mut depth = 0_usize;
    let mut end = None;
    for (at, byte) in name.bytes().enumerate().rev() {
        match (byte, end) {
            (b' ' | b':', Some(end)) => return &name[at + 1..end],
            (_, Some(_)) => {}
            (b')' | b'>' | b']', None) => depth += 1,
            (b'(' | b'<' | b'[', None) if depth > 0 => depth -= 1,
            (b' ' | b':', None) => {}
            (_, None) if depth == 0 => end = Some(at + 1),
            (_, None) => {}
        }
    }
    end.map_or(name, |end| &name[..end])
}

/// `name` without the hash that ends a Rust name, if it has one.
pub fn without_rust_hash(name: &str) -> &str {
    match name.rsplit_once("::h") {
        Some((path, hash)) if hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok() => path,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(symbol: &str) -> [String; 2] {
        let kernel = Kernel {
            symbol: symbol.into(),
            ..Kernel::default()
        };
        assert_eq!(kernel.name(NameStyle::Mangled), symbol);
        [NameStyle::Demangled, NameStyle::Truncated].map(|style| kernel.name(style).into_owned())
    }

    #[test]
    fn cpp_symbols() {
        let expected = ["void ns::scale<float>(float*, int)", "scale"];
        assert_eq!(names("_ZN2ns5scaleIfEEvPT_i.kd"), expected);
        let expected = ["(anonymous namespace)::fill(int)", "fill"];
        assert_eq!(names("_ZN12_GLOBAL__N_14fillEi"), expected);
    }

    #[test]
    fn rust_symbols() {
        let expected = ["demo::Grid<T>::step::h0123456789abcdef", "step"];
        assert_eq!(
            names("_ZN4demo13Grid$LT$T$GT$4step17h0123456789abcdefE.kd"),
            expected
        );
        assert_eq!(
            names("_RINvCs1234_4demo5scalefE"),
            ["demo::scale::<f32>", "scale"]
        );
    }

    #[test]
    fn other_symbols_stay_as_they_are() {
        for symbol in [
            "f",
            "Cijk_Ailk_MT64x64",
            "_Znonsense",
            "größe",
            "",
            "((",
            "))",
        ] {
            assert_eq!(names(symbol), [symbol, symbol]);
        }
        assert_eq!(names("triton_poi_0.kd"), ["triton_poi_0", "triton_poi_0"]);
    }

    #[test]
    fn a_given_name_is_kept_and_truncated() {
        let kernel = Kernel {
            symbol: "_Z1fv".into(),
            given_name: Some("copy(double*) [clone .kd]".into()),
            ..Kernel::default()
        };
        assert_eq!(
            kernel.name(NameStyle::Demangled),
            "copy(double*) [clone .kd]"
        );
        assert_eq!(kernel.name(NameStyle::Truncated), "copy");
    }

    #[test]
    fn a_symbol_that_doubles_at_each_step_stays_mangled() {
        let mut symbol = String::from("_Z1f1aIiiE");
        for previous in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars() {
            symbol += &format!("S_IS{previous}_S{previous}_E");
        }
        assert_eq!(names(&symbol)[0], symbol);
    }
}
