//! Which GPU is HIP's device N. The SDK's own indices take no account of device masks.

use std::env;

#[derive(Debug, Default)]
pub(super) struct Masks {
    /// HSA's, which hides every GPU if it is empty.
    rocr: Option<String>,
    /// HIP's, which picks among those that HSA leaves.
    hip: Option<String>,
}

impl Masks {
    pub(super) fn from_environment() -> Self {
        let read = |name| env::var(name).ok();
        let hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter();
        Self {
            rocr: read("ROCR_VISIBLE_DEVICES"),
            hip: hip.filter_map(read).find(|mask| !mask.is_empty()),
        }
    }

    /// HIP's devices in order, as indices into `uuids`, which lists the machine's GPUs.
    pub(super) fn devices(&self, uuids: &[u64]) -> Vec<usize> {
        let mut visible: Vec<_> = (0..uuids.len()).collect();
        if let Some(mask) = &self.rocr {
            visible = hsa_picks(mask, uuids);
        }
        if let Some(mask) = &self.hip {
            let uuids: Vec<_> = visible.iter().map(|&gpu| uuids[gpu]).collect();
            visible = hip_picks(mask, &uuids)
                .iter()
                .map(|&at| visible[at])
                .collect();
        }
        visible
    }
}

/// HSA stops at the first item that is malformed, ambiguous or a repeat.
fn hsa_picks(mask: &str, uuids: &[u64]) -> Vec<usize> {
    let mut picks = Vec::new();
    for item in mask.split(',').map(str::trim) {
        let named: Vec<_> = with_uuid(&item.to_ascii_lowercase(), "gpu-", uuids).collect();
        let gpu = match named[..] {
            [only] => Some(only),
            _ => item.parse().ok(),
        };
        match gpu.filter(|gpu| *gpu < uuids.len() && !picks.contains(gpu)) {
            Some(gpu) => picks.push(gpu),
            None => break,
        }
    }
    picks
}

/// HIP stops at the first malformed item, and skips a repeat.
fn hip_picks(mask: &str, uuids: &[u64]) -> Vec<usize> {
    let mut picks = Vec::new();
    for item in mask.split(',') {
        let numbered = || (0..uuids.len()).find(|gpu| gpu.to_string() == item);
        let Some(gpu) = with_uuid(item, "GPU-", uuids).next().or_else(numbered) else {
            break;
        };
        if !picks.contains(&gpu) {
            picks.push(gpu);
        }
    }
    picks
}

/// The GPUs whose ids begin with what follows `prefix` in `item`.
fn with_uuid<'a>(
    item: &'a str,
    prefix: &str,
    uuids: &'a [u64],
) -> impl Iterator<Item = usize> + use<'a> {
    let start = item.strip_prefix(prefix).filter(|start| !start.is_empty());
    let is_named = move |uuid: u64| {
        uuid != 0 && start.is_some_and(|start| format!("{uuid:016x}").starts_with(start))
    };
    (0..uuids.len()).filter(move |&gpu| is_named(uuids[gpu]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn devices(rocr: Option<&str>, hip: Option<&str>) -> Vec<usize> {
        let (rocr, hip) = (rocr.map(Into::into), hip.map(Into::into));
        // The last two are partitions of one card.
        Masks { rocr, hip }.devices(&[0xa1 << 56, 0xb2 << 56, 0xc3 << 56, 0xc3 << 56])
    }

    #[test]
    fn hip_picks_among_what_hsa_leaves() {
        assert_eq!(devices(None, None), [0, 1, 2, 3]);
        assert_eq!(devices(Some("3, 1,0"), None), [3, 1, 0]);
        assert_eq!(devices(Some("3,1,0"), Some("2,0")), [0, 3]);
        assert!(devices(Some(""), None).is_empty());
    }

    #[test]
    fn each_runtime_stops_where_it_really_does() {
        assert_eq!(devices(Some("1,1,2"), None), [1]);
        assert_eq!(devices(None, Some("1,1,2")), [1, 2]);
        assert_eq!(devices(None, Some("1, 2")), [1]);
        assert_eq!(devices(None, Some("0,4,1")), [0]);
        assert!(devices(None, Some("-1")).is_empty());
    }

    #[test]
    fn a_shared_id_is_ambiguous_to_hsa_alone() {
        assert_eq!(devices(Some("GPU-B2,0,GPU-c3,3"), None), [1, 0]);
        assert_eq!(devices(None, Some("GPU-c300000000000000,GPU-a1")), [2, 0]);
    }
}
