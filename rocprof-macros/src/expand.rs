//! Writes the instrumented function.

use std::mem;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::parse::Parser;
use syn::{AttrStyle, Block, Expr, Ident, ReturnType, Stmt};

use crate::function::Function;
use crate::options::{Attribute, Options};

pub(crate) fn instrumented(options: &Options, function: &Function) -> TokenStream {
    let Function {
        attributes,
        visibility,
        signature,
        braces,
        body,
    } = function;
    let (outer, inner): (Vec<_>, Vec<_>) = attributes
        .iter()
        .partition(|attribute| matches!(attribute.style, AttrStyle::Outer));
    let region = local("region");

    let body = if signature.asyncness.is_some() {
        let task = open(options, &quote!(Task));
        let return_type = return_type_hint(&signature.output);
        quote! {
            let #region = #task;
            #region.run(async move { #return_type #body }).await
        }
    } else if let Some(body) = with_returned_future_instrumented(options, body, &region) {
        body
    } else {
        let scope = open(options, &quote!(Scope));
        quote! {
            let #region = #scope;
            #body
        }
    };

    let mut item = quote!(#(#outer)* #visibility #signature);
    braces.surround(&mut item, |item| item.extend(quote!(#(#inner)* #body)));
    item
}

/// Hygiene keeps a variable apart from the program's variables, but not from its constants.
fn local(name: &str) -> Ident {
    format_ident!("__rocprof_{name}", span = Span::mixed_site())
}

/// An expression that opens the region, as a `Scope` or as a `Task`.
fn open(options: &Options, guard: &TokenStream) -> TokenStream {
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
        Some(quote!(#key = { let #amount: u64 = #value; #amount }))
    });
    quote! {
        ::rocprof::__open!(#guard, #kind, ::rocprof::__private::SiteName::#name #(, #arguments)*)
    }
}

/// An async block infers its type from its first `return`, so this one lets the rest coerce.
fn return_type_hint(output: &ReturnType) -> TokenStream {
    let return_type = match output {
        ReturnType::Type(_, return_type) => return_type.to_token_stream(),
        ReturnType::Default => quote!(()),
    };
    if cannot_be_named(return_type.clone()) {
        return TokenStream::new();
    }
    let never = local("never");
    quote! {
        if let ::core::option::Option::Some(#never) = ::core::option::Option::None::<#return_type> {
            return #never;
        }
    }
}

fn cannot_be_named(return_type: TokenStream) -> bool {
    return_type.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == "impl",
        TokenTree::Punct(mark) => mark.as_char() == '!',
        TokenTree::Group(group) => cannot_be_named(group.stream()),
        TokenTree::Literal(_) => false,
    })
}

/// Handles a body that ends in `async { .. }` or, as `#[async_trait]` writes it,
/// `Box::pin(async { .. })`. The region begins with the call, and ends with that future.
fn with_returned_future_instrumented(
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
    let (stay, future) = (local("stay"), local("future"));
    let block = mem::replace(tail, Expr::Verbatim(quote!(#region.run(#future))));
    let task = open(options, &quote!(Task));
    Some(quote! {
        let #region = #task;
        let #stay = #region.enter();
        let #future = { #(#statements)* #block };
        #region.leave(#stay);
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
