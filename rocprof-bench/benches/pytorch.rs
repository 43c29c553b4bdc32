//! Runs the scripts in `pytorch` with this checkout's command, where PyTorch has an NVIDIA GPU.

use std::process::Command;

use rocprof_bench::{Result, build, root, skip, succeed};

fn main() -> Result {
    let probe = "import torch; assert torch.version.cuda and torch.cuda.is_available()";
    let probed = Command::new("python3").args(["-c", probe]).output();
    if !probed.is_ok_and(|output| output.status.success()) {
        skip(
            "PyTorch under `run`",
            "python3 has no PyTorch with an NVIDIA GPU",
        );
        return Ok(());
    }
    let command = build("rocprof-cli", env!("CARGO_TARGET_TMPDIR"))?.join("rocprof-rs");
    let python = |script: &str| {
        let mut python = Command::new("python3");
        python
            .arg(root().join("rocprof-bench/pytorch").join(script))
            .arg(&command);
        python
    };
    let captures = tempfile::tempdir()?;
    succeed(&mut python("overhead.py"))?;
    succeed(python("models.py").arg(captures.path()))?;
    succeed(python("advice.py").arg(captures.path()))
}
