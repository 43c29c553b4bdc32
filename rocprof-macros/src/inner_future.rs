//! Moves an `async fn`'s body into an `async` block that means the same.

use std::mem;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{FnArg, Pat, PatType, ReturnType, Signature, parse_quote};

use crate::local;

/// The block takes over every parameter, used or not, so that they are dropped in the usual order.
/// For that, a parameter that is a pattern is given a name, unless `keeps_patterns`.
pub(crate) fn of_body(
    signature: &mut Signature,
    body: &TokenStream,
    keeps_patterns: bool,
) -> TokenStream {
    let take_over = |(index, parameter): (usize, &mut FnArg)| match parameter {
        // It cannot be bound again. What a block captures is dropped last, as `self` should be.
        FnArg::Receiver(receiver) => {
            let receiver = &receiver.self_token;
            quote!(let _ = &#receiver;)
        }
        FnArg::Typed(parameter) => rebind(parameter, index, keeps_patterns),
    };
    let parameters = TokenStream::from_iter(signature.inputs.iter_mut().enumerate().map(take_over));
    let return_type = return_type_hint(&signature.output);
    quote!(async move { #return_type #parameters { #body } })
}

/// What rustc itself does with an `async fn`'s parameter.
fn rebind(parameter: &mut PatType, index: usize, keeps_patterns: bool) -> TokenStream {
    let attributes = &parameter.attrs;
    match &mut *parameter.pat {
        Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => {
            let (mutability, name) = (plain.mutability.take(), &plain.ident);
            quote!(#(#attributes)* let #mutability #name = #name;)
        }
        _ if keeps_patterns => TokenStream::new(),
        pattern => {
            let name = local(&format!("parameter{index}"));
            let pattern = mem::replace(pattern, parse_quote!(#name));
            quote! {
                #(#attributes)* let mut #name = #name;
                #(#attributes)* let #pattern = #name;
            }
        }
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
