//! Counters, as a series for each GPU and counter.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::address;
use rocprof_core::model::{Agent, DeviceCounters, Dispatch, Reading, Timestamp};

use super::painter::{Label, Painter};
use super::{Canvas, Name, Shape, Track, TrackKind, Word};

#[derive(Debug, Default)]
pub(super) struct Counters {
    tracks: HashMap<Key, (Arc<Agent>, Track, Name)>,
}

/// The agent's address, the counter's name, and the suffix of the track's name.
type Key = (usize, Name, &'static str);

impl Counters {
    /// Each value lasts while its kernel runs.
    #[inline]
    pub(super) fn dispatch(&mut self, dispatch: &Dispatch, painter: &mut Painter<impl Canvas>) {
        for reading in finite(&dispatch.counters) {
            let (track, label) = self.track(&dispatch.agent, reading, "", painter);
            let end = dispatch
                .end
                .nanos()
                .max(dispatch.start.nanos().saturating_add(1));
            let points = [
                Shape::Point(dispatch.start, reading.value),
                Shape::Point(Timestamp::from_nanos(end), 0.0),
            ];
            for point in points {
                painter.draw(track, point, label);
            }
        }
    }

    pub(super) fn sample(&mut self, sample: &DeviceCounters, painter: &mut Painter<impl Canvas>) {
        for reading in finite(&sample.readings) {
            let (track, label) = self.track(&sample.agent, reading, " (sampled)", painter);
            let point = Shape::Point(sample.start, reading.value);
            painter.draw(track, point, label);
        }
    }

    fn track(
        &mut self,
        agent: &Arc<Agent>,
        reading: &Reading,
        suffix: &'static str,
        painter: &mut Painter<impl Canvas>,
    ) -> (Track, Label) {
        let counter = &reading.counter.name;
        let key = (address(agent), painter.names.get(counter), suffix);
        let &mut (_, track, name) = self.tracks.entry(key).or_insert_with(|| {
            let (name, parent) = (format!("{agent} {counter}{suffix}"), painter.process);
            let track = painter.track(TrackKind::Series { parent }, &name);
            (Arc::clone(agent), track, painter.names.get(&name))
        });
        (track, Label::new(Word::Counter, name))
    }
}

pub(super) fn finite(readings: &[Reading]) -> impl Iterator<Item = &Reading> {
    readings.iter().filter(|reading| reading.value.is_finite())
}
