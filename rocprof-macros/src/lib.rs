//! The attributes of `rocprof`. Use them through that crate, which documents them with examples.
//!
//! This crate is internal, and promises nothing by itself.

#![forbid(unsafe_code)]

mod awaits;
mod expand;
mod function;
mod inner_future;
mod options;

use proc_macro::TokenStream;
use proc_macro2::{Ident, Span};
use quote::format_ident;

use crate::function::Function;
use crate::options::{Attribute, Options};

/// Makes each call of a function a region.
#[proc_macro_attribute]
pub fn region(options: TokenStream, item: TokenStream) -> TokenStream {
    instrument(Attribute::Region, options, item)
}

/// Makes each call of a function a region, and names the kernels that it launches.
#[proc_macro_attribute]
pub fn profile_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    instrument(Attribute::ProfileKernel, options, item)
}

fn instrument(attribute: Attribute, options: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = Options::parse(attribute, options.into()).and_then(|options| {
        let function = Function::parse(attribute, item.clone().into())?;
        Ok(expand::instrumented(&options, function))
    });
    match expanded {
        Ok(expanded) => expanded.into(),
        // The item stays, or each of its uses would add an error of its own.
        Err(error) => [error.into_compile_error().into(), item]
            .into_iter()
            .collect(),
    }
}

/// Hygiene keeps a variable apart from the program's variables, but not from its constants.
fn local(name: &str) -> Ident {
    format_ident!("__rocprof_{name}", span = Span::mixed_site())
}
