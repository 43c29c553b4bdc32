//! Each test runs under Open MPI and under MPICH.

use std::process::Command;

use rocprof_profile::model::{Message, MessageKind, Region, Stage};
use serde_json::{Value, json};
use test_support::{root, shared_library, static_library};

use super::{compile, compile_c, notes, regions, shell, succeed};
use crate::support::{Folder, assert_says, columns};

/// One MPI, by the suffix that Debian gives its programs, and a folder to work in.
struct Mpi(&'static str, Folder);

fn both() -> impl Iterator<Item = Mpi> {
    ["openmpi", "mpich"]
        .into_iter()
        .map(|name| Mpi(name, Folder::new()))
}

impl Mpi {
    fn build(&self, source: &str, output: &str, flags: &[&str]) -> &Self {
        compile_c(&self.1, &format!("mpicc.{}", self.0), source, output, flags);
        self
    }

    fn build_marked(&self, library: [String; 4]) -> &Self {
        let flags = Vec::from_iter(
            ["-DMARKED"]
                .into_iter()
                .chain(library.iter().map(String::as_str)),
        );
        self.build("job.c", "marked", &flags)
    }

    fn line(&self, ranks: u32, command: &str) -> String {
        format!("rm -rf job; mpirun.{} -n {ranks} {command}", self.0)
    }

    /// Returns the lines that the ranks print, sorted.
    #[track_caller]
    fn run(&self, ranks: u32, command: &str) -> Vec<String> {
        let mut lines = Vec::from_iter(
            succeed(&self.1, &self.line(ranks, command))
                .lines()
                .map(String::from),
        );
        lines.sort();
        lines
    }

    /// A line for each call of a rank.
    fn calls(&self, rank: u32) -> Vec<String> {
        regions(self.1.path(format!("job/{rank}.rocprof")))
            .iter()
            .map(describe)
            .collect()
    }

    fn answer(&self) -> Value {
        self.1.summary("job")["mpi"].take()
    }

    fn count_of(&self, call: &str) -> Value {
        let answer = self.answer();
        let mut calls = answer["calls"].as_array().unwrap().iter();
        calls
            .find(|it| it["name"] == call)
            .map_or(Value::Null, |it| it["calls"].clone())
    }
}

/// `MPI_Send: Send 12 B peer 1 tag 7 #1`, with a `'` for any communicator but the world.
fn describe(call: &Region) -> String {
    let message = |it: &Message| {
        let kind = match (it.kind, it.stage) {
            (MessageKind::Collective, Stage::Whole) => String::new(),
            (kind, Stage::Whole) => format!("{kind:?} "),
            (kind, stage) => format!("{stage:?}{kind:?} "),
        };
        let peer = it
            .peer
            .map(|peer| format!(" peer {peer}"))
            .unwrap_or_default();
        let tag = it.tag.map(|tag| format!(" tag {tag}")).unwrap_or_default();
        let prime = if it.communicator == 0 { "" } else { "'" };
        format!("{kind}{} B{peer}{tag} #{}{prime}", it.bytes, it.sequence)
    };
    let messages = Vec::from_iter(call.messages.iter().map(message));
    format!("{}: {}", call.name(), messages.join(", "))
        .trim_end_matches([':', ' '])
        .into()
}

const CALLS_OF_RANK_1: &str = "\
MPI_Init
MPI_Comm_split: 0 B #1
MPI_Recv: Receive 12 B peer 0 tag 7 #1
MPI_Sendrecv: Send 8 B peer 0 tag 8 #1', Receive 8 B peer 0 tag 8 #1'
MPI_Send
MPI_Irecv: StartReceive 32 B peer 0 tag 9 #1
MPI_Irecv: StartReceive 32 B peer 0 tag 9 #2
MPI_Irecv: StartReceive 32 B peer 0 tag 9 #3
MPI_Cancel
MPI_Wait
MPI_Barrier: 0 B #2
MPI_Ssend: Send 16 B peer 0 tag 9 #1
MPI_Rsend: Send 20 B peer 0 tag 9 #2
MPI_Waitany: FinishReceive 20 B peer 0 tag 9 #2
MPI_Waitsome: FinishReceive 16 B peer 0 tag 9 #1
MPI_Recv_init
MPI_Ssend_init
MPI_Startall: StartReceive 32 B tag 10 #0, StartSend 24 B peer 0 tag 10 #1
MPI_Waitall: FinishReceive 24 B peer 0 tag 10 #1, FinishSend 24 B peer 0 tag 10 #1
MPI_Startall: StartReceive 32 B tag 10 #0, StartSend 24 B peer 0 tag 10 #2
MPI_Waitall: FinishReceive 24 B peer 0 tag 10 #2, FinishSend 24 B peer 0 tag 10 #2
MPI_Request_free
MPI_Request_free
MPI_Probe: Probe 28 B peer 0 tag 11 #1
MPI_Mprobe: Probe 28 B peer 0 tag 11 #1
MPI_Mrecv: Receive 28 B peer 0 tag 11 #1
MPI_Bcast: 24 B peer 1 #1'
MPI_Allreduce: 20 B #3
MPI_Gatherv: 12 B peer 0 #4
MPI_Scatter: 16 B peer 1 #5
MPI_Alltoallv: 20 B #6
MPI_Ireduce_scatter_block: StartCollective 24 B #7
MPI_Wait: FinishCollective 24 B #7
MPI_Cart_create: 0 B #8
MPI_Neighbor_alltoall: 24 B #1'
MPI_Comm_free
MPI_Win_allocate: 0 B #9
MPI_Win_fence: 0 B #1'
MPI_Put: StartPut 24 B peer 0 #0'
MPI_Win_fence: 0 B #2'
MPI_Get: StartGet 8 B peer 0 #0'
MPI_Win_fence: 0 B #3'
MPI_Win_free: 0 B #4'
MPI_File_open: 0 B #10
MPI_File_write_at_all: Write 32 B #0', 0 B #1'
MPI_File_sync: 0 B #2'
MPI_Barrier: 0 B #11
MPI_File_read_at: Read 24 B #0'
MPI_File_close: 0 B #3'
MPI_Finalize";

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_each_kind_of_call_is_recorded_once_and_matched() {
    for mpi in both() {
        let results = mpi.build("calls.c", "calls", &[]).run(2, "./calls");
        let misled = mpi.run(2, "env RANK=7 WORLD_SIZE=99 $RUN ./calls");
        let job = &mpi.1.summary("job")["job"];
        assert_eq!(
            (columns(&job["ranks"], "rank"), &job["missing"]),
            (json!([[0], [1]]), &json!([]))
        );

        assert_eq!(
            [mpi.run(2, "$RUN ./calls"), misled],
            [results.clone(), results]
        );
        assert_eq!(
            mpi.calls(1),
            Vec::from_iter(CALLS_OF_RANK_1.lines()),
            "{}",
            mpi.0
        );
        assert!(mpi.calls(0).contains(&"MPI_Gatherv: 8 B peer 0 #4".into()));
        let answer = mpi.answer();
        let counts = ["matched_messages", "matched_collectives", "unmatched"].map(|it| &answer[it]);
        assert_eq!(counts, [12, 20, 0], "{}", mpi.0);
    }
}

#[test]
#[ignore = "needs Open MPI, MPICH, gfortran and mpi4py"]
fn outside_every_language_gives_the_same_calls() {
    let expected = [
        "MPI_Irecv: StartReceive 64 B peer 1 tag 5 #1",
        "MPI_Send: Send 24 B peer 1 tag 5 #1",
        "MPI_Waitall: FinishReceive 24 B peer 1 tag 5 #1",
        "MPI_Waitall",
        "MPI_Allreduce: 16 B #1",
    ];
    for mpi in both() {
        // Debian's MPICH lacks the library's usual name, which mpi4py's wheel asks for.
        succeed(&mpi.1, "ln -s /usr/lib/*/libmpich.so.12 libmpi.so.12");
        let script = root().join("tests/hpc/bindings.py");
        let mut commands = vec![format!(
            "env LD_LIBRARY_PATH=. MPI4PY_MPIABI={} $RUN python3 {}",
            mpi.0,
            script.display()
        )];
        for binding in 1..=3 {
            let (compiler, name) = (
                Command::new(format!("mpif90.{}", mpi.0)),
                format!("binding{binding}"),
            );
            compile(
                &mpi.1,
                compiler,
                "bindings.F90",
                &name,
                &[&format!("-DBINDING={binding}")],
            );
            commands.push(format!("$RUN ./{name}"));
        }
        for command in commands {
            assert_eq!(mpi.run(2, &command), ["6", "6"]);
            let calls = mpi.calls(0);
            assert!(
                calls[0].starts_with("MPI_Init") && calls[6] == "MPI_Finalize",
                "{calls:?}"
            );
            assert_eq!(calls[1..6], expected, "{} {command}", mpi.0);
        }
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_error_codes_are_unchanged() {
    for mpi in both() {
        let classes = mpi.build("job.c", "plain", &[]).run(2, "./plain errors");
        assert_eq!(
            classes[0]
                .split_whitespace()
                .filter(|it| *it != "0")
                .count(),
            5,
            "{classes:?}"
        );
        assert_eq!(mpi.run(2, "$RUN ./plain errors"), classes);
        // The two that did not fit still count.
        assert!(
            mpi.calls(1)
                .contains(&"MPI_Recv: Receive 16 B peer 0 tag 0 #3".into())
        );
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_polls_are_counted_and_flood_nothing() {
    for mpi in both() {
        let polls: u64 = mpi.build("job.c", "plain", &[]).run(2, "$RUN ./plain poll")[0]
            .parse()
            .unwrap();
        assert_eq!(mpi.count_of("MPI_Test"), polls);
        let (calls, answer) = (mpi.calls(1), mpi.answer());
        assert!(
            polls > 10_000 && calls.len() < 200,
            "{polls} polls, {} regions",
            calls.len()
        );
        assert!(calls.contains(&"MPI_Test: FinishReceive 4 B peer 0 tag 0 #1".into()));
        let waiting = answer["waiting_ns"].as_u64().unwrap();
        assert!(2 * waiting > answer["mpi_ns"].as_u64().unwrap(), "{answer}");
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_threads_of_a_rank_are_matched() {
    for mpi in both() {
        mpi.build("job.c", "plain", &[])
            .run(2, "$RUN ./plain threads");
        let answer = mpi.answer();
        assert_eq!(
            [&answer["matched_messages"], &answer["unmatched"]],
            [800, 0]
        );
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_another_tool_works_however_it_is_loaded() {
    for mpi in both() {
        let tool = root().join("tests/hpc/mpi_tool.c");
        mpi.build("job.c", "plain", &[])
            .build("mpi_tool.c", "tool.so", &["-shared", "-fPIC"]);
        mpi.build("job.c", "linked", &["./tool.so"]).build(
            "job.c",
            "built_in",
            &[tool.to_str().unwrap()],
        );
        for command in [
            "env LD_PRELOAD=./tool.so $RUN ./plain",
            "$RUN ./linked",
            "$RUN ./built_in",
        ] {
            assert_eq!(
                mpi.run(2, &format!("{command} chain -1")),
                ["the tool counted 1060"; 2]
            );
            assert_eq!(mpi.count_of("MPI_Isend"), 120, "{} {command}", mpi.0);
        }
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_a_slow_rank_is_named_with_its_region() {
    for (mpi, library) in both().zip([shared_library(), static_library()]) {
        mpi.build_marked(library);
        for wrapper in ["env ROCPROF_RS_OUTPUT=job/%rank%.rocprof", "$RUN"] {
            mpi.run(4, &format!("{wrapper} ./marked chain 3"));
            let straggler = &mpi.1.summary("job")["job"]["stragglers"][0];
            assert_eq!(
                [&straggler["label"], &straggler["cause"]["name"]],
                ["rank 3", "step/work"]
            );
            assert_eq!(mpi.count_of("MPI_Waitall"), 120);
        }
    }
}

#[test]
#[ignore = "needs Open MPI, and GCC's OpenMP and LLVM's"]
fn outside_a_slow_parallel_region_is_named_and_not_its_barrier() {
    let mpi = both().next().unwrap();
    let command = "$RUN env KMP_BLOCKTIME=0 ./hybrid teams 2";
    mpi.build("job.c", "hybrid", &["-fopenmp"])
        .run(3, &format!("env LD_PRELOAD=libomp.so.5 {command}"));
    let job = &mpi.1.summary("job")["job"];
    let straggler = &job["stragglers"][0];
    assert_eq!(straggler["label"], "rank 2");
    let cause = straggler["cause"]["name"].as_str().unwrap();
    assert!(
        cause.starts_with("omp parallel teams") && !cause.contains('/'),
        "{cause}"
    );
    let [work, all] =
        ["host_work_ns", "duration_ns"].map(|it| job["ranks"][2][it].as_u64().unwrap());
    assert!((400_000_000..all).contains(&work), "{work} of {all}");
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_matching_survives_a_late_start_and_pauses() {
    for mpi in both() {
        mpi.build_marked(shared_library()).run(2, "./marked late");
        // Both ranks record seven steps, and each records one that the other does not.
        let answer = mpi.answer();
        let counts = ["matched_messages", "matched_collectives", "unmatched"].map(|it| &answer[it]);
        assert_eq!(counts, [14, 7, 6], "{}", mpi.0);
    }
}

#[test]
#[ignore = "needs Open MPI and MPICH"]
fn outside_a_failed_rank_is_named_with_where_the_others_waited() {
    for mpi in both() {
        mpi.build("job.c", "plain", &[])
            .build_marked(shared_library());
        let aborted = "The job failed in rank 1: the program called MPI_Abort with the code 42.";
        for (command, opening) in [
            (
                "$RUN ./plain kill",
                "The job failed: rank 1 was killed or crashed first.",
            ),
            ("$RUN ./plain abort", aborted),
            (
                "env ROCPROF_RS_OUTPUT=job/%rank%.rocprof ./marked abort",
                aborted,
            ),
        ] {
            let status = shell(&mpi.1, &mpi.line(4, command)).status;
            assert!(
                status != Some(0) && (command.ends_with("kill") || status == Some(42)),
                "{status:?}"
            );
            let parts = [
                opening,
                "Waiting in MPI_Allreduce: ranks 2-3.",
                "Waiting in MPI_Recv: rank 0.",
            ];
            assert_says(&mpi.1.succeed("summary job").stdout, &parts);
        }
    }
}

#[test]
fn an_unknown_mpi_gets_a_notice_and_runs_untouched() {
    let folder = Folder::new();
    compile_c(
        &folder,
        "cc",
        "unknown_mpi.c",
        "libmpi_other.so",
        &["-shared", "-fPIC"],
    );
    compile_c(
        &folder,
        "cc",
        "unknown_mpi.c",
        "program",
        &["-DPROGRAM", "./libmpi_other.so"],
    );
    assert_eq!(succeed(&folder, "$RUN ./program"), "barrier on world\n");
    assert!(regions(folder.path("job")).is_empty());
    assert_says(
        &notes(&folder, "job"),
        &["libmpi_other.so has the ABI of neither Open MPI nor MPICH"],
    );
}
