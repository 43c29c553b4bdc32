//! Fails if the top-level modules of any crate in the workspace import one another in a circle.
//!
//! Cargo already forbids a circle between crates. Unit tests may use any module.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use serde_json::Value;
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit, UseTree};

/// What each name at a crate's root stands for, and what it uses.
#[derive(Default)]
struct Crate {
    /// For each top-level module, and each item of the root file, the root names that it mentions.
    uses: BTreeMap<String, BTreeSet<String>>,
    /// The module behind each name that the root imports, and behind each exported macro.
    owners: BTreeMap<String, String>,
    /// The modules that the root imports everything from.
    globs: Vec<String>,
}

impl Crate {
    fn read(root: &Path) -> Self {
        let mut this = Self::default();
        for item in parse(root) {
            match &item {
                Item::Mod(module) => {
                    let name = module.ident.to_string();
                    this.read_module(&name, module, root.parent().unwrap(), root, 1);
                }
                Item::Use(import) => this.read_root_import(&import.tree, None),
                _ => {
                    let Some(name) = name_of(&item) else { continue };
                    let uses = this.uses.entry(name).or_default();
                    root_names(item.to_token_stream(), 0, uses);
                }
            }
        }
        this
    }

    /// `module` is declared in `file`, `depth` levels below the root, and lies in `folder`.
    fn read_module(
        &mut self,
        top: &str,
        module: &ItemMod,
        folder: &Path,
        file: &Path,
        depth: usize,
    ) {
        if is_for_tests(&module.attrs) {
            return;
        }
        let mut own_folder = folder.join(module.ident.to_string());
        let file = match (&module.content, path_attribute(&module.attrs)) {
            (Some(_), _) => file.to_owned(),
            (None, Some(path)) => {
                let file = file.with_file_name(path);
                own_folder = file.parent().unwrap().to_owned();
                file
            }
            (None, None) if own_folder.join("mod.rs").exists() => own_folder.join("mod.rs"),
            (None, None) => own_folder.with_extension("rs"),
        };
        let parsed = module.content.is_none().then(|| parse(&file));
        let inline = module.content.iter().map(|(_, items)| items);
        for item in inline.chain(&parsed).flatten() {
            match item {
                Item::Mod(inner) => self.read_module(top, inner, &own_folder, &file, depth + 1),
                // Its body is compiled where it is called.
                Item::Macro(it) if has_attribute(&it.attrs, "macro_export") => {
                    self.owners.extend(name_of(item).zip(Some(top.to_owned())));
                }
                _ => {
                    let uses = self.uses.entry(top.to_owned()).or_default();
                    root_names(item.to_token_stream(), depth, uses);
                }
            }
        }
    }

    fn read_root_import(&mut self, tree: &UseTree, module: Option<&str>) {
        let owner = module.map(str::to_owned);
        match tree {
            UseTree::Path(it) if it.ident == "self" || it.ident == "crate" => {
                self.read_root_import(&it.tree, None);
            }
            UseTree::Path(it) => {
                self.read_root_import(&it.tree, module.or(Some(&it.ident.to_string())));
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_root_import(tree, module);
                }
            }
            UseTree::Name(it) => self.owners.extend(Some(it.ident.to_string()).zip(owner)),
            UseTree::Rename(it) => {
                let owner = owner.unwrap_or(it.ident.to_string());
                self.owners.insert(it.rename.to_string(), owner);
            }
            UseTree::Glob(_) => self.globs.extend(owner),
        }
    }

    /// The other modules and root items that `user` depends on.
    fn dependencies(&self, user: &str) -> BTreeSet<&String> {
        let mut found = BTreeSet::new();
        for name in &self.uses[user] {
            match self.uses.get_key_value(name) {
                Some((module, _)) => found.extend([module]),
                None if name == "*" => found.extend(self.uses.keys()),
                None if self.owners.contains_key(name) => found.extend([&self.owners[name]]),
                None => found.extend(&self.globs),
            }
        }
        found.retain(|it| *it != user && self.uses.contains_key(*it));
        found
    }

    /// The shortest circle through `start`, as `a -> b -> a`.
    fn circle_through(&self, start: &String) -> Option<String> {
        let (mut routes, mut seen) = (vec![vec![start.as_str()]], BTreeSet::new());
        while !routes.is_empty() {
            for route in std::mem::take(&mut routes) {
                for next in self.dependencies(route[route.len() - 1]) {
                    let longer = [&route[..], &[next.as_str()]].concat();
                    if next == start {
                        return Some(longer.join(" -> "));
                    }
                    routes.extend(seen.insert(next).then_some(longer));
                }
            }
        }
        None
    }
}

/// A circle for each module of the crate that is part of one.
fn circles(root: &Path) -> Vec<String> {
    let this = Crate::read(root);
    let modules = this.uses.keys();
    modules.filter_map(|it| this.circle_through(it)).collect()
}

/// Adds the name that follows each path to the root, from a module `depth` levels below it.
fn root_names(tokens: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    let tokens = Vec::from_iter(tokens);
    let is = |index: usize, text: &str| match tokens.get(index) {
        Some(TokenTree::Group(_)) | None => false,
        Some(token) => token.to_string() == text,
    };
    let is_prefix =
        |index: usize, word: &str| is(index, word) && is(index + 1, ":") && is(index + 2, ":");
    for (index, token) in tokens.iter().enumerate() {
        let supers = (0..)
            .take_while(|it| is_prefix(index + 3 * it, "super"))
            .count();
        let after_prefix = match token {
            TokenTree::Group(group) => {
                root_names(group.stream(), depth, names);
                continue;
            }
            _ if is_prefix(index, "crate") => index + 3,
            TokenTree::Ident(word) if depth == 0 && is_prefix(index, &word.to_string()) => index,
            _ if depth > 0 && supers == depth => index + 3 * depth,
            _ => continue,
        };
        match tokens.get(after_prefix) {
            Some(TokenTree::Group(list)) => {
                let list = Vec::from_iter(list.stream().into_iter().map(|it| it.to_string()));
                let paths = list.split(|token| token == ",");
                names.extend(paths.filter_map(|path| path.first().cloned()));
            }
            name => names.extend(name.map(ToString::to_string)),
        }
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    let parsed = syn::parse_file(&text);
    parsed
        .unwrap_or_else(|error| panic!("{file:?}: {error}"))
        .items
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Macro(it) => it.ident.as_ref()?,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn has_attribute(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|it| it.path().is_ident(name))
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|it| {
        let text = it.meta.to_token_stream().to_string().replace(' ', "");
        text == "cfg(test)" || text.starts_with("cfg(all(test,")
    })
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let path = attributes.iter().find(|it| it.path().is_ident("path"))?;
    match &path.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(path),
            ..
        }) => Some(path.value()),
        _ => None,
    }
}

/// The root file of each library and program in the workspace.
fn crate_roots() -> Vec<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let targets = packages.flat_map(|it| it["targets"].as_array().unwrap());
    let others = ["test", "bench", "example", "custom-build"];
    let products = targets.filter(|it| others.iter().all(|&kind| it["kind"][0] != kind));
    products
        .map(|it| it["src_path"].as_str().unwrap().into())
        .collect()
}

#[test]
fn no_crate_has_an_import_circle() {
    let roots = crate_roots();
    for known in ["rocprof-core/src/lib.rs", "rocprof-cli/src/main.rs"] {
        assert!(roots.iter().any(|root| root.ends_with(known)), "{roots:?}");
    }
    let mut found = String::new();
    for root in roots {
        for circle in circles(&root) {
            found += &format!("\n{}: {circle}", root.display());
        }
    }
    assert!(
        found.is_empty(),
        "move what both need to a lower module:{found}"
    );
}

/// The circles of a crate in which `high` uses `low`, and `low/inner.rs` holds `inner`.
fn circles_with(inner: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("low")).unwrap();
    let root = "mod high; mod low; pub use high::{Thing, Other as Alias};
                fn pure() {} fn helper() { high::run() }";
    let high = "use crate::low::inner; #[macro_export] macro_rules! mark { () => {} }";
    for (name, text) in [
        ("lib.rs", root),
        ("high.rs", high),
        ("low/mod.rs", "pub mod inner;"),
        ("low/inner.rs", inner),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    circles(&folder.path().join("lib.rs"))
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    for inner in [
        "use crate::high::run;",
        "use crate::{pure, high::{self, run}};",
        "use crate::Thing;",
        "use crate::Alias;",
        "use super::super::high;",
        "mod deeper { use super::super::super::Thing; }",
        "fn f() { println!(\"{}\", crate::high::run()) }",
        "macro_rules! own { () => { $crate::high::run() } }",
        "fn f() { crate::mark!() }",
        "use crate::*;",
    ] {
        let found = circles_with(inner);
        assert!(
            found.contains(&"low -> high -> low".into()),
            "{inner}: {found:?}"
        );
    }
    let found = circles_with("use crate::helper;");
    assert!(
        found.contains(&"low -> helper -> high -> low".into()),
        "{found:?}"
    );
}

#[test]
fn a_mention_that_is_not_an_import_makes_no_circle() {
    for inner in [
        "use crate::pure;",
        "use super::high;",
        "/// See [`crate::high`].\nfn f() {}",
        "#[cfg(test)] mod tests { use crate::high; }",
        "#[macro_export] macro_rules! public { () => { $crate::high::run() } }",
    ] {
        assert_eq!(circles_with(inner), [""; 0], "{inner}");
    }
}
