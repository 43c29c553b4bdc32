//! The ring under loom: `RUSTFLAGS="--cfg loom" cargo test -p rocprof --lib model_check`.

use super::memory::Word;
use super::ring::{Consumer, Producer, ring};

/// Writes `len` words that all say `len`. False if they do not fit.
fn write(producer: &Producer, len: usize) -> bool {
    let fits = producer.make_room(len);
    if fits {
        // SAFETY: that many words are free at the cursor.
        unsafe {
            std::slice::from_raw_parts_mut(producer.cursor(), len).fill(len as Word);
            producer.publish(producer.cursor().add(len));
        }
    }
    fits
}

/// Appends all that has been published. False if that is the last of it.
fn read(consumer: &mut Consumer, words: &mut Vec<Word>) -> bool {
    let has_producer = consumer.look();
    loop {
        let (start, end) = consumer.stretch();
        if start == end {
            return has_producer;
        }
        // SAFETY: the stretch is the consumer's until it is released.
        unsafe {
            words.extend(std::slice::from_raw_parts(
                start,
                end.offset_from_unsigned(start),
            ));
            consumer.release(end);
        }
    }
}

/// Runs `produce`, which returns the lengths it wrote, against a consumer.
fn check(capacity: usize, produce: fn(&Producer) -> Vec<usize>) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(4);
    model.check(move || {
        let (inlet, mut consumer) = ring(capacity).unwrap();
        let thread = loom::thread::spawn(move || {
            let producer = Producer::new();
            producer.connect(Some(inlet));
            let written = produce(&producer);
            producer.connect(None);
            written
        });
        let mut words = Vec::new();
        while read(&mut consumer, &mut words) {
            loom::thread::yield_now();
        }
        let written = thread.join().unwrap();
        let expected = written
            .into_iter()
            .flat_map(|len| std::iter::repeat_n(len as Word, len));
        assert_eq!(words, expected.collect::<Vec<_>>());
    });
}

#[test]
fn a_dropping_producer_loses_only_what_it_was_refused() {
    check(5, |producer| {
        [2, 1, 2, 1, 2, 2]
            .into_iter()
            .filter(|&len| write(producer, len))
            .collect()
    });
}

#[test]
fn a_waiting_producer_loses_nothing_across_laps() {
    check(5, |producer| {
        let lens = vec![2, 2, 2, 1, 2, 2];
        for &len in &lens {
            while !write(producer, len) {
                loom::thread::yield_now();
            }
        }
        lens
    });
}
