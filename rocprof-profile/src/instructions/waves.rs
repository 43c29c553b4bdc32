//! A shader engine's waves, staged in a temporary file and read back one at a time.

use rocprof_core::Error;
use rocprof_trace::{Decoder, Engine, Trace, Wave};

use crate::sorter::{Sorted, Sorter};

/// The waves of one engine, in the order that they began.
pub(crate) struct Waves {
    /// Each part of a wave, and whether it is the last.
    parts: Sorted<(Wave, bool)>,
}

impl Waves {
    /// `None` if `trace` has no engine `index`.
    pub(super) fn decode(
        decoder: &Decoder,
        trace: &Trace,
        index: u32,
    ) -> Result<Option<(Engine, Self)>, Error> {
        let (mut sorter, mut outcome) = (Sorter::default(), Ok(()));
        let engine = decoder.stream(trace, index, |part| {
            let (wave, slot) = (part.wave, part.wave.slot);
            let key = [
                wave.start,
                slot.unit.into(),
                slot.simd.into(),
                slot.index.into(),
            ];
            if outcome.is_ok() {
                outcome = sorter.push(key, &(wave.clone(), part.is_last));
            }
        });
        outcome?;
        let parts = sorter.into_sorted()?;
        Ok(engine.map(|engine| (engine, Self { parts })))
    }

    /// The next wave, with all its steps.
    pub(crate) fn pop(&mut self) -> Result<Option<Wave>, Error> {
        let mut steps = Vec::new();
        while let Some((mut wave, is_last)) = self.parts.pop()? {
            steps.append(&mut wave.steps);
            if is_last {
                wave.steps = steps;
                return Ok(Some(wave));
            }
        }
        Ok(None)
    }
}
