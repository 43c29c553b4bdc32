//! The function that an attribute stands on.

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::token::Brace;
use syn::{Signature, Token, Visibility, braced};

use crate::options::Attribute;

/// A function whose body is left unparsed, so that a half-typed one still gets rustc's own errors.
pub(crate) struct Function {
    /// Outer and inner attributes alike.
    pub(crate) attributes: Vec<syn::Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) signature: Signature,
    pub(crate) braces: Brace,
    pub(crate) body: TokenStream,
}

impl Function {
    pub(crate) fn parse(attribute: Attribute, item: TokenStream) -> syn::Result<Self> {
        (|input: ParseStream<'_>| Self::parse_from(attribute, input)).parse2(item)
    }

    fn parse_from(attribute: Attribute, input: ParseStream<'_>) -> syn::Result<Self> {
        let mut attributes = input.call(syn::Attribute::parse_outer)?;
        let visibility = input.parse()?;
        if !has_fn_keyword(input) {
            let message = format!("{attribute} goes on a function or method");
            return Err(syn::Error::new(Span::call_site(), message));
        }
        let signature: Signature = input.parse()?;
        if let Some(keyword) = signature.constness {
            let message = format!("{attribute} cannot go on a `const fn`: it reads the clock");
            return Err(syn::Error::new(keyword.span, message));
        }
        if input.peek(Token![;]) {
            let message = format!("{attribute} needs a body: put it on each implementation");
            return Err(input.error(message));
        }
        let body;
        let braces = braced!(body in input);
        attributes.extend(body.call(syn::Attribute::parse_inner)?);
        Ok(Self {
            attributes,
            visibility,
            signature,
            braces,
            body: body.parse()?,
        })
    }
}

/// Whether `fn` comes next, after any qualifiers such as `async unsafe extern "C"`.
fn has_fn_keyword(input: ParseStream<'_>) -> bool {
    let ahead = input.fork();
    std::iter::from_fn(|| ahead.parse().ok())
        .take_while(|token| matches!(token, TokenTree::Ident(_) | TokenTree::Literal(_)))
        .any(|token| matches!(token, TokenTree::Ident(word) if word == "fn"))
}
