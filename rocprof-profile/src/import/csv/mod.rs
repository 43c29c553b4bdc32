//! rocprofv3's CSV tables and the legacy rocprof's, also as a spreadsheet saves them again.

mod counters;
mod extra;
mod header;
mod number;
mod rows;
mod tables;

use rocprof_core::model::Ending;
use rocprof_core::{About, Error, Interner, id};

pub(crate) use self::counters::CounterTable;
pub(crate) use self::extra::ExtraColumns;
use self::header::Column;
pub(crate) use self::header::{Header, Table};
use self::rows::Rows;
use self::tables::Importer;
use super::{MAX_PROCESSES, Target, assembly_work, text_of, too_many_processes};
use crate::file::Input;

/// How much of a file is searched for a header.
pub(crate) const HEAD_LEN: usize = 1 << 20;

id! { struct ProcessId; }

/// Reads the tables of one run.
pub(crate) fn read(tables: &[(Input, Header)], target: &mut Target<'_>) -> Result<(), Error> {
    let has_kernels = tables
        .iter()
        .any(|(_, header)| header.table == Table::Kernels);
    let mut processes = Interner::<ProcessId, String, Importer>::default();
    let mut ending = Ending::Finished;
    for (input, header) in tables {
        let text = text_of(input, target.progress).about(&input.path)?;
        let mut rows = Rows::new(text, header).about(&input.path)?;
        while let Some(row) = rows.next_row().about(&input.path)? {
            // AMD's converter can merge processes into one table, and the legacy rocprof does.
            let key = match header.table {
                Table::Legacy => row.text(Column::Pid),
                _ => row.text(Column::Guid),
            };
            let id = processes.intern_text(key, Importer::default);
            if processes.len() > MAX_PROCESSES {
                return Err(too_many_processes().about(&input.path));
            }
            processes[id].row(&row, has_kernels).about(&input.path)?;
        }
        if rows.was_cut() {
            ending = Ending::CutShort;
        }
    }
    if processes.is_empty() {
        processes.intern_text("", Importer::default);
    }
    let work: f64 = tables.iter().map(|(input, _)| assembly_work(input)).sum();
    let share = work / processes.len() as f64;
    let mut notices = tables.iter().filter_map(|(input, header)| {
        header
            .extra
            .notice(&input.path.file_name()?.to_string_lossy())
    });
    for (_, importer) in processes.into_entries() {
        let mut assembler = importer.into_assembler();
        notices.by_ref().for_each(|it| assembler.notice(it));
        assembler.ending = ending;
        if assembler.process.pid == 0 {
            assembler.process.pid = pid_in_name(&tables[0].0).unwrap_or(0);
        }
        assembler.finish(target, share)?;
    }
    Ok(())
}

/// rocprofv3's default file prefix is the pid, which a kernel trace has nowhere else.
fn pid_in_name(table: &Input) -> Option<u32> {
    let (prefix, _) = table.path.file_name()?.to_str()?.split_once('_')?;
    prefix.parse().ok()
}
