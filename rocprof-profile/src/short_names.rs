//! Short kernel names that still tell kernels apart.
//!
//! A template's instances can share their first hundred characters, so cutting is not enough.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};
use rocprof_core::text::OneLine;

/// A name of up to this many characters is left as it is, and a longer one is shortened to it.
const LIMIT: usize = 92;
/// The most characters of the word that tells apart two names that shorten alike.
const HINT_LIMIT: usize = 18;
/// Words that say nothing about what a kernel does.
const FILLER: [&str; 17] = [
    "array", "bool", "char", "const", "double", "false", "float", "int", "lambda", "long",
    "operator", "short", "signed", "true", "tuple", "unsigned", "void",
];

/// A different short name for each of a set of kernels.
#[derive(Debug, Default)]
pub struct ShortNames<'a>(HashMap<&'a str, String>);

impl<'a> ShortNames<'a> {
    /// Shortens `names`. The result does not depend on their order.
    pub fn new(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names = Vec::from_iter(names.into_iter().map(|name| (shorten(name), name)));
        names.sort_unstable();
        names.dedup();
        let mut short_names = HashMap::new();
        for alike in names.chunk_by(|a, b| a.0 == b.0) {
            let whole_names = Vec::from_iter(alike.iter().map(|&(_, name)| name));
            for ((short, name), suffix) in alike.iter().zip(suffixes(&whole_names)) {
                short_names.insert(*name, format!("{short}{suffix}"));
            }
        }
        Self(short_names)
    }

    /// The short form of `name`. One that is not in the set may read like another.
    pub fn get<'b>(&'b self, name: &'b str) -> Cow<'b, str> {
        self.0.get(name).map_or_else(|| shorten(name), Cow::from)
    }
}

/// Drops, as far as is needed: scopes and parameters, then the arguments' structure, then the end.
fn shorten(name: &str) -> Cow<'_, str> {
    let fits = |name: &str| name.chars().nth(LIMIT).is_none();
    if fits(name) {
        return name.into();
    }
    let plain = without_scopes(name);
    let short = match plain.split_once('<') {
        Some((function, arguments)) if !fits(&plain) || arguments.contains("{lambda") => {
            let mut seen = HashSet::new();
            let identifiers = arguments.split(|it| !is_identifier(it));
            let telling = identifiers.filter(|it| is_word(it) && !FILLER.contains(it));
            let mut short = format!("{function}<");
            for word in telling.filter(|&it| seen.insert(it)) {
                let is_first = short.ends_with('<');
                if !is_first && !fits(&format!("{short}{word}, …>")) {
                    break;
                }
                short.extend([word, ", "]);
            }
            short + "…>"
        }
        _ if plain.is_empty() => name.to_owned(),
        _ => plain,
    };
    OneLine::cut(&short, LIMIT).to_string().into()
}

/// A C++ name without `void`, namespaces, and all that is in parentheses: parameters and casts.
fn without_scopes(name: &str) -> String {
    let (mut plain, mut depth) = (String::new(), 0_usize);
    let mut characters = name.chars().peekable();
    // A lambda is known by the function around it, so that scope stays.
    let mut follows_identifier = false;
    while let Some(character) = characters.next() {
        match character {
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            ':' if characters.next_if_eq(&':').is_some() => match follows_identifier {
                true => plain.truncate(plain.trim_end_matches(is_identifier).len()),
                false if plain.ends_with([' ', '<']) || plain.is_empty() => {}
                false => plain.push_str("::"),
            },
            _ => plain.push(character),
        }
        follows_identifier = is_identifier(character);
    }
    let plain = plain.strip_prefix("void ").unwrap_or(&plain);
    plain.replace(" >", ">")
}

/// What to append to each of `names`, which shorten alike: its rarest word, and if need be a number.
fn suffixes(names: &[&str]) -> Vec<String> {
    if names.len() == 1 {
        return vec![String::new()];
    }
    let mut users = HashMap::<_, usize>::new();
    for word in names
        .iter()
        .flat_map(|it| parts(it).collect::<HashSet<_>>())
    {
        *users.entry(word).or_default() += 1;
    }
    let mut uses = HashMap::<_, u32>::new();
    let suffix = |name: &&str| {
        let telling = parts(name).filter(|it| users[it] < names.len());
        let hint = telling.min_by_key(|it| (users[it], !is_word(it)));
        let hint = hint.map(|it| OneLine::cut(it, HINT_LIMIT).to_string());
        let number = uses.entry(hint.clone()).or_default();
        *number += 1;
        match (hint, *number) {
            (Some(hint), 1) => format!(" [{hint}]"),
            (Some(hint), number) => format!(" [{hint}, {number}]"),
            (None, number) => format!(" [no. {number}]"),
        }
    };
    names.iter().map(suffix).collect()
}

/// Underscores divide a name too, since generated kernels spell their settings with them.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split(|it: char| !it.is_alphanumeric() && it != '#');
    parts.filter(|it| !it.is_empty())
}

fn is_identifier(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn is_word(text: &str) -> bool {
    text.starts_with(|it: char| it.is_alphabetic() || it == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened<const N: usize>(names: [String; N]) -> [String; N] {
        let short = ShortNames::new(names.iter().map(String::as_str));
        names.each_ref().map(|name| short.get(name).into_owned())
    }

    #[test]
    fn scopes_and_parameters_go_only_from_a_long_name() {
        let name = |parameters| {
            let parameters = "ns::Pair<int, long> const*, ".repeat(parameters);
            format!("void ns::(anonymous namespace)::scale<ns::Half, (int)4>({parameters}int)")
        };
        assert_eq!(shortened([name(0)]), [name(0)]);
        assert_eq!(shortened([name(3)]), ["scale<Half, 4>"]);
    }

    #[test]
    fn a_templates_instances_keep_the_words_that_say_what_they_do() {
        let name = |(function, value)| {
            let lambda = "{lambda()#3}::operator()() const::";
            format!(
                "void ns::apply<8, ns::{function}(ns::Iterator&)::{lambda}{lambda}\
                 {{lambda({value})#1}}, std::array<char*, (unsigned long)2> >(int)"
            )
        };
        let names = [("tanh", "float"), ("copy", "float"), ("copy", "bool")].map(name);
        let expected = [
            "apply<tanh, …>",
            "apply<copy, …> [float]",
            "apply<copy, …> [bool]",
        ];
        assert_eq!(shortened(names), expected);
    }

    #[test]
    fn names_that_differ_only_at_the_end_or_in_order_stay_apart() {
        let name = |end| format!("Cijk{}_{end}", "_Ailk".repeat(40));
        let ends = shortened(["MT64_a_b", "MT128_a_b", "MT128_b_a"].map(name));
        let ends = ends.each_ref().map(|it| it.split_once('…').unwrap().1);
        assert_eq!(ends, [" [MT64]", " [MT128]", " [MT128, 2]"]);
        let [a, b] = shortened(["(".repeat(200), "(".repeat(300)]);
        assert!(a != b && a.starts_with("((("));
    }
}
