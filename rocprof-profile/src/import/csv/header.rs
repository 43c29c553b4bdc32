//! Finds a table's header, and identifies the table from it.

use rocprof_core::Error;

use super::extra::ExtraColumns;

/// How many lines, such as a title, may precede the header.
const MAX_LINES_ABOVE: usize = 50;

macro_rules! columns {
    ($($column:ident: $($heading:literal)|+,)*) => {
        /// A column, with every heading that AMD's profilers have used for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Column { $($column),* }

        impl Column {
            const COUNT: usize = [$(Self::$column),*].len();

            /// Case, spaces and punctuation do not matter.
            pub(super) fn of_heading(heading: &str) -> Option<Self> {
                let letters = heading.chars().filter(char::is_ascii_alphanumeric);
                match &*letters.collect::<String>().to_ascii_lowercase() {
                    $($($heading)|+ => Some(Self::$column),)*
                    _ => None,
                }
            }
        }
    };
}

columns! {
    Guid: "guid",
    Kind: "kind" | "domain",
    Pid: "processid" | "pid",
    Tid: "threadid" | "tid",
    Correlation: "correlationid",
    Start: "starttimestamp" | "beginns",
    End: "endtimestamp" | "endns",
    LaunchTime: "launchtimestamp" | "dispatchns",
    Region: "region",
    RegionId: "regionid",
    Agent: "agentid",
    LegacyAgent: "gpuid",
    Queue: "queueid",
    Stream: "streamid",
    Dispatch: "dispatchid" | "index",
    KernelId: "kernelid",
    KernelName: "kernelname",
    Shared: "ldsblocksize" | "groupsegmentsize" | "ldsperworkgroup" | "lds",
    Scratch: "scratchsize" | "privatesegmentsize" | "scratchperworkitem" | "scr",
    VectorRegisters: "vgprcount" | "archvgpr" | "vgpr",
    AccumulationRegisters: "accumvgprcount" | "accumvgpr",
    ScalarRegisters: "sgprcount" | "sgpr",
    WorkgroupX: "workgroupsizex" | "workgroupsize" | "wgr",
    WorkgroupY: "workgroupsizey",
    WorkgroupZ: "workgroupsizez",
    GridX: "gridsizex" | "gridsize" | "grd",
    GridY: "gridsizey",
    GridZ: "gridsizez",
    CounterName: "countername",
    CounterValue: "countervalue",
    Function: "function",
    Operation: "operation" | "direction",
    Source: "sourceagentid",
    Destination: "destinationagentid",
    Bytes: "allocationsize" | "bytes",
    Address: "address",
    LogicalNode: "logicalnodeid",
    Total: "totaldurationns",
    SampleTime: "sampletimestamp",
    Instruction: "instruction",
    SourceLine: "instructioncomment",
    Issued: "waveissuedinstruction",
    Stall: "stallreason",
    UntracedFrom: "untracedfrom",
    UntracedUntil: "untraceduntil",
}

/// What a table's rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Table {
    Kernels,
    /// Dispatches, with a row for each of their counters.
    Counters,
    /// The dispatches of the legacy rocprof, or of rocprof-compute.
    Legacy,
    /// API calls and markers.
    Calls,
    Copies,
    Memory,
    /// PC samples.
    Samples,
    Agents,
    /// The stretches that were not traced, which only our own export has.
    Untraced,
    /// Totals, which can be recomputed from the other tables.
    Statistics,
}

#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) table: Table,
    pub(super) delimiter: u8,
    /// Where the first row starts, in bytes of text.
    pub(super) rows_offset: usize,
    /// The header's line, from 1.
    pub(super) line: u64,
    /// The file ends inside it.
    pub(super) is_cut: bool,
    pub(super) headings: Vec<String>,
    pub(super) extra: ExtraColumns,
    positions: [Option<usize>; Column::COUNT],
}

impl Header {
    /// The header among the first lines of a file, if any of them is one.
    pub(crate) fn find(head: &str) -> Result<Option<Self>, Error> {
        Self::find_by(head, Self::identify)
    }

    /// The header of a table of counters, which needs no other column.
    pub(super) fn find_counters(
        head: &str,
        is_counter: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Self>, Error> {
        Self::find_by(head, |header| {
            header.locate_columns();
            let is_long = header.has(Column::CounterName);
            let has_ids = header.has(Column::Dispatch) && header.headings.len() > 1;
            let mut names = header.headings.iter();
            let is_whole = |name: &str| !name.contains([',', ';', '\t', '|']);
            Ok(is_long
                || has_ids
                || names.any(|name| {
                    is_whole(name) && is_counter(name.split('[').next().unwrap_or(name))
                }))
        })
    }

    fn find_by(
        head: &str,
        is_header: impl Fn(&mut Self) -> Result<bool, Error>,
    ) -> Result<Option<Self>, Error> {
        let mut rows_offset = 0;
        let ending = if head.contains('\n') { '\n' } else { '\r' };
        for (line, text) in (1..).zip(head.split_inclusive(ending).take(MAX_LINES_ABOVE + 1)) {
            rows_offset += text.len();
            for delimiter in *b",;\t|" {
                let split = text.split(char::from(delimiter));
                let headings = split.map(|heading| heading.trim().trim_matches('"').to_owned());
                let mut header = Self {
                    table: Table::Statistics,
                    delimiter,
                    rows_offset,
                    line,
                    is_cut: !text.ends_with(ending),
                    headings: headings.collect(),
                    extra: ExtraColumns::default(),
                    positions: [None; Column::COUNT],
                };
                if is_header(&mut header)? {
                    return Ok(Some(header));
                }
            }
        }
        Ok(None)
    }

    /// Whether the table only names dispatches, and has neither their times nor their counters.
    pub(crate) fn is_bare_list(&self) -> bool {
        self.table == Table::Legacy && !self.has(Column::Start) && self.extra.counters.is_empty()
    }

    pub(super) fn position(&self, column: Column) -> Option<usize> {
        self.positions[column as usize]
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.position(column).is_some()
    }

    /// The column that holds user-defined names.
    pub(super) fn name_position(&self) -> Option<usize> {
        self.position(Column::KernelName)
            .or(self.position(Column::Function))
    }

    /// Fills in `positions`. Returns a heading that occurs twice, if there is one.
    fn locate_columns(&mut self) -> Option<String> {
        let mut repeated = None;
        for (position, heading) in self.headings.iter().enumerate() {
            let Some(column) = Column::of_heading(heading) else {
                continue;
            };
            let first = *self.positions[column as usize].get_or_insert(position);
            if first != position && self.headings[first] == *heading {
                repeated = Some(heading.clone());
            }
        }
        repeated
    }

    /// False if this line is not a header.
    fn identify(&mut self) -> Result<bool, Error> {
        let repeated = self.locate_columns();
        let has = |column| self.has(column);
        let table = match () {
            () if self.positions.iter().flatten().count() < 2 && !has(Column::Total) => {
                return Ok(false);
            }
            () if has(Column::LogicalNode) => Table::Agents,
            () if has(Column::UntracedFrom) && has(Column::UntracedUntil) => Table::Untraced,
            () if has(Column::Total) && self.headings.len() > 1 => Table::Statistics,
            () if has(Column::SampleTime) && has(Column::Instruction) => Table::Samples,
            () if has(Column::SampleTime) => {
                return Err(Error::invalid(
                    "the table of PC samples has no Instruction column",
                ));
            }
            () if has(Column::KernelName) && has(Column::CounterName) => Table::Counters,
            () if has(Column::KernelName) && has(Column::LegacyAgent) => Table::Legacy,
            () if has(Column::KernelName) => Table::Kernels,
            () if has(Column::Function) => Table::Calls,
            () if has(Column::Operation) && has(Column::Destination) => Table::Copies,
            () if has(Column::Operation) && has(Column::Agent) => Table::Memory,
            () if has(Column::Start) && has(Column::End) => {
                let reason =
                    "the table has times, and no Kernel_Name, Function or Direction column";
                return Err(Error::invalid(reason));
            }
            () => return Ok(false),
        };
        if let Some(heading) = repeated {
            return Err(Error::invalid(format!("two columns are called {heading}")));
        }
        let extra = match table {
            Table::Agents | Table::Untraced | Table::Statistics => ExtraColumns::default(),
            _ => ExtraColumns::of(
                &self.headings,
                matches!(table, Table::Kernels | Table::Legacy),
            ),
        };
        // Counter runs need not be timed.
        let has_no_times = !has(Column::Start) && !has(Column::End);
        let may_lack_times = match table {
            Table::Counters | Table::Legacy => has_no_times,
            Table::Kernels => has_no_times && !extra.counters.is_empty(),
            other => matches!(
                other,
                Table::Samples | Table::Agents | Table::Untraced | Table::Statistics
            ),
        };
        let times = [
            (Column::Start, "Start_Timestamp"),
            (Column::End, "End_Timestamp"),
        ];
        if let Some((_, heading)) = times
            .iter()
            .find(|(time, _)| !may_lack_times && !has(*time))
        {
            return Err(Error::invalid(format!("the table has no {heading} column")));
        }
        (self.table, self.extra) = (table, extra);
        Ok(true)
    }
}
