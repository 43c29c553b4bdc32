//! Cut, corrupt and oversized inputs.

use std::path::Path;

use rocprof_profile::{Error, Format, Profile, Summary};

use crate::sample::Sample;
use crate::support::{Folder, assert_says, gzip};

const FILES: [&str; 5] = [
    "in.json",
    "in.db",
    "in/70_kernel_trace.csv",
    "in/70_marker_api_trace.csv",
    "in.rocprof",
];

fn exports() -> Folder {
    let folder = Folder::with(&Sample::default());
    for output in ["in.json", "in.db", "in"] {
        folder.convert("in.rocprof", output);
    }
    folder
}

fn summarise(path: &Path) -> Result<Summary, Error> {
    Profile::open([path])?.summary()
}

#[test]
fn a_cut_file_gives_an_error_or_says_that_it_was_cut() {
    let folder = exports();
    for file in FILES {
        let whole = summarise(&folder.path(file)).unwrap();
        let (plain, mut partial_results) = (folder.read(file), 0);
        for bytes in [&gzip(&plain), &plain] {
            for len in (1..60).map(|step| bytes.len() * step / 60) {
                folder.write("cut", &bytes[..len]);
                let Ok(summary) = summarise(&folder.path("cut")) else {
                    continue;
                };
                let says_so = summary.notes().concat().contains("cut short");
                partial_results += u32::from(says_so);
                // A table cut at the end of a row, or in a cell that may be shorter, is a sound one.
                let line = bytes[..len].rsplit(|&byte| byte == b'\n').next().unwrap();
                let commas = |line: &[u8]| line.iter().filter(|&&byte| byte == b',').count();
                let header = plain.split(|&byte| byte == b'\n').next().unwrap();
                let is_sound = file.ends_with("csv") && [0, commas(header)].contains(&commas(line));
                assert!(
                    says_so || is_sound || summary.totals() == whole.totals(),
                    "{file} at {len}"
                );
            }
        }
        assert!(partial_results > 0 || file == "in.db", "{file}");
    }
}

fn is_content(database: &[u8], at: usize) -> bool {
    let mut near = database[at..].iter().take(40);
    database[at] != 0 && near.any(|&byte| byte < b'\n')
}

/// Changes a few bytes, and favours the changes that get past a parser's first checks.
fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng, keeps_length: bool) {
    const WORDS: [&str; 9] = [
        "\"",
        ",",
        "\n",
        "{",
        "]",
        "-",
        "1e9",
        "18446744073709551615",
        "null",
    ];
    for _ in 0..random.usize(1..6) {
        // A database is mostly empty space and the text of its schema.
        let mut places = std::iter::repeat_with(|| random.usize(..bytes.len()));
        let at = places
            .find(|&at| is_content(bytes, at) || !keeps_length)
            .unwrap();
        let end = bytes.len().min(at + random.usize(1..24));
        match random.u8(..if keeps_length { 2 } else { 5 }) {
            0 => bytes[at] = random.u8(..),
            1 => {
                let digit = bytes[at..].iter_mut().find(|byte| byte.is_ascii_digit());
                digit
                    .into_iter()
                    .for_each(|digit| *digit = random.u8(b'0'..=b'9'));
            }
            2 => drop(bytes.splice(at..at, WORDS[random.usize(..WORDS.len())].bytes())),
            3 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            _ => drop(bytes.drain(at..end)),
        }
    }
}

/// `ROCPROF_FUZZ_ROUNDS` makes it search for longer.
#[test]
fn no_corrupt_file_makes_a_reader_or_a_writer_panic() {
    let rounds = std::env::var("ROCPROF_FUZZ_ROUNDS").map_or(120, |text| text.parse().unwrap());
    let folder = exports();
    for file in FILES {
        let (original, mut read) = (folder.read(file), 0);
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..rounds {
            let mut bytes = original.clone();
            mutate(&mut bytes, &mut random, file == "in.db");
            folder.write("corrupt", bytes);
            if summarise(&folder.path("corrupt")).is_ok() {
                let format = Format::ALL[round % Format::ALL.len()];
                let profile = Profile::open([folder.path("corrupt")]).unwrap();
                let exported = profile.export(format, folder.path(format.name()));
                assert!(exported.is_ok(), "{file}, round {round}: {exported:?}");
                read += 1;
            }
        }
        assert!(read > 0, "no change to {file} was mild enough to be read");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = Folder::new();
    let header = "Kernel_Name,Start_Timestamp,End_Timestamp\n";
    let json = r#"{"rocprofiler-sdk-tool":[{"metadata":{"command":[""#;
    for start in [header, json] {
        folder.write("long", [start.as_bytes(), &vec![b'x'; 17 << 20]].concat());
        assert_says(&folder.refuse("summary long"), &["limit of 16 MiB"]);
    }
    // Gzip members can be joined, so this expands to 4 GiB.
    let bomb = [
        gzip(header.as_bytes()),
        gzip(&vec![0; 1 << 20]).repeat(4096),
    ]
    .concat();
    folder.write("bomb", [gzip(b"SQLite format 3\0"), bomb].concat());
    assert_says(&folder.refuse("summary bomb"), &["limit of 400 times"]);
}
