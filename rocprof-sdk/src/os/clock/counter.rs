//! Whether the processor's counter can serve as a clock.

/// Asks the kernel, which tests the counter at boot and afterwards, and withdraws a bad one.
pub(super) fn is_trustworthy() -> bool {
    let lists = |file: &str, name: &str| {
        let path = format!("/sys/devices/system/clocksource/clocksource0/{file}_clocksource");
        std::fs::read_to_string(path).is_ok_and(|names| names.split_whitespace().any(|n| n == name))
    };
    if cfg!(target_arch = "x86_64") {
        // A guest may prefer its hypervisor's clock to a counter that is as good.
        lists("current", "tsc") || (lists("available", "tsc") && is_invariant())
    } else {
        cfg!(target_arch = "aarch64") && lists("current", "arch_sys_counter")
    }
}

/// Whether the counter keeps its rate through frequency changes and sleep states.
fn is_invariant() -> bool {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    cpuinfo.contains("constant_tsc") && cpuinfo.contains("nonstop_tsc")
}
