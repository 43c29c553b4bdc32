//! What stands between an attribute's parentheses.

use std::fmt;

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::{Expr, LitStr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribute {
    Region,
    ProfileKernel,
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Region => "`#[region]`",
            Self::ProfileKernel => "`#[profile_kernel]`",
        })
    }
}

pub(crate) struct Options {
    pub(crate) attribute: Attribute,
    pub(crate) name: Option<LitStr>,
    pub(crate) flops: Option<Expr>,
    pub(crate) bytes: Option<Expr>,
}

impl Options {
    pub(crate) fn parse(attribute: Attribute, tokens: TokenStream) -> syn::Result<Self> {
        if let Ok(name) = syn::parse2::<LitStr>(tokens.clone()) {
            let message = format!("write `name = {:?}`", name.value());
            return Err(syn::Error::new(name.span(), message));
        }
        let mut options = Self {
            attribute,
            name: None,
            flops: None,
            bytes: None,
        };
        syn::meta::parser(|option| options.set(&option)).parse2(tokens)?;
        match &options.name {
            Some(name) if name.value().is_empty() => {
                Err(syn::Error::new(name.span(), "a name cannot be empty"))
            }
            _ => Ok(options),
        }
    }

    fn set(&mut self, option: &ParseNestedMeta<'_>) -> syn::Result<()> {
        let key = option
            .path
            .get_ident()
            .map(ToString::to_string)
            .unwrap_or_default();
        match (key.as_str(), self.attribute) {
            ("name", _) => set_once(&mut self.name, option),
            ("flops", Attribute::ProfileKernel) => set_once(&mut self.flops, option),
            ("bytes", Attribute::ProfileKernel) => set_once(&mut self.bytes, option),
            ("flops" | "bytes", Attribute::Region) => {
                Err(option.error(format!("`{key}` is an option of `#[profile_kernel]`")))
            }
            (_, Attribute::Region) => Err(option.error("expected `name`")),
            (_, Attribute::ProfileKernel) => {
                Err(option.error("expected `name`, `flops` or `bytes`"))
            }
        }
    }
}

fn set_once<T: Parse>(slot: &mut Option<T>, option: &ParseNestedMeta<'_>) -> syn::Result<()> {
    if slot.is_some() {
        return Err(option.error("this option is given twice"));
    }
    *slot = Some(option.value()?.parse()?);
    Ok(())
}
