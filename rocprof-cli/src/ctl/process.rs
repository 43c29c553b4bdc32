//! What `/proc` says about the processes that may have profiles.

use std::fs;
use std::path::{Path, PathBuf};

use rocprof::__private::ctl::socket_prefix;

#[derive(Clone, Debug)]
pub(super) struct Process {
    pub(super) pid: u32,
    /// The pid that it sees itself, which differs in a container.
    inner_pid: u32,
    parent: u32,
    /// Its effective user.
    pub(super) uid: u32,
    pub(super) name: String,
    /// By a signal, such as that of Ctrl-Z.
    pub(super) is_stopped: bool,
}

impl Process {
    /// `None` if there is no such process. A thread's id stands for its process.
    pub(super) fn read(id: u32) -> Option<Self> {
        let status = fs::read(format!("/proc/{id}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| {
            let value = |line| str::strip_prefix(line, name)?.strip_prefix(':');
            status.lines().find_map(value).map(str::trim)
        };
        let numbers = |name| field(name).unwrap_or_default().split_whitespace();
        let pid = numbers("Tgid").next()?;
        Some(Self {
            pid: pid.parse().ok()?,
            inner_pid: numbers("NStgid").last().unwrap_or(pid).parse().ok()?,
            parent: numbers("PPid").next()?.parse().ok()?,
            uid: numbers("Uid").nth(1)?.parse().ok()?,
            name: field("Name")?.into(),
            is_stopped: field("State")?.starts_with('T'),
        })
    }

    /// In the order of their pids.
    pub(super) fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut all: Vec<_> = pids.filter_map(Self::read).collect();
        all.sort_unstable_by_key(|process| process.pid);
        all
    }

    /// Parents come before their children.
    pub(super) fn descendants(&self) -> Vec<Self> {
        let (mut others, mut found) = (Self::all(), vec![self.clone()]);
        let mut next = 0;
        while let Some(&Self { pid, .. }) = found.get(next) {
            found.extend(others.extract_if(.., |process| process.parent == pid));
            next += 1;
        }
        found.split_off(1)
    }

    /// Whether it is `rocprof-rs run`.
    pub(super) fn is_run(&self) -> bool {
        let command = fs::read(self.file("cmdline")).unwrap_or_default();
        let subcommand = command.split(|&byte| byte == 0).nth(1);
        self.name == "rocprof-rs" && subcommand == Some(b"run")
    }

    /// Whether it is in another network namespace, whose sockets cannot be reached from this one.
    pub(super) fn has_other_network(&self) -> bool {
        let namespaces = [self.file("ns/net"), "/proc/self/ns/net".into()].map(fs::read_link);
        matches!(namespaces, [Ok(its), Ok(ours)] if its != ours)
    }

    fn file(&self, name: &str) -> PathBuf {
        Path::new("/proc").join(self.pid.to_string()).join(name)
    }
}

/// The names in this network namespace's abstract namespace, in order.
#[derive(Debug)]
pub(super) struct SocketNames(Vec<String>);

impl SocketNames {
    pub(super) fn read() -> Result<Self, String> {
        const TABLE: &str = "/proc/net/unix";
        let table = fs::read(TABLE).map_err(|error| format!("cannot read {TABLE}: {error}"))?;
        let table = String::from_utf8_lossy(&table);
        let name = |line| Some(str::split_once(line, " @")?.1.to_owned());
        let mut names: Vec<_> = table.lines().filter_map(name).collect();
        names.sort_unstable();
        names.dedup();
        Ok(Self(names))
    }

    /// Those that claim to be the process's, the newest first.
    pub(super) fn of(&self, process: &Process) -> impl Iterator<Item = &String> {
        let prefix = socket_prefix(process.inner_pid);
        let names = &self.0[self.0.partition_point(|name| *name < prefix)..];
        let len = names.partition_point(|name| name.starts_with(&prefix));
        names[..len].iter().rev()
    }
}
