//! Writes the instrumented function.

use std::mem;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::{AttrStyle, Block, Expr, Ident, Stmt};

use crate::function::Function;
use crate::options::{Attribute, Options};
use crate::{awaits, inner_future, local};

pub(crate) fn instrumented(
    library: &TokenStream,
    options: &Options,
    function: Function,
) -> TokenStream {
    let Function {
        attributes,
        visibility,
        mut signature,
        braces,
        body,
    } = function;
    let (outer, inner): (Vec<_>, Vec<_>) = attributes
        .iter()
        .partition(|attribute| matches!(attribute.style, AttrStyle::Outer));
    let region = local("region");

    let body = if signature.asyncness.is_some() {
        let task = open(library, options, &quote!(Task));
        let body = awaits::watched(&body, &region).unwrap_or_else(|| {
            let uses_parameters = options.flops.is_some() || options.bytes.is_some();
            let future = inner_future::of_body(&mut signature, &body, uses_parameters);
            awaits::watch(&future, &region)
        });
        quote! {
            let mut #region = #library::__private::AsyncRegion::enter(#task);
            #body
        }
    } else if let Some(body) = with_returned_future_instrumented(library, options, &body, &region) {
        body
    } else {
        let scope = open(library, options, &quote!(Scope));
        quote! {
            let #region = #scope;
            #body
        }
    };

    let mut item = quote!(#(#outer)* #visibility #signature);
    braces.surround(&mut item, |item| item.extend(quote!(#(#inner)* #body)));
    item
}

/// An expression that opens the region, as a `Scope` or as a `Task`.
fn open(library: &TokenStream, options: &Options, guard: &TokenStream) -> TokenStream {
    let name = match &options.name {
        Some(name) => quote!(Given(#name)),
        None => quote!(OfFunction(|| {
            fn here() {}
            ::core::any::type_name_of_val(&here)
        })),
    };
    let kind = match options.attribute {
        Attribute::Region => quote!(Function),
        Attribute::ProfileKernel => quote!(Kernel),
    };
    let declared = [
        (quote!(flops), &options.flops),
        (quote!(bytes), &options.bytes),
    ];
    let amount = local("amount");
    let arguments = declared.into_iter().filter_map(|(key, value)| {
        let value = value.as_ref()?;
        Some(quote!(#key = { let #amount: ::core::primitive::u64 = #value; #amount }))
    });
    quote! {
        #library::__open!(#guard, #kind, #library::__private::SiteName::#name #(, #arguments)*)
    }
}

/// Handles a body that ends in `async { .. }` or, as `#[async_trait]` writes it,
/// `Box::pin(async { .. })`. The region begins with the call, and ends with that future.
fn with_returned_future_instrumented(
    library: &TokenStream,
    options: &Options,
    body: &TokenStream,
    region: &Ident,
) -> Option<TokenStream> {
    let mut statements = Block::parse_within.parse2(body.clone()).ok()?;
    let Stmt::Expr(mut returned, None) = statements.pop()? else {
        return None;
    };
    let tail = match &mut returned {
        Expr::Call(call) if call.args.len() == 1 && is_box_pin(&call.func) => &mut call.args[0],
        other => other,
    };
    if !matches!(tail, Expr::Async(_)) {
        return None;
    }
    let (guard, future) = (local("guard"), local("future"));
    let block = mem::replace(tail, Expr::Verbatim(quote!(#region.run(#future))));
    let task = open(library, options, &quote!(Task));
    Some(quote! {
        let #region = #task;
        let #guard = #region.enter();
        let #future = { #(#statements)* #block };
        #region.leave(#guard);
        #returned
    })
}

fn is_box_pin(function: &Expr) -> bool {
    let Expr::Path(function) = function else {
        return false;
    };
    let mut names = function
        .path
        .segments
        .iter()
        .rev()
        .map(|segment| &segment.ident);
    names.next().is_some_and(|name| name == "pin") && names.next().is_some_and(|name| name == "Box")
}
