//! The ring under loom: `RUSTFLAGS="--cfg loom" cargo test -p rocprof --lib model_check`.

use super::memory::Word;
use super::ring::{Consumer, Producer, ring};
use crate::os::Pages;

/// Room for three words.
const CHUNK_LEN: usize = 4;

/// Writes `len` words that all say `len`. False if they do not fit.
fn write(producer: &Producer, len: usize) -> bool {
    let fits = producer.make_room(len, 0);
    if fits {
        // SAFETY: that many words are free at the head.
        unsafe {
            std::slice::from_raw_parts_mut(producer.head(), len).fill(len as Word);
            producer.publish(producer.head().add(len));
        }
    }
    fits
}

/// Appends all that has been published. False if that is the last of it.
fn read(consumer: &mut Consumer, words: &mut Vec<Word>) -> bool {
    let has_producer = consumer.refresh();
    loop {
        let (start, end) = consumer.next_span();
        if start == end {
            return has_producer;
        }
        // SAFETY: the span is the consumer's until it is released.
        unsafe {
            words.extend(std::slice::from_raw_parts(
                start,
                end.offset_from_unsigned(start),
            ));
            consumer.release(end);
        }
    }
}

/// Tries to write each of `lens` while the consumer looks three times. Neither side spins, so
/// the search ends.
fn check(chunks: usize, lens: &'static [usize]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let (producer, mut consumer) = ring(chunks, CHUNK_LEN, Pages::private).unwrap();
        let thread = loom::thread::spawn(move || {
            let accepted = lens.iter().filter(|&&len| write(&producer, len));
            let written = accepted.flat_map(|&len| std::iter::repeat_n(len as Word, len));
            written.collect::<Vec<_>>()
        });
        let mut words = Vec::new();
        let has_producer = (0..3).all(|_| read(&mut consumer, &mut words));
        let written = thread.join().unwrap();
        // A consumer that was told it had the last of it must have had just that.
        if has_producer {
            assert!(!read(&mut consumer, &mut words));
        }
        assert_eq!(words, written);

        assert!(written.len() >= 2 * chunks, "a write was refused early");
    });
}

#[test]
fn what_was_accepted_arrives_whole_and_in_order() {
    check(3, &[2, 1, 2, 3, 2]);
}

#[test]
fn so_it_does_over_several_laps() {
    check(2, &[1, 2, 3, 2, 2, 1]);
}
