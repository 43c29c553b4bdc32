//! What a report is called: its script and its date, which tell two runs apart.

use std::path::Path;

use rocprof_core::text::OneLine;
use rocprof_profile::Run;

/// Programs whose name says less than that of the script that they run.
const INTERPRETERS: [&str; 9] = [
    "python", "pypy", "julia", "node", "ruby", "perl", "Rscript", "bash", "sh",
];
const SCRIPT_EXTENSIONS: [&str; 7] = ["py", "jl", "js", "rb", "pl", "R", "sh"];
const NAME_LIMIT: usize = 80;

/// `train.py, 2026-03-01 14:05:09 UTC`. The name of `input` stands in for what is unknown.
pub(super) fn of(runs: &[Run], input: &Path) -> String {
    // A job's first process is often its launcher.
    let busiest = runs
        .iter()
        .rev()
        .max_by_key(|it| (it.totals.dispatches > 0, it.totals.regions > 0));
    let process = busiest.map(Run::process);
    let input = input.file_name().unwrap_or_default().to_string_lossy();
    let input = OneLine::cut(&input, NAME_LIMIT);
    let name = process
        .and_then(|it| script(&it.command))
        .map(|it| OneLine::cut(it, NAME_LIMIT));
    match (name, process.map_or(0, |it| it.start_unix_nanos)) {
        (None, 0) => input.to_string(),
        (Some(name), 0) => format!("{name}, {input}"),
        (name, nanos) => format!("{}, {}", name.unwrap_or(input), date(nanos / 1_000_000_000)),
    }
}

fn script(command: &[String]) -> Option<&str> {
    fn file_name(path: &str) -> &str {
        path.rsplit_once('/').map_or(path, |(_, name)| name)
    }
    let (program, arguments) = command.split_first()?;
    let program = file_name(program);
    if !INTERPRETERS
        .contains(&program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'))
    {
        return Some(program);
    }
    let is_script = |it: &&String| {
        (it.rsplit_once('.')).is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension))
    };
    // Failing that, the first word is a module or a script without an extension, unless it is code.
    let words = arguments
        .iter()
        .take_while(|it| !matches!(it.as_str(), "-c" | "-e"));
    let script =
        (words.clone().find(is_script)).or_else(|| words.clone().find(|it| !it.starts_with('-')));
    Some(script.map_or(program, |it| file_name(it)))
}

fn date(unix_seconds: u64) -> String {
    let is_leap = |year: u64| {
        year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))
    };
    let (mut days, mut year, mut month) = (unix_seconds / 86_400, 1970, 1);
    loop {
        let length = match month {
            2 => 28 + u64::from(is_leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if days < length {
            break;
        }
        (days, year, month) = (days - length, year + month / 12, month % 12 + 1);
    }
    let (day, seconds) = (days + 1, unix_seconds % 86_400);
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02} UTC")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interpreter_is_named_after_its_script() {
        for (command, expected) in [
            (
                "/usr/bin/python3.12 -u -X dev src/train.py --config a.py",
                "train.py",
            ),
            ("python -m torch.distributed.run --nproc 2 ddp.py", "ddp.py"),
            ("python -m serve.main --port 80", "serve.main"),
            ("python -c print(1)", "python"),
            ("./solver input.py", "solver"),
        ] {
            let command = Vec::from_iter(command.split(' ').map(String::from));
            assert_eq!(script(&command), Some(expected));
        }
    }

    #[test]
    fn dates_know_their_leap_years() {
        assert_eq!(date(0), "1970-01-01 00:00:00 UTC");
        assert_eq!(date(951_868_799), "2000-02-29 23:59:59 UTC");
        assert_eq!(date(4_107_542_400), "2100-03-01 00:00:00 UTC");
    }
}
