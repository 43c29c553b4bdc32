use super::{Entry, Listener, Priority, Reader, Writer, open};
use crate::common::record::Record;
use crate::marker::thread::ThreadState;
use crate::marker::{Name, Site};
use crate::os::Pages;
use crate::os::clock::Ticks;

const BYTES: usize = 8 << 20;

fn write(writer: &Writer, priority: Priority, number: u64) -> bool {
    let (site, ticks) = (None, Ticks(number));
    writer.write(priority, &[], "text", Record::Mark { site, ticks })
}

/// Each mark's number, and the address of its text.
type Marks = Vec<(u64, usize)>;

impl Listener for Marks {
    fn begin(&mut self, _: &'static Site, _: Ticks) {}
    fn end(&mut self, _: Ticks) {}
    fn whole(&mut self, _: &'static Site, _: Ticks, _: Ticks) {}

    fn other(&mut self, entry: Entry<'_>) {
        if let Entry::Record(Record::Mark { ticks, .. }, text) = entry {
            self.push((ticks.0, text.as_ptr().addr()));
        }
    }

    fn is_full(&self) -> bool {
        false
    }
}

fn read(reader: &mut Reader) -> Marks {
    let mut marks = Vec::new();
    reader.refresh();
    assert!(reader.read(&mut marks).is_continue());
    marks
}

fn span(addresses: impl Iterator<Item = usize> + Clone) -> usize {
    addresses.clone().max().unwrap() - addresses.min().unwrap()
}

#[test]
fn a_reader_that_keeps_up_leaves_most_of_the_buffer_unused_and_all_of_it_for_a_burst() {
    let (writer, mut reader) = open(BYTES, &ThreadState::current().cursor, Pages::private).unwrap();
    let mut marks = Vec::new();
    for number in 0..200_000 {
        assert!(write(&writer, Priority::Marker, number));
        if number % 1000 == 999 {
            marks.extend(read(&mut reader));
        }
    }
    assert!(marks.iter().map(|mark| mark.0).eq(0..200_000));
    assert!(span(marks.iter().map(|mark| mark.1)) < BYTES / 8);

    let burst = (0..).find(|&it| !write(&writer, Priority::Marker, it));
    let marks = read(&mut reader);
    assert!(marks.iter().map(|mark| mark.0).eq(0..burst.unwrap()));
    assert!(span(marks.iter().map(|mark| mark.1)) > BYTES * 3 / 4);
}

#[test]
fn markers_leave_the_launches_their_room() {
    for bytes in [0, 1 << 20, BYTES] {
        let cursor = &ThreadState::current().cursor;
        let (writer, mut reader) = open(bytes, cursor, Pages::private).unwrap();
        while write(&writer, Priority::Marker, 0) {}
        for _ in 0..500 {
            assert!(write(&writer, Priority::Launch, 0));
            assert!(!write(&writer, Priority::Marker, 0));
            assert!(!cursor.try_begin(Name::Text(&"long".repeat(32)), &[]));
        }
        read(&mut reader);
        assert!(write(&writer, Priority::Marker, 0));
    }
}
