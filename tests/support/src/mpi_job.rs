//! The captures of a simulated MPI job, whose true times are known.
//!
//! The ranks are a ring. In each step a rank works, and then exchanges halos with both neighbours.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use rocprof_core::capture::{SiteHandle, ThreadWriter, Writer, trailer};
use rocprof_core::model::{
    Ending, Message, MessageKind, Process, Site, SiteKind, Stage, Thread, Timestamp,
};

/// How long a call takes once all that it waits for has happened.
pub const TRANSFER_NANOS: u64 = 1000;
/// The size of a halo.
pub const HALO_BYTES: u64 = 4096;
const BOOT: u64 = 600_000_000_000_000;

/// What to simulate.
#[derive(Clone, Copy, Debug)]
pub struct MpiJob {
    /// The job's size.
    pub ranks: u32,
    /// Each has five calls, and a sixth if it `reduces`.
    pub steps: u64,
    /// Whether a step ends in `MPI_Allreduce`.
    pub reduces: bool,
    /// Whether it has the regions `step`, `step/work` and `step/halo`.
    pub is_marked: bool,
    /// Each host's clock is 7 s ahead of the last one's.
    pub ranks_a_host: u32,
    /// The nanoseconds that a rank works in a step.
    pub work: fn(rank: u32, step: u64) -> u64,
}

struct Sites([SiteHandle; 9]);

const NAMES: [&str; 9] = [
    "step",
    "work",
    "halo",
    "MPI_Init",
    "MPI_Irecv",
    "MPI_Isend",
    "MPI_Waitall",
    "MPI_Allreduce",
    "MPI_Finalize",
];

/// Writes one rank's events.
struct Rank<'a> {
    out: ThreadWriter<'a>,
    sites: &'a Sites,
    is_marked: bool,
    clock: u64,
}

impl Rank<'_> {
    fn begin(&mut self, name: &str, time: u64) {
        let site = &self.sites.0[NAMES.iter().position(|it| *it == name).unwrap_or(0)];
        if self.is_marked || site.site().kind == SiteKind::Mpi {
            self.out
                .begin_plain(site, Timestamp::from_nanos(self.clock + time));
        }
    }

    fn end(&mut self, time: u64) {
        self.out.end(Timestamp::from_nanos(self.clock + time));
    }

    fn call(&mut self, name: &str, [start, end]: [u64; 2], messages: &[Message]) {
        self.begin(name, start);
        messages
            .iter()
            .for_each(|message| self.out.message(message));
        self.end(end);
    }
}

impl MpiJob {
    /// Writes `RANK.rocprof` for each rank.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let site = |name: &str| {
            Site::new(
                name,
                if name.starts_with("MPI_") {
                    SiteKind::Mpi
                } else {
                    SiteKind::Plain
                },
            )
        };
        let mut ranks = Vec::from_iter((0..self.ranks).map(|rank| {
            let sites = Sites(NAMES.map(|name| SiteHandle::new(site(name).into(), 0)));
            (self.writer(rank), sites)
        }));
        let append = |rank: usize, bytes: &[u8]| {
            let path = folder.join(format!("{rank}.rocprof"));
            File::options()
                .create(true)
                .append(true)
                .open(path)?
                .write_all(bytes)
        };
        let mut starts = vec![TRANSFER_NANOS; ranks.len()];
        for step in 0..self.steps {
            let sent = Vec::from_iter(
                (0..self.ranks).map(|rank| starts[rank as usize] + (self.work)(rank, step)),
            );
            let latest = |rank| {
                self.neighbours(rank)
                    .into_iter()
                    .chain([rank])
                    .map(|it| sent[it as usize])
                    .max()
            };
            let exchanged = Vec::from_iter(
                (0..self.ranks).map(|rank| latest(rank).unwrap_or(0) + TRANSFER_NANOS),
            );
            let reduced = exchanged
                .iter()
                .max()
                .filter(|_| self.reduces)
                .map(|it| it + TRANSFER_NANOS);
            for (index, (writer, sites)) in ranks.iter_mut().enumerate() {
                let (number, end) = (index as u32, reduced.unwrap_or(exchanged[index]));
                let out = writer.thread(0).ok_or(io::ErrorKind::NotFound)?;
                let mut rank = Rank {
                    out,
                    sites,
                    is_marked: self.is_marked,
                    clock: self.clock(number),
                };
                if step == 0 {
                    rank.call("MPI_Init", [0, TRANSFER_NANOS], &[]);
                }
                self.step(
                    &mut rank,
                    (number, step),
                    [starts[index], sent[index], exchanged[index], end],
                );
                starts[index] = end;
                let is_last = step + 1 == self.steps;
                if is_last {
                    rank.call("MPI_Finalize", [end, end], &[]);
                }
                let now = Timestamp::from_nanos(rank.clock + end);
                if writer.is_full() || is_last {
                    writer
                        .flush(|block| append(index, block.bytes))
                        .transpose()?;
                    match is_last {
                        true => append(index, &trailer(Ending::Finished, now))?,
                        false => writer.start_segment(now, []),
                    }
                }
            }
        }
        Ok(())
    }

    fn step(
        &self,
        rank: &mut Rank<'_>,
        (number, step): (u32, u64),
        [start, sent, exchanged, end]: [u64; 4],
    ) {
        let message = |kind, stage, peer, tag| {
            let mut message = Message::new(kind, 0, HALO_BYTES);
            (message.stage, message.peer, message.tag, message.sequence) =
                (stage, Some(peer), Some(tag), step + 1);
            message
        };
        let [left, right] = self.neighbours(number);
        let halos = [
            (MessageKind::Receive, left, 0),
            (MessageKind::Receive, right, 1),
            (MessageKind::Send, right, 0),
            (MessageKind::Send, left, 1),
        ];
        rank.begin("step", start);
        rank.begin("work", start);
        rank.end(sent);
        rank.begin("halo", sent);
        for (kind, peer, tag) in halos {
            let name = if kind == MessageKind::Send {
                "MPI_Isend"
            } else {
                "MPI_Irecv"
            };
            rank.call(name, [sent; 2], &[message(kind, Stage::Start, peer, tag)]);
        }
        let finished = halos.map(|(kind, peer, tag)| message(kind, Stage::Finish, peer, tag));
        rank.call("MPI_Waitall", [sent, exchanged], &finished);
        rank.end(exchanged);
        if self.reduces {
            let mut sum = Message::new(MessageKind::Collective, 0, 8);
            (sum.ranks, sum.sequence) = (self.ranks, step + 1);
            rank.call("MPI_Allreduce", [exchanged, end], &[sum]);
        }
        rank.end(end);
    }

    fn neighbours(&self, rank: u32) -> [u32; 2] {
        [
            (rank + self.ranks - 1) % self.ranks,
            (rank + 1) % self.ranks,
        ]
    }

    fn clock(&self, rank: u32) -> u64 {
        BOOT + u64::from(rank / self.ranks_a_host) * 7_000_000_000
    }

    fn writer(&self, rank: u32) -> Writer {
        let mut process = Process::default();
        (process.pid, process.host) = (1000 + rank, format!("node{}", rank / self.ranks_a_host));
        (process.command, process.start) = (
            vec!["solver".into()],
            Timestamp::from_nanos(self.clock(rank)),
        );
        process.start_unix_nanos = 1_700_000_000_000_000_000;
        (process.rank, process.job_size) = (Some(rank), Some(self.ranks));
        let process = Arc::new(process);
        let mut writer = Writer::new(Arc::clone(&process));
        writer.add_thread(Thread::new(process, 0, 1000 + rank, "").into());
        writer
    }
}
