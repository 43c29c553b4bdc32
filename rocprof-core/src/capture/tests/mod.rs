//! Writes profiles, and reads them back whole, cut and damaged.

mod damage;
mod every_record;
pub(super) mod kept;
mod later;
mod listing;
mod outside;
mod round_trip;
mod sample;

use super::Reader;
use super::block::HEADER_LEN;
use crate::model::{Conclusion, Event, Outcome, Timestamp};
use crate::{Catalog, Error};

fn at(nanos: u64) -> Timestamp {
    Timestamp::from_nanos(nanos)
}

fn blocks(mut capture: &[u8]) -> Vec<Vec<u8>> {
    let next = || {
        let len = u32::from_le_bytes(*capture.get(12..)?.first_chunk()?) as usize;
        capture.split_off(..HEADER_LEN + len).map(Vec::from)
    };
    std::iter::from_fn(next).collect()
}

/// What a reader made of some files. Each event that happened is a line of text.
#[derive(Debug, Default)]
struct Reading {
    lines: Vec<String>,
    unfinished: Vec<String>,
    conclusions: Vec<Conclusion>,
}

fn read(files: &[&[u8]]) -> Result<Reading, Error> {
    let mut reading = Reading::default();
    let mut open = 0_i64;
    let mut sink = |event: Event<'_>| match event {
        Event::Begin(_) | Event::Enter(_) => open += 1,
        Event::End(region) => {
            open -= 1;
            let line = sample::region_line(
                region.id,
                &region.path,
                region.start,
                region.end,
                &region.arguments,
            );
            match region.outcome {
                Outcome::Finished => reading.lines.push(line),
                outcome => reading
                    .unfinished
                    .push(format!("{outcome:?} {}", region.path)),
            }
        }
        Event::Leave(_) => open -= 1,
        Event::Mark(mark) => reading
            .lines
            .push(sample::mark_line(&mark.site.name, mark.time)),
        Event::Launch(launch) => reading.lines.push(sample::launch_line(launch)),
        Event::Dispatch(dispatch) => reading.lines.push(sample::dispatch_line(dispatch)),
        Event::Unfinished(launch) => reading.unfinished.push(format!("launch {}", launch.id)),
        Event::Conclusion(conclusion) => {
            assert_eq!(open, 0, "every begin has its end");
            reading.conclusions.push(conclusion.clone());
        }
        _ => {}
    };
    let mut catalog = Catalog::default();
    let mut reader = Reader::new(&mut catalog, &mut sink);
    files.iter().try_for_each(|&file| reader.read(file))?;
    reader.finish()?;
    Ok(reading)
}
