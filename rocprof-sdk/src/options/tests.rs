use super::*;

fn with(name: &str, value: &str) -> Result<Options, Error> {
    let (mut options, setting) = (Options::default(), Setting::named(name)?);
    setting.set(&mut options, unwrapped(value.as_ref()), &setting.variable())?;
    Ok(options)
}

fn through_text(options: &Options) -> Options {
    let mut read = Options::default();
    for (name, value) in options.settings() {
        let setting = Setting::named(name).unwrap();
        setting.set(&mut read, &value, name).unwrap();
    }
    read
}

#[test]
fn values_are_read_as_people_type_them() {
    for size in ["2MiB", " 2 mib\r", "2097152", "2_097_152", "'2MiB'"] {
        assert_eq!(with("BUFFER_SIZE", size).unwrap().buffer_size, 2 << 20);
    }
    for time in ["1.5s", "1500 ms", "1s 500MS"] {
        assert_eq!(
            with("DELAY", time).unwrap().delay,
            Duration::from_millis(1500)
        );
    }
    assert_eq!(with("WHEN_FULL", "Wait").unwrap().when_full, WhenFull::Wait);
    assert_eq!(
        with("RANKS", "0, 4 - 7,").unwrap().ranks.unwrap(),
        [0..=0, 4..=7]
    );
    assert!(with("RANKS", "All").unwrap().selects_rank(9));
    for formats in ["perfetto,csv", "PFTRACE csv", "\"perfetto, csv\"\r"] {
        let exports = with("EXPORT", formats).unwrap().exports;
        assert_eq!(exports, [Format::Perfetto, Format::Csv]);
    }
    assert_eq!(with("DURATION", "").unwrap().duration, None);
    assert_eq!(
        with("SCHEDULE", "Skip=1, warmup=2, record=3, repeat=forever")
            .unwrap()
            .schedule,
        Some(Schedule::record(3).skip(1).warm_up(2).repeat(u64::MAX))
    );
    assert_eq!(
        with("SAVE_WHEN_SLOWER", "Model::step = 2s")
            .unwrap()
            .save_when_slower,
        [("Model::step".to_owned(), Duration::from_secs(2))]
    );
}

#[test]
fn a_malformed_value_is_named_with_what_was_expected() {
    for (name, value, hint) in [
        ("DELAY", "5", "with its unit"),
        ("BUFFER_SIZE", "lots", "512KiB"),
        ("BUFFER_SIZE", "-1", "512KiB"),
        ("KEEP_SIZE", "100", "with its unit"),
        ("GPU", "intel", "auto, none, amd, nvidia"),
        ("EXPORT", "perfetto,otf2", "rocpd"),
        ("THREAD_TRACE", "cu=one", "engines=0x1"),
        ("PC_SAMPLING", "trap", "host_trap"),
        ("RANKS", "7-4", "0,4-7"),
        ("SCHEDULE", "skip=1", "record=3"),
        ("SAVE_WHEN_SLOWER", "step", "step=2s"),
    ] {
        let message = with(name, value).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("ROCPROF_RS_{name}={value:?}")),
            "{message}"
        );
        assert!(message.contains(hint), "{message}");
    }
}

#[test]
fn every_option_survives_being_written_and_read() {
    let options = Options {
        output: "a b/%pid%.rocprof".into(),
        exports: vec![Format::Perfetto, Format::Csv],
        ranks: Some(vec![0..=0, 4..=u32::MAX]),
        write_interval: Duration::new(90, 1),
        finish_timeout: Duration::MAX,
        buffer_size: 1,
        when_full: WhenFull::Wait,
        clock: Clock::Boot,
        gpu: Gpu::Nvidia,
        require_gpu: true,
        domains: vec![Domain::Scratch, Domain::Named("ROCDECODE_API".into())],
        call_arguments: true,
        graphs: Graphs::Sampled,
        overhead: Some(0.25),
        stay_attached: true,
        operators: true,
        forward: Some(Forward::Roctx),
        filter: KernelFilter {
            include: Some("gemm<(a|b), 2>".into()),
            exclude: Some("fill".into()),
            iterations: vec![2..=2, 9..=u64::MAX],
            devices: Some(Vec::new()),
        },
        instructions: InstructionOptions {
            trace: Some(ThreadTrace::new().counters(["SQ_A", "SQ_B"], 3)),
            declared: vec![ThreadTrace::new().simd(2).stretch(), ThreadTrace::new()],
            kernels: Some("a|b, c".into()),
            regions: vec!["step".into(), "Map<K, V>::get".into()],
            iterations: vec![2..=3],
            sampling: Some(PcSampling::HostTrap),
            sampling_interval: Some(50),
            copies_bytes: false,
        },
        counting: CounterOptions {
            counters: vec!["SQ_WAVES".into(), "most = reduce(TCC_HIT, max)".into()],
            input: Some("pmc.txt".into()),
            regions: vec!["Model::step".into()],
            is_measurable: true,
            device_counters: vec!["GRBM_COUNT:device=1".into()],
            sample_interval: Duration::from_millis(3),
            ..CounterOptions::default()
        },
        paused: true,
        no_ctl: true,
        schedule: Some(Schedule::record(3).skip(1).warm_up(2).repeat(u64::MAX)),
        delay: Duration::from_micros(5),
        duration: Some(Duration::from_secs(40 * 24 * 3600)),
        keep_time: Some(Duration::ZERO),
        keep_size: Some(u64::MAX),
        save_when_slower: vec![("Map<K, V>::get".into(), Duration::from_millis(1500))],
        save_trigger: Some("now".into()),
        save_interval: Duration::ZERO,
        rotate_size: Some(1 << 30),
        rotate_keep: Some(3),
    };
    assert_eq!(options.settings().len(), Setting::all().count());
    assert_eq!(through_text(&options), options);

    let none = Options {
        domains: Vec::new(),
        ..Options::default()
    };
    assert_eq!(through_text(&none), none);
}

#[test]
fn switches_and_keywords_take_what_a_flag_takes() {
    let sampling = |text| with("PC_SAMPLING", text).unwrap().instructions.sampling;
    assert_eq!(sampling("True"), Some(PcSampling::Auto));
    assert_eq!(sampling("host-trap"), Some(PcSampling::HostTrap));
    assert_eq!(sampling("no"), None);
    assert_eq!(with("FORWARD", "off").unwrap().forward, None);
    // It may have been meant as a device's number.
    assert!(with("GPU", "1").is_err());
}

#[test]
fn a_choice_of_no_runs_is_refused() {
    let traced = || Builder::default().thread_trace(ThreadTrace::new());
    for (builder, option) in [
        (traced().kernel_iterations(..1), "kernel_iterations"),
        (traced().kernel_iterations(3..3), "kernel_iterations"),
        (traced().trace_iterations(0..=0), "trace_iterations"),
    ] {
        let message = builder.0.checked().unwrap_err().to_string();
        assert!(message.starts_with(option), "{message}");
    }
    let from_zero = traced().kernel_iterations(0..3).0;
    assert_eq!(through_text(&from_zero).filter.iterations, [1..=2]);
}

#[test]
fn the_manual_lists_every_option() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/options.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let first_cells = manual.lines().filter_map(|row| row.split('|').nth(1));
    let listed = String::from_iter(first_cells);
    for Setting { name, .. } in Setting::all() {
        assert!(listed.contains(&format!("`{name}`")), "{name}");
    }
}
