//! Makes an `async fn` leave its region at each `.await` that suspends it.
//!
//! Wrapping the body in a second future would be simpler. But that changes when parameters are
//! dropped, and halves how deep calls can nest before rustc's recursion limit.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, Macro};

use crate::local;

/// Well-known macros that add no `.await` of their own, as `join!` and `select!` do.
const PLAIN_MACROS: &str = "assert assert_eq assert_ne cfg concat dbg debug_assert debug_assert_eq \
    debug_assert_ne env eprint eprintln file format format_args include_bytes include_str line \
    matches panic pin print println stringify todo unimplemented unreachable vec write writeln \
    trace debug info warn error anyhow bail ensure json mark plot scope";

/// `body` with each of its awaits made through `region`, or `None` if one may be out of sight.
pub(crate) fn watched(body: &TokenStream, region: &Ident) -> Option<TokenStream> {
    let mut statements = Block::parse_within.parse2(body.clone()).ok()?;
    let mut rewriter = Rewriter {
        region,
        sees_all: true,
    };
    for statement in &mut statements {
        rewriter.visit_stmt_mut(statement);
    }
    rewriter.sees_all.then(|| quote!(#(#statements)*))
}

/// `future.await`, through `region`. As in rustc's own expansion, the `match` keeps the future's
/// temporaries alive, and drops the future as soon as it is done.
pub(crate) fn watch(future: &impl ToTokens, region: &Ident) -> TokenStream {
    let awaited = local("awaited");
    quote! {
        (match ::core::future::IntoFuture::into_future(#future) {
            #awaited => {
                let #awaited = ::core::pin::pin!(#awaited);
                #region.watch(#awaited).await
            }
        })
    }
}

struct Rewriter<'a> {
    region: &'a Ident,
    sees_all: bool,
}

impl VisitMut for Rewriter<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        match expression {
            // Their awaits suspend another future.
            Expr::Async(_) | Expr::Closure(_) => {}
            Expr::Verbatim(_) | Expr::Yield(_) => self.sees_all = false,
            Expr::Await(awaited) => {
                self.visit_expr_mut(&mut awaited.base);
                let (attributes, watched) = (&awaited.attrs, watch(&awaited.base, self.region));
                *expression = Expr::Verbatim(quote!(#(#attributes)* #watched));
            }
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        self.sees_all &= !may_await(call.to_token_stream());
    }
}

fn may_await(tokens: TokenStream) -> bool {
    let tokens = Vec::from_iter(tokens);
    let is_plain = |name: &Ident| PLAIN_MACROS.split(' ').any(|plain| name == plain);
    (0..tokens.len()).any(|start| match &tokens[start..] {
        [
            TokenTree::Ident(name),
            TokenTree::Punct(bang),
            TokenTree::Group(_),
            ..,
        ] if bang.as_char() == '!' => !is_plain(name),
        [TokenTree::Ident(word), ..] => word == "await",
        [TokenTree::Group(group), ..] => may_await(group.stream()),
        _ => false,
    })
}
