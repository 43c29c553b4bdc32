//! What separates one step from the next.

use std::fmt;

use rocprof_core::model::{Mark, RegionPath, SiteKind};
use rocprof_core::text::OneLine;

const NAME_LIMIT: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Anchor {
    /// The marks of `Profiler::step`. Each ends a step, and the first step starts with the profile.
    StepCall,
    /// The regions at this path.
    Region(String),
    /// Regions that carry their step's number in their name. It ends in `*` in place of that.
    Numbered(String),
    Mark(String),
    Kernel(String),
}

impl Anchor {
    pub(super) fn numbered(path: &RegionPath) -> Option<Self> {
        without_number(&path.to_string()).map(Self::Numbered)
    }

    /// Whether the regions at `path` start a step.
    pub(crate) fn is_at(&self, path: &RegionPath) -> bool {
        match self {
            Self::Region(title) => title.ends_with(path.name()) && *title == path.to_string(),
            Self::Numbered(_) => Self::numbered(path).as_ref() == Some(self),
            Self::StepCall | Self::Mark(_) | Self::Kernel(_) => false,
        }
    }

    /// Whether `mark` separates two steps.
    pub(crate) fn is_mark(&self, mark: &Mark) -> bool {
        match (self, mark.site.kind) {
            (Self::StepCall, SiteKind::Step) => true,
            (Self::Mark(name), SiteKind::Plain) => *mark.site.name == **name,
            _ => false,
        }
    }

    /// Whether the program itself says where its steps are.
    pub(crate) fn is_declared(&self) -> bool {
        matches!(self, Self::StepCall | Self::Mark(_))
    }

    /// `path` as text, without the step's number, so that it is the same in every step.
    pub(crate) fn title_of(&self, path: &RegionPath) -> String {
        match (self, &path.parent) {
            (Self::Numbered(title), _) if self.is_at(path) => title.clone(),
            (Self::Numbered(_), Some(outer)) => format!("{}/{}", self.title_of(outer), path.name()),
            _ => path.to_string(),
        }
    }

    /// Its kind, as JSON has it, and its name.
    pub(crate) fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::StepCall => ("step_call", "step"),
            Self::Region(name) | Self::Numbered(name) => ("region", name),
            Self::Mark(name) => ("mark", name),
            Self::Kernel(name) => ("kernel", name),
        }
    }
}

/// `starting with region step`.
impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.parts();
        match self {
            Self::StepCall => f.write_str("ending with a call of step()"),
            _ => write!(f, "starting with {kind} {}", OneLine::cut(name, NAME_LIMIT)),
        }
    }
}

/// `step *` for `step 12`. `None` if `name` does not end in a number.
pub(crate) fn without_number(name: &str) -> Option<String> {
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    (stem.len() < name.len()).then(|| format!("{stem}*"))
}
