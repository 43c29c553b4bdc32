//! Looks up counter names, tolerating the wrong case, and suggests corrections.

use rocprof_core::text::OneLine;

use super::{Meaning, Vocabulary};

const SUGGESTIONS: usize = 3;
/// Comparing names is quadratic, and no real counter's name is nearly this long.
const MAX_COMPARED_LEN: usize = 200;

/// The name as the vocabulary spells it, and its meaning.
pub(super) fn look_up<'a>(
    name: &str,
    vocabulary: &'a dyn Vocabulary,
) -> Result<(String, Meaning<'a>), String> {
    if let Some(meaning) = vocabulary.meaning(name) {
        return Ok((name.to_owned(), meaning));
    }
    let mut candidates = vocabulary.candidates(name);
    candidates.sort_unstable();
    candidates.dedup();
    let mut alike = candidates.iter().filter(|it| it.eq_ignore_ascii_case(name));
    if let (Some(only), None) = (alike.next(), alike.next())
        && let Some(meaning) = vocabulary.meaning(only)
    {
        return Ok((only.clone(), meaning));
    }
    let (shown, source) = (
        OneLine::cut(name, MAX_COMPARED_LEN),
        vocabulary.source_name(),
    );
    Err(match &nearest(name, &candidates)[..] {
        [] => {
            format!("there is no counter {shown} in {source}: see `rocprof-rs counters list`")
        }
        near => format!(
            "there is no counter {shown} in {source}: did you mean {}?",
            near.join(" or ")
        ),
    })
}

fn nearest<'a>(name: &str, candidates: &'a [String]) -> Vec<&'a str> {
    if name.len() > MAX_COMPARED_LEN {
        return Vec::new();
    }
    let name = name.to_ascii_lowercase();
    let scored = candidates.iter().filter_map(|candidate| {
        let lowered = candidate.to_ascii_lowercase();
        let distance = strsim::osa_distance(&name, &lowered);
        let is_near = distance <= name.len().div_ceil(4) || lowered.contains(&name);
        is_near.then_some((distance, candidate.as_str()))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_unstable();
    let best = scored.into_iter().take(SUGGESTIONS);
    best.map(|(_, candidate)| candidate).collect()
}
