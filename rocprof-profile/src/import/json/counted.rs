//! A `counter_collection` record. It is parsed by hand, since a value may be a bare `NaN`.

use std::collections::BTreeMap;
use std::io::Read;

use rocprof_core::Error;

use super::schema::{Handle, Record};
use crate::import::walker::{Walked, Walker};

pub(super) struct Counted {
    /// A run that only collects counters has no other record of the dispatch.
    pub(super) dispatch: Record,
    /// The sum over its instances, by the counter's id.
    pub(super) values: BTreeMap<u64, f64>,
}

impl Counted {
    pub(super) fn read(walker: &mut Walker<impl Read>) -> Walked<Self> {
        let (mut dispatch, mut thread_id, mut stream_id) = (None, 0, None);
        let mut values = BTreeMap::new();
        walker.object(|walker, key| match key {
            "dispatch_data" => walker.value().map(|data| dispatch = data),
            "thread_id" => walker.value().map(|id| thread_id = id),
            "stream_id" => walker.value().map(|id| stream_id = id),
            "records" => walker.array(|walker| {
                if let Some((counter, value)) = instance(walker)? {
                    *values.entry(counter).or_default() += value;
                }
                Ok(())
            }),
            _ => walker.skip(),
        })?;
        let dispatch = dispatch.ok_or(Error::invalid("a counter record has no dispatch_data"))?;
        Ok(Self {
            dispatch: Record::of_counted(dispatch, thread_id, stream_id),
            values,
        })
    }
}

fn instance(walker: &mut Walker<impl Read>) -> Walked<Option<(u64, f64)>> {
    let (mut counter, mut value) = (None, None);
    walker.object(|walker, key| match key {
        "counter_id" => walker.value().map(|id: Handle| counter = Some(id.handle)),
        "value" => walker.finite().map(|number| value = number),
        _ => walker.skip(),
    })?;
    Ok(counter.zip(value))
}
