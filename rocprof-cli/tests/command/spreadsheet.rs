//! Tables as spreadsheets and editors save them again.

use crate::support::{Folder, assert_says};

const TABLE: [[&str; 5]; 3] = [
    [
        "Agent_Id",
        "Thread_Id",
        "Kernel_Name",
        "Start_Timestamp",
        "End_Timestamp",
    ],
    [
        "Agent 1",
        "7",
        "añadir(int, int); x",
        "1179844104623",
        "1179844124693",
    ],
    ["Agent 1", "7", "b", "1179844199875", "1179844219935"],
];

/// The table with each row changed by `change`, and cells quoted only where they must be.
fn saved(delimiter: u8, change: impl Fn(&mut Vec<String>)) -> String {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .from_writer(Vec::new());
    for row in TABLE {
        let mut row = row.map(String::from).to_vec();
        change(&mut row);
        writer.write_record(row).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn numbers(spell: impl Fn(&str) -> String) -> impl Fn(&mut Vec<String>) {
    move |row| {
        for cell in row.iter_mut().filter(|cell| cell.parse::<u64>().is_ok()) {
            *cell = spell(cell);
        }
    }
}

#[test]
fn a_table_that_was_saved_again_gives_the_same_result() {
    let plain = saved(b',', |_| {});
    let grouped = |number: &str| {
        let groups = number
            .as_bytes()
            .rchunks(3)
            .rev()
            .map(|group| str::from_utf8(group).unwrap());
        groups.collect::<Vec<_>>().join(".")
    };
    let variants = [
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.trim_end().to_owned(),
        format!("{plain}Total,14,,2359688304498,2359688344628\n"),
        plain.replace('\n', "\n\n,,,,\n"),
        format!("Kernels of \"the run\n,,,,\n{plain}"),
        format!("sep=;\n{}", saved(b';', |_| {})),
        saved(b'\t', |_| {}),
        saved(b';', numbers(|number| format!("{number},00"))),
        saved(b';', numbers(grouped)),
        saved(b',', |row| row.reverse()),
        saved(b',', |row| row.push(String::new())),
        plain.replace("Kernel_Name", " kernel name "),
    ];
    let utf16 = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();

    let folder = Folder::new();
    folder.write("in.csv", &plain);
    let expected = folder.summary("in.csv");
    assert_eq!(expected["kernels"][0]["total_ns"], 20_070);
    for variant in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        folder.write("in.csv", &variant);
        assert_eq!(
            folder.summary("in.csv"),
            expected,
            "{}",
            variant.escape_ascii()
        );
    }
}

#[test]
fn a_cell_that_lost_its_value_is_refused_by_name() {
    let folder = Folder::new();
    for (cell, reason) in [
        (
            "1.18E+12",
            "line 3: Start_Timestamp \"1.18E+12\" was rounded by a spreadsheet",
        ),
        (
            "#####",
            "line 3: Start_Timestamp \"#####\" is not a whole number",
        ),
        ("", "line 3: Start_Timestamp \"\" is not"),
        ("1,2", "line 3 has 6 cells"),
    ] {
        for ending in ["\n", "\r\n"] {
            let table = saved(b',', |_| {}).replace("1179844199875", cell);
            folder.write("in.csv", table.replace('\n', ending));
            assert_says(&folder.refuse("summary in.csv"), &["in.csv", reason]);
        }
    }
}
