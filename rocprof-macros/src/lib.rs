//! The attributes of `rocprof` and `rocprof-markers`. Use them through those crates, which document
//! them with examples. Each has its own pair, which expands to paths in that crate.
//!
//! This crate is internal, and promises nothing by itself.

#![forbid(unsafe_code)]

mod awaits;
mod expand;
mod function;
mod inner_future;
mod options;

use proc_macro::TokenStream;
use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span};
use quote::{format_ident, quote};

use crate::function::Function;
use crate::options::{Attribute, Options};

/// Makes each call of a function a region.
#[proc_macro_attribute]
pub fn region(options: TokenStream, item: TokenStream) -> TokenStream {
    instrument("rocprof", Attribute::Region, options, item)
}

/// Makes each call of a function a region, and names the kernels that it launches.
#[proc_macro_attribute]
pub fn profile_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    instrument("rocprof", Attribute::ProfileKernel, options, item)
}

/// Makes each call of a function a region.
#[proc_macro_attribute]
pub fn markers_region(options: TokenStream, item: TokenStream) -> TokenStream {
    instrument("rocprof-markers", Attribute::Region, options, item)
}

/// Makes each call of a function a region, and names the kernels that it launches.
#[proc_macro_attribute]
pub fn markers_profile_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    instrument("rocprof-markers", Attribute::ProfileKernel, options, item)
}

fn instrument(
    package: &str,
    attribute: Attribute,
    options: TokenStream,
    item: TokenStream,
) -> TokenStream {
    let expanded = Options::parse(attribute, options.into()).and_then(|options| {
        let function = Function::parse(attribute, item.clone().into())?;
        Ok(expand::instrumented(&library(package), &options, function))
    });
    match expanded {
        Ok(expanded) => expanded.into(),
        // The item stays, or each of its uses would add an error of its own.
        Err(error) => [error.into_compile_error().into(), item]
            .into_iter()
            .collect(),
    }
}

/// The path of a package's library, to which the calling package may have given another name.
fn library(package: &str) -> proc_macro2::TokenStream {
    let name = match crate_name(package) {
        Ok(FoundCrate::Name(name)) => name,
        // The library's own doctests, or a build without cargo.
        Ok(FoundCrate::Itself) | Err(_) => package.replace('-', "_"),
    };
    let name = format_ident!("{name}");
    quote!(::#name)
}

/// Hygiene keeps a variable apart from the program's variables, but not from its constants.
fn local(name: &str) -> Ident {
    format_ident!("__rocprof_{name}", span = Span::mixed_site())
}
