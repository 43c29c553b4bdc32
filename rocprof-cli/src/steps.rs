//! The options that choose the steady state.

use clap::Args;
use rocprof_analysis::StepOptions;

#[derive(Debug, Args)]
#[command(next_help_heading = "Steady state")]
pub(crate) struct Steps {
    /// The region, mark or kernel that starts each step [default: the outermost that repeats]
    #[arg(long, value_name = "NAME")]
    step: Option<String>,

    /// How many steps to set aside as warm-up [default: until their times settle]
    #[arg(long, value_name = "STEPS")]
    warm_up: Option<u64>,

    /// Judge the whole run, start-up included
    #[arg(long, conflicts_with_all = ["step", "warm_up"])]
    whole_run: bool,
}

impl Steps {
    pub(crate) fn options(&self) -> StepOptions {
        StepOptions {
            step: self.step.clone(),
            warm_up: self.warm_up,
            whole_run: self.whole_run,
        }
    }
}
