//! The answer about memory, in sentences.

use std::fmt::{self, Write};

use rocprof_core::text::{self, OneLine};

use super::Memory;
use super::pool::Failure;
use super::sheets::{NO_REGION, Name, Subject, UNRECORDED, age, growth_of, peak_of};
use super::trend::MIN_RISES;
use crate::sheet::Cell;

const NAME_LIMIT: usize = 120;
/// How many rows of each table a terminal shows.
const SHOWN_ROWS: usize = 15;
const NOTHING: &str =
    "No allocation of GPU memory is in this profile, or in the selected part of it. To record them:

    rocprof-rs run --domains copies,markers,allocations PROGRAM

In a program that starts its own profile, set ROCPROF_RS_DOMAINS to that list.
With torch.profiler, pass profile_memory=True. With rocprofv3, pass --memory-allocation-trace.";

impl Memory {
    /// What matters most, a sentence or two each: the last failure, the highest peak, and growth.
    pub(crate) fn headlines(&self) -> Vec<String> {
        // PyTorch answers the driver's refusal by emptying its cache, and may then succeed.
        let failures = self.failures().into_iter();
        let failure = failures.max_by_key(|((_, pool), it)| (pool.source.allocator, it.time));
        let pools = self.pools();
        let highest = pools.max_by_key(|(_, pool)| (pool.source.allocator, peak_of(pool)));
        let failure = failure.map(|(subject, failure)| self.failure_text(subject, failure));
        let others = highest.map(|subject| [self.peak_text(subject), self.growth_text()]);
        failure
            .into_iter()
            .chain(others.into_iter().flatten())
            .collect()
    }

    fn failure_text(&self, subject @ (process, pool): Subject<'_>, failure: &Failure) -> String {
        let mut text = format!(
            "{} ran out of memory at {}: {} asked for {}, with {} in use",
            OneLine::new(&self.title(subject)),
            Cell::Nanos(age(process, failure.time)),
            self.name_of_place(failure.place),
            Cell::Bytes(failure.bytes),
            Cell::Bytes(failure.level.in_use),
        );
        let unused = (failure.level.reserved).map(|it| it.saturating_sub(failure.level.in_use));
        let _ = match unused {
            // With a leak, fragmentation only decides in which step it fails.
            Some(unused) if unused >= failure.bytes && growth_of(pool).is_none() => write!(
                text,
                ". Another {} was reserved and unused, but not in one piece that it could have: \
                 try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                Cell::Bytes(unused)
            ),
            Some(unused) => write!(text, " and {} more reserved.", Cell::Bytes(unused)),
            None => write!(text, "."),
        };
        text
    }

    fn peak_text(&self, subject @ (process, pool): Subject<'_>) -> String {
        let peak = peak_of(pool);
        let mut text = format!(
            "The peak on {} was {}{} ({} bytes).",
            OneLine::new(&self.title(subject)),
            if process.is_whole(pool) {
                ""
            } else {
                "at least "
            },
            Cell::Bytes(peak),
            text::count(peak),
        );
        if let Some(most) = self
            .held(subject, false)
            .first()
            .filter(|it| it.at_peak > 0)
        {
            let _ = write!(
                text,
                " The largest part, {}, {}.",
                Cell::Bytes(most.at_peak),
                origin(most.name)
            );
        }
        text
    }

    fn growth_text(&self) -> String {
        let growths = self.growths();
        let fastest = growths
            .iter()
            .min_by_key(|it| std::cmp::Reverse(it.subject.1.source.allocator));
        if let Some(it) = fastest {
            return format!(
                "Memory grows by {} a step. It {}.",
                Cell::Bytes(it.per_step),
                origin(it.name)
            );
        }
        if let Some(per_step) = self.pools().filter_map(|(_, pool)| growth_of(pool)).max() {
            return format!(
                "Memory grows by {} a step, but no one region was seen to keep it.",
                Cell::Bytes(per_step)
            );
        }
        let steps = self
            .pools()
            .map(|(_, pool)| pool.steps.as_ref().map_or(0, |it| it.end - it.start));
        let steps = steps.min().unwrap_or(0);
        match self.pools().any(|(_, pool)| pool.has_gap_in_steps) {
            _ if steps < MIN_RISES => {
                "Growth is unknown, as too few steps were found: name one with --step.".into()
            }
            true => "No growth was seen, but only some of the steps were recorded.".into(),
            false => format!(
                "Nothing grew steadily over {}.",
                text::plural(steps, "step")
            ),
        }
    }
}

/// Completes a sentence about some memory.
fn origin(name: Name<'_>) -> String {
    if name.region == Some(UNRECORDED) {
        return "was allocated while memory was not recorded".into();
    }
    let kept = name.detached_in.map(|region| {
        format!(
            ", and kept after a detach() in {}",
            OneLine::cut(region, NAME_LIMIT)
        )
    });
    let place = match (name.region, name.module) {
        (Some(NO_REGION), None) => "outside any region".into(),
        _ => format!("in {name}"),
    };
    format!("was allocated {place}{}", kept.unwrap_or_default())
}

/// `step/forward (module head)`.
impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        OneLine::cut(self.region.unwrap_or_default(), NAME_LIMIT).fmt(f)?;
        (self.module).map_or(Ok(()), |it| {
            let kind = if self.is_view { "view" } else { "module" };
            write!(f, " ({kind} {})", OneLine::cut(it, NAME_LIMIT))
        })
    }
}

/// For a terminal.
impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str(NOTHING);
        }
        f.write_str(&self.headlines().join("\n"))?;
        let sheets = self.sheets();
        let mut filled = sheets.iter().filter(|(.., sheet)| sheet.len() > 0);
        filled
            .try_for_each(|(_, title, sheet)| write!(f, "\n\n{title}\n{}", sheet.table(SHOWN_ROWS)))
    }
}
