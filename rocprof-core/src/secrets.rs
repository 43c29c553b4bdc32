//! Redacts possible keys, tokens and passwords from a command line.
//!
//! A secret is recognised by the name before it, its position in a URL, or its own shape. Doubtful
//! cases are redacted, because a profile is shared more widely than a command line.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Replaces a secret. It needs no quoting in a shell or a file name.
pub const REDACTED: &str = "REDACTED";

/// A name denotes a secret if one of its words ends in one of these, as `apikey` does.
const SECRET_ENDINGS: &str = "key token secret password passwd passphrase passcode credential \
    authorization auth bearer cookie signature webhook";
/// Or if one of its words is one of these.
const SECRET_WORDS: &str = "pass pw pwd cred sig pat otp jwt dsn sas login basic";
/// These flags often take a port or a count, but sometimes a password, a key or a token.
const SHORT_FLAGS: [&str; 5] = ["-p", "-P", "-k", "-t", "-a"];
/// These flags can take `name:password`.
const USER_FLAGS: [&str; 4] = ["-u", "-U", "--user", "--proxy-user"];

static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w.-]+"));
/// The user and password of a URL, a password before `@host`, and a URL's query.
static CREDENTIALS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(://)(?:[^\s/:]*:\S*|[^\s/]*)(@)",
        r"(^|[\s=])[\w.-]+:[^\s/]\S*(@)",
        r"(://[^\s?#]*[?#])\S+()",
    ]
    .map(regex)
});
/// A run of the characters that keys are written in.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w+-]{8,}"));
/// The prefixes of well-known services' keys, a UUID, and a password joined to `-p`.
static KEY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:(?:sk|pk|rk|hf|gsk|r8|gh[oprsu]|github_pat|glpat|xox[a-z]|xai|nvapi|pypi|npm)[-_]|-p)",
        r".*[A-Z0-9]|^(?:AKIA|ASIA|AIza|eyJ)|[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
    ))
});

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

/// `command` with [`REDACTED`] in place of each secret. The other words, and their order, stay.
pub fn without_secrets(command: &[String]) -> Vec<String> {
    let redact = |(index, word): (usize, &String)| match index {
        // Keep the program's path, even if a build put a hash in it.
        0 if !word.contains(char::is_whitespace) => word.clone(),
        2.. if precedes_secret(&command[index - 1], word) => REDACTED.into(),
        _ => without_keys(&without_credentials(&without_named_secret(word))).into_owned(),
    };
    command.iter().enumerate().map(redact).collect()
}

/// Whether `value` of the flag, variable or field `name` may be a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    // Ports and counts have at most seven digits.
    let is_number = value.len() <= 7 && value.parse::<f64>().is_ok();
    if USER_FLAGS.contains(&name) {
        return value.contains(':');
    }
    if SHORT_FLAGS.contains(&name) {
        return !is_number;
    }
    let is_secret_word = |word: &str| {
        SECRET_WORDS.split(' ').any(|secret| word == secret)
            || SECRET_ENDINGS
                .split(' ')
                .any(|ending| word.ends_with(ending))
    };
    let words = words_of(name);
    // `--token 512` is a secret, and `--max-tokens 512` or `--key-heads 8` is a count.
    let mut singulars = words
        .iter()
        .map(|word| word.strip_suffix('s').unwrap_or(word));
    words.last().is_some_and(|last| is_secret_word(last))
        || (!is_number
            && (singulars.any(is_secret_word) || words.iter().any(|it| is_secret_word(it))))
}

/// `["hf", "api", "key"]`, from `--hf_apiKey2`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if !letter.is_ascii_alphabetic() || (follows_lower_case && letter.is_ascii_uppercase()) {
            spaced.push(' ');
        }
        spaced.extend(
            letter
                .is_ascii_alphabetic()
                .then_some(letter.to_ascii_lowercase()),
        );
        follows_lower_case = letter.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether `previous` marks the next word, `word`, as a secret.
fn precedes_secret(previous: &str, word: &str) -> bool {
    let name = previous.trim_matches(['"', '\'', ':', '=', '{']);
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
    // Without a dash, `tokens.bin` is a file.
    let is_name = name
        .chars()
        .all(|it| is_in_name(it) || (it == '.' && name.starts_with('-')));
    // `Bearer` is redacted as the value of `Authorization:`, and also precedes a secret.
    is_name && !word.starts_with("--") && is_secret(name, word)
}

/// Truncates `word` after a secret's name, as in `--token=…`, `Cookie: …` or `x --key …`, since the
/// end of the value is unknown.
fn without_named_secret(word: &str) -> Cow<'_, str> {
    for name in NAME.find_iter(word) {
        let after = word[name.end()..].trim_start_matches(['"', '\'', '\\']);
        let value = after.trim_start_matches(['=', ':', ' ', '\t', '\n']);
        let first = value.split([' ', ',', '}']).next().unwrap_or_default();
        if value.len() < after.len() && !value.is_empty() && is_secret(name.as_str(), first) {
            return format!("{}{REDACTED}", &word[..word.len() - value.len()]).into();
        }
    }
    word.into()
}

/// `word` without the user, the password and the query of any URL in it.
pub fn without_credentials(word: &str) -> String {
    let replacement = format!("${{1}}{REDACTED}${{2}}");
    CREDENTIALS.iter().fold(word.to_owned(), |word, pattern| {
        pattern.replace_all(&word, &replacement).into_owned()
    })
}

fn without_keys(word: &str) -> Cow<'_, str> {
    // Check for Base64 first, as its slashes would make it look like a path.
    let (name, value) = word
        .trim_end_matches('=')
        .rsplit_once('=')
        .unwrap_or(("", word));
    if is_random(&value.replace(['/', '+', '='], ""))
        && !value.starts_with('/')
        && is_mixed_case(value)
    {
        let equals = if name.is_empty() { "" } else { "=" };
        return format!("{}{equals}{REDACTED}", without_keys(name)).into();
    }
    TOKEN.replace_all(word, |found: &Captures<'_>| {
        let token = &found[0];
        let is_key = KEY_SHAPE.is_match(token) || token.split(['-', '_', '+']).any(is_random);
        if is_key { REDACTED } else { token }.to_owned()
    })
}

/// Whether `text` is too long, and its letters and digits too mixed, to be words.
fn is_random(text: &str) -> bool {
    let numbers = text.split(|it: char| !it.is_ascii_digit());
    let numbers = numbers.filter(|digits| !digits.is_empty()).count();
    text.len() >= 20
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && (numbers >= 3 || is_mixed_case(text))
}

/// Whether at least a quarter of `text` is in each case, which camel case never is.
fn is_mixed_case(text: &str) -> bool {
    let is_common = |case: fn(&u8) -> bool| 4 * text.bytes().filter(case).count() >= text.len();
    is_common(u8::is_ascii_uppercase) && is_common(u8::is_ascii_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` separates the arguments.
    fn redacted(arguments: &str) -> String {
        let words = ["app"].into_iter().chain(arguments.split('|'));
        let once = without_secrets(&Vec::from_iter(words.map(String::from)));
        assert_eq!(without_secrets(&once), once, "reading it again changes it");
        once[1..].join("|").replace(REDACTED, "*")
    }

    #[test]
    fn a_secret_is_known_by_its_name() {
        for (given, kept) in [
            ("--api-key=x y|--lr|0.1", "--api-key=*|--lr|0.1"),
            ("--hf-token|x|data", "--hf-token|*|data"),
            ("--password|1234", "--password|*"),
            ("--db.adminPass|-x", "--db.adminPass|*"),
            ("--use-auth-token|--fp16", "--use-auth-token|--fp16"),
            (
                "AWS_SECRET_ACCESS_KEY=x|+wandb.apikey=y",
                "AWS_SECRET_ACCESS_KEY=*|+wandb.apikey=*",
            ),
            ("-p|hunter|-p|8080|-pHunter2", "-p|*|-p|8080|*"),
            ("-u|ann:x|-u|train.py", "-u|*|-u|train.py"),
            ("-H|Authorization: Bearer x", "-H|Authorization: *"),
            ("Authorization:|Bearer|x", "Authorization:|*|*"),
            (
                r#"{"lr": 1, "client_secret": "x"}"#,
                r#"{"lr": 1, "client_secret": *"#,
            ),
            (
                "-c|serve --port 80 --token x",
                "-c|serve --port 80 --token *",
            ),
            ("Server=db;Pwd=x;", "Server=db;Pwd=*"),
        ] {
            assert_eq!(redacted(given), kept);
        }
    }

    #[test]
    fn a_url_loses_its_credentials_and_its_query() {
        for (given, kept) in [
            (
                "--db=postgres://ann:x/y@z@db:5432/runs",
                "--db=postgres://*@db:5432/runs",
            ),
            ("https://x@example.com/a.git", "https://*@example.com/a.git"),
            ("redis://:x@cache", "redis://*@cache"),
            ("ann:x@db", "*@db"),
            (
                "https://example.com/data?v=1&code=x",
                "https://example.com/data?*",
            ),
        ] {
            assert_eq!(redacted(given), kept);
        }
    }

    #[test]
    fn a_key_is_known_by_its_shape() {
        for key in [
            "sk-madeUp",
            "hf_madeUpForTests",
            "AKIAMADEUP",
            "0a1b2c3d4e5f60718293a4b5c6d7e8f9",
            "0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9",
            "mAdEuPfOr/TeStS+oNlY/aBcDeFgHiJ==",
        ] {
            assert_eq!(redacted(&format!("{key}|--with={key}")), "*|--with=*");
        }
        assert_eq!(redacted("open('hf_madeUp1')"), "open('*')");
    }

    #[test]
    fn an_ordinary_command_line_stays_whole() {
        let ordinary = "train.py|--model|TheBloke/Llama-2-7B-Chat-GGUF|--tokenizer=gpt2|\
            --max-tokens|512|--num-key-value-heads=8|tokens.bin|/data/ImageNet2012/train/n01440764|\
            --out=runs/2026-01-31/resnet50baseline2026|https://example.com:8080/data|ann@node3|\
            --endpoint=localhost:29500|hf_transfer|--arch|BertForSequenceClassification|größe|";
        assert_eq!(redacted(ordinary), ordinary);
        let program = [
            "/build/0a1b2c3d4e5f60718293a4b5/auth".to_owned(),
            "x".into(),
        ];
        assert_eq!(without_secrets(&program), program);
    }
}
