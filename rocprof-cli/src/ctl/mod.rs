//! `ctl`: steers a running profile, or lists those that are running.

mod connection;
mod process;

use std::error::Error;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rocprof::__private::ctl::{Answer, Field, Verb};
use rocprof::__private::shielded;
use rocprof_profile::{Format, Profile};

use self::connection::{Connection, text};
use self::process::{Process, SocketNames};
use crate::Outcome;
use crate::output::{self, printable};

/// How long an answer may take. Finishing has no limit, as exports can take minutes.
const TIMEOUT: Duration = Duration::from_secs(15);
const LISTING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// The profiled process, or its `rocprof-rs run`. Without it, this user's profiles are listed
    pid: Option<u32>,

    /// What to do
    #[arg(default_value = "status", value_parser = verbs())]
    action: Verb,
}

fn verbs() -> impl TypedValueParser<Value = Verb> {
    let names = PossibleValuesParser::new(Verb::ALL.map(|(_, name)| name));
    names.try_map(|name| Verb::named(name.as_bytes()).ok_or("there is no such action"))
}

pub(crate) fn run(&Arguments { pid, action }: &Arguments) -> Outcome {
    let names = SocketNames::read()?;
    let Some(pid) = pid else {
        return list(&names);
    };
    let connections = find(pid, &names)?;
    if action == Verb::Metrics && connections.len() > 1 {
        let pids = pids(&connections);
        return Err(format!("process {pid} runs several profiles: ask one of {pids}").into());
    }
    connections.iter().for_each(|it| it.send(action));
    let deadline = (action != Verb::Finish).then(|| Instant::now() + TIMEOUT);
    let (mut answers, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for connection in &connections {
        match connection.receive(deadline) {
            Ok(answer) => answers.push((&connection.process, answer)),
            Err(error) => {
                let pid = connection.process.pid;
                output::message("error", format_args!("process {pid}: {error}"));
                status = ExitCode::from(2);
            }
        }
    }
    let mut out = io::stdout().lock();
    for (index, (process, answer)) in answers.iter().enumerate() {
        if index > 0 && action == Verb::Status {
            writeln!(out)?;
        }
        show(&mut out, action, process, answer)?;
    }
    export_for_run(&mut out, &answers)?;
    Ok(status)
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The profile of a process, or those under a `rocprof-rs run`.
fn find(pid: u32, names: &SocketNames) -> Result<Vec<Connection>, String> {
    let process = Process::read(pid).ok_or_else(|| {
        format!("there is no process {pid}: `rocprof-rs ctl` lists the running profiles")
    })?;
    if ![process.uid, 0].contains(&user()) {
        let rule = "only that user and root can steer its profile";
        return Err(format!("process {pid} is another user's: {rule}"));
    }
    if let Some(connection) = Connection::open(&process, names) {
        return Ok(vec![connection]);
    }
    let descendants = process.descendants();
    let below = (descendants.iter()).filter_map(|it| Connection::open(it, names));
    let below: Vec<_> = below.collect();
    let why = match (process.is_run(), &below[..]) {
        (true, [_, ..]) => return Ok(below),
        (false, [_, ..]) => format!("these that it started have one: {}", pids(&below)),
        _ if process.has_other_network() => format!(
            "it is in another network namespace, as in a container. Run this command in there, or \
             under `nsenter --net --target {pid}`"
        ),
        (true, []) => "its program's profile has finished, has no_ctl set, or is yet to start, \
                       which it does at the first use of a GPU or a marker"
            .into(),
        (false, []) => "start the program with `rocprof-rs run`, or with ROCPROF_RS_OUTPUT set if \
                        it links rocprof, and without no_ctl. With `--paused` or \
                        ROCPROF_RS_PAUSED=1, it records nothing until `resume`"
            .into(),
    };
    Err(format!("process {pid} has no profile to steer: {why}"))
}

fn pids(connections: &[Connection]) -> String {
    let pids = connections.iter().map(|it| it.process.pid.to_string());
    pids.collect::<Vec<_>>().join(", ")
}

fn first(answer: &Answer, field: Field) -> String {
    answer.values(field).next().map(text).unwrap_or_default()
}

fn show(out: &mut impl Write, verb: Verb, process: &Process, answer: &Answer) -> io::Result<()> {
    let (pid, state) = (process.pid, first(answer, Field::STATE));
    match verb {
        Verb::Status => {
            writeln!(out, "process: {pid} ({})", printable(&process.name))?;
            writeln!(out, "state:   {state}")?;
            writeln!(out, "output:  {}", first(answer, Field::OUTPUT))?;
            if answer.values(Field::FLIGHT_RECORDER).next().is_some() {
                writeln!(out, "mode:    flight recorder")?;
            }
            let mut losses: Vec<_> = answer.values(Field::LOSS).map(text).collect();
            if losses.is_empty() {
                losses.push("none".into());
            }
            writeln!(out, "losses:  {}", losses.join("\n         "))
        }
        Verb::Pause | Verb::Resume => writeln!(out, "{pid}: {state}"),
        Verb::Save | Verb::Finish => {
            let mut files = (answer.values(Field::CAPTURE)).chain(answer.values(Field::EXPORT));
            files.try_for_each(|file| writeln!(out, "{}", text(file)))
        }
        Verb::Metrics => {
            let metrics = answer.values(Field::METRICS).next().unwrap_or_default();
            let metrics = String::from_utf8_lossy(metrics);
            let lines = metrics.lines().map(|line| printable(line) + "\n");
            out.write_all(lines.collect::<String>().as_bytes())
        }
    }
}

/// Writes the exports of profiles that were finished under `run`, which would otherwise do so only
/// when its program ends.
fn export_for_run(
    out: &mut impl Write,
    answers: &[(&Process, Answer)],
) -> Result<(), Box<dyn Error>> {
    let Some((_, answer)) = answers.first() else {
        return Ok(());
    };
    let names = first(answer, Field::UNWRITTEN_EXPORTS);
    let is_wanted = |format: &&Format| names.split(',').any(|name| name == format.name());
    let formats: Vec<_> = Format::ALL.iter().filter(is_wanted).collect();
    let captures = answers.iter().flat_map(|it| it.1.values(Field::CAPTURE));
    let captures: Vec<_> = captures.map(OsStr::from_bytes).map(Path::new).collect();
    // A rotated capture's own name comes after those of its parts.
    let name = answer.values(Field::CAPTURE).last();
    let Some(name) = name.filter(|_| !formats.is_empty()) else {
        return Ok(());
    };
    // Root must not write wherever another user's process tells it to.
    if answers.iter().any(|(process, _)| process.uid != user()) {
        output::notes(["`rocprof-rs run` writes the exports when its program ends"]);
        return Ok(());
    }
    let safe = |error: rocprof_profile::Error| printable(&error.to_string());
    let profile = Profile::open(captures).map_err(safe)?;
    let profile = profile.with_path(OsStr::from_bytes(name).into());
    for &format in formats {
        let export = shielded(|| profile.export_beside(format)).map_err(safe)?;
        writeln!(out, "{}", text(export.path.as_os_str().as_bytes()))?;
        output::omissions(format, &export);
    }
    Ok(())
}

fn list(names: &SocketNames) -> Outcome {
    let own = Process::all().into_iter().filter(|it| it.uid == user());
    let connections: Vec<_> = own.filter_map(|it| Connection::open(&it, names)).collect();
    if connections.is_empty() {
        output::notes(["this user has no running profile"]);
        return Ok(ExitCode::SUCCESS);
    }
    connections.iter().for_each(|it| it.send(Verb::Status));
    let deadline = Some(Instant::now() + LISTING_TIMEOUT);
    let row = |connection: &Connection| {
        let Process { pid, name, .. } = &connection.process;
        let [state, output] = match connection.receive(deadline) {
            Ok(answer) => [Field::STATE, Field::OUTPUT].map(|field| first(&answer, field)),
            Err(error) => ["unknown".into(), format!("({error})")],
        };
        [pid.to_string(), printable(name), state, output]
    };
    let mut rows = vec![["PID", "Program", "State", "Output"].map(String::from)];
    rows.extend(connections.iter().map(row));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let [pids, names, states] = [0, 1, 2].map(|column| width(column).unwrap_or(0));
    let mut out = io::stdout().lock();
    for [pid, name, state, output] in &rows {
        writeln!(out, "{pid:pids$}  {name:names$}  {state:states$}  {output}")?;
    }
    Ok(ExitCode::SUCCESS)
}
