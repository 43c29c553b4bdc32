//! Guards that are dropped out of order, leaked, or kept from one profile to the next.

use std::collections::HashMap;
use std::mem;

use fastrand::Rng;
use rocprof::model::Outcome;
use rocprof::{Clock, Scope, mark, region, scope};
use test_support::isolated;

use crate::recording::{Recording, builder, record, tick, write_kilobytes};

#[test]
fn a_guard_dropped_out_of_order_leaves_the_others_open() {
    isolated(|| {
        let recording = record(|| {
            let _step = scope!("step");
            let mut _phase = scope!("load");
            for name in ["compute", "store"] {
                _phase = Scope::named(name);
                mark!("in");
            }
        });
        let paths = ["step", "step/load", "step/compute", "step/store"];
        assert_eq!(recording.paths(), paths);
        assert_eq!(recording.mark_paths(), ["step/compute/in", "step/store/in"]);
    });
}

#[test]
fn a_leaked_guard_ends_with_the_function_around_it() {
    #[region]
    fn leaky() {
        mem::forget(scope!("leaked"));
    }

    isolated(|| {
        let recording = record(|| {
            leaky();
            tick(1);
        });
        let paths = ["leaky", "leaky/leaked (Abandoned)", "tick"];
        assert_eq!(recording.paths(), paths);
    });
}

#[test]
fn a_leak_in_a_loop_does_not_pile_up() {
    isolated(|| {
        let recording = record(|| {
            for _ in 0..3000 {
                let _step = scope!("step");
                mem::forget(scope!("leaked"));
            }
        });
        assert_eq!(recording.finished("step"), 3000);
        assert!(recording.regions.iter().all(|it| it.path.depth <= 3));
        assert_eq!(recording.losses(), []);
    });
}

#[test]
fn a_guard_of_an_earlier_profile_closes_nothing() {
    isolated(|| {
        let mut old = Vec::new();
        let first = record(|| old.extend([scope!("a"), scope!("b")]));
        let second = record(|| {
            old.pop();
            let _new = scope!("new");
            old.pop();
            mark!("still in");
        });
        assert_eq!(first.paths(), ["a (Open)", "a/b (Open)"]);
        assert_eq!(second.paths(), ["new"]);
        assert_eq!(second.mark_paths(), ["new/still in"]);
    });
}

/// What a profile should hold: a stack from which any entry can be taken.
#[derive(Default)]
struct Model {
    open: Vec<String>,
    outcomes: HashMap<String, Outcome>,
    marks: Vec<String>,
}

impl Model {
    fn open(&mut self, name: &str) {
        self.open.push(name.to_owned());
        self.outcomes.insert(name.to_owned(), Outcome::Open);
    }

    fn close(&mut self, name: &str) {
        if let Some(index) = self.open.iter().position(|open| open == name) {
            let name = self.open.remove(index);
            self.outcomes.insert(name, Outcome::Finished);
        }
    }

    fn mark(&mut self) {
        let path = self.open.iter().map(|name| format!("{name}/"));
        self.marks.push(path.chain(["mark".into()]).collect());
    }
}

/// Opens a region in one of the three ways that are recorded differently. A model needs its names
/// to differ, so each site is used once a profile.
fn open(unused_sites: &mut Vec<u8>, random: &mut Rng) -> (String, Scope) {
    match random.bool().then(|| unused_sites.pop()).flatten() {
        Some(0) => ("a".into(), scope!("a")),
        Some(1) => ("b".into(), scope!("b")),
        Some(2) => ("c".into(), scope!("c")),
        Some(3) => ("d".into(), scope!("d", n = 1)),
        _ => {
            let name = format!("{}{}", random.u64(..), "x".repeat(random.usize(..40)));
            (name.clone(), Scope::named(&name))
        }
    }
}

#[test]
fn guards_in_any_order_agree_with_a_model() {
    isolated(|| {
        // They outlive their profiles, in which case the model has forgotten their names.
        let mut guards: Vec<(String, Scope)> = Vec::new();
        for seed in 0..150 {
            let mut random = Rng::with_seed(seed);
            let clock = [Clock::Auto, Clock::Auto, Clock::Boot][random.usize(..3)];
            let profiler = builder().clock(clock).start().unwrap();
            let (mut model, mut is_paused) = (Model::default(), false);
            let mut unused_sites = vec![0, 1, 2, 3];
            random.shuffle(&mut unused_sites);
            guards.iter_mut().for_each(|(name, _)| name.clear());

            for _ in 0..60 {
                match random.u8(..20) {
                    0..7 => {
                        guards.push(open(&mut unused_sites, &mut random));
                        if !is_paused {
                            model.open(&guards[guards.len() - 1].0);
                        }
                    }
                    7..14 if !guards.is_empty() => {
                        let any = random.usize(..guards.len());
                        let index = if random.bool() { any } else { guards.len() - 1 };
                        model.close(&guards.remove(index).0);
                    }
                    14 => mem::forget(guards.pop()),
                    15 => {
                        is_paused = !is_paused;
                        match is_paused {
                            true => profiler.pause(),
                            false => profiler.resume(),
                        }
                    }
                    16 => profiler.flush().unwrap(),
                    // Enough for a new segment, which restates the stack.
                    17 if random.u8(..8) == 0 => write_kilobytes(0, 300),
                    _ => {
                        mark!("mark");
                        if !is_paused {
                            model.mark();
                        }
                    }
                }
            }

            let mut recording = Recording::finish(profiler);
            recording.marks.retain(|mark| &*mark.site.name == "mark");
            assert_eq!(recording.mark_paths(), model.marks, "seed {seed}");
            let regions = recording.regions.iter();
            let outcomes = regions.map(|region| (region.name().to_owned(), region.outcome));
            assert_eq!(HashMap::from_iter(outcomes), model.outcomes, "seed {seed}");
            assert_eq!(recording.regions.len(), model.outcomes.len(), "seed {seed}");
        }
    });
}
