//! Joins a counted launch's counter values with its activity record. Either may arrive first.

use std::collections::VecDeque;

use rocprof_core::model::{Reading, Timestamp};

use crate::common::feed::Dispatched;

/// How many launches are kept, for records that have yet to arrive.
const MAX_LAUNCHES: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct CounterJoin(VecDeque<Launch>);

/// Which of a launch's records are the program's. While counting, CUPTI runs a kernel of its own
/// under the same correlation id.
#[derive(Clone, Copy, Debug)]
pub(super) enum ExpectedRecords {
    /// The first record of this kernel. It gets the dispatch id `id` and the values.
    Kernel { kernel: u64, id: u64 },
    /// Every record but those of CUPTI's kernel. The values belong to the whole graph.
    Graph { cupti_kernel: u64 },
}

#[derive(Debug)]
struct Launch {
    correlation: u64,
    expected: ExpectedRecords,
    time: Timestamp,
    has_record: bool,
    record: Option<Dispatched>,
    readings: Option<Vec<Reading>>,
}

impl CounterJoin {
    /// A replayed kernel has no times, nor do some kernels of a graph. Such a record gets `time`.
    pub(super) fn expect(&mut self, correlation: u64, expected: ExpectedRecords, time: Timestamp) {
        if self.0.len() == MAX_LAUNCHES {
            self.0.pop_front();
        }
        self.0.push_back(Launch {
            correlation,
            expected,
            time,
            has_record: false,
            record: None,
            readings: None,
        });
    }

    /// Returns the dispatch if it is the program's, and is complete.
    pub(super) fn add_record(
        &mut self,
        mut record: Dispatched,
        kernel_of_record: impl FnOnce() -> u64,
    ) -> Option<Dispatched> {
        let Some(launch) = self.find(record.correlation) else {
            return Some(record);
        };
        if record.end.nanos() == 0 {
            (record.start, record.end) = (launch.time, launch.time);
        }
        match launch.expected {
            ExpectedRecords::Graph { cupti_kernel } => {
                (kernel_of_record() != cupti_kernel).then_some(record)
            }
            ExpectedRecords::Kernel { kernel, id } => {
                if !launch.has_record && kernel == kernel_of_record() {
                    (launch.has_record, launch.record) = (true, Some(Dispatched { id, ..record }));
                }
                launch.complete()
            }
        }
    }

    pub(super) fn add_readings(
        &mut self,
        correlation: u64,
        readings: Vec<Reading>,
    ) -> Option<Dispatched> {
        let launch = self.find(correlation)?;
        launch.readings = Some(readings);
        launch.complete()
    }

    fn find(&mut self, correlation: u64) -> Option<&mut Launch> {
        // Most records are of later launches, which were not counted.
        let is_later = correlation > self.0.back()?.correlation;
        (!is_later).then(|| self.0.iter_mut().rfind(|it| it.correlation == correlation))?
    }
}

impl Launch {
    fn complete(&mut self) -> Option<Dispatched> {
        let record = self.record.take_if(|_| self.readings.is_some())?;
        let counters = self.readings.take()?;
        Some(Dispatched { counters, ..record })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_is_reported_once_whichever_half_comes_first() {
        let record = |correlation| Dispatched {
            correlation,
            ..Dispatched::default()
        };
        let (ours, cupti) = (|| 7, || 8);
        let mut counted = CounterJoin::default();
        let time = Timestamp::from_nanos(500);
        counted.expect(1, ExpectedRecords::Kernel { kernel: 7, id: 10 }, time);
        counted.expect(2, ExpectedRecords::Kernel { kernel: 7, id: 11 }, time);

        assert!(counted.add_record(record(1), ours).is_none());
        let untimed = counted.add_readings(1, Vec::new()).unwrap();
        assert_eq!((untimed.id, untimed.start, untimed.end), (10, time, time));
        assert!(counted.add_readings(2, Vec::new()).is_none());
        assert!(counted.add_record(record(2), cupti).is_none());
        assert_eq!(counted.add_record(record(2), ours).unwrap().id, 11);
        assert!(counted.add_record(record(2), ours).is_none());
        assert_eq!(counted.add_record(record(3), ours).unwrap().id, 0);

        counted.expect(4, ExpectedRecords::Graph { cupti_kernel: 8 }, time);
        assert!(counted.add_readings(4, Vec::new()).is_none());
        assert!(counted.add_record(record(4), cupti).is_none());
        assert!((0..2).all(|_| counted.add_record(record(4), ours).unwrap().start == time));
    }
}
