//! Names the run, its runner and the commit under test.

use std::collections::BTreeMap;
use std::env;
use std::fs;

use sysinfo::System;

use crate::results::Origin;

/// The origin of a run that starts now. Without a name, the runner is CI's or the host's.
pub fn new_origin(runner: Option<String>, tags: &[(String, String)]) -> Origin {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    let in_ci = |github, gitlab| {
        variable("GITHUB_ACTIONS").and(variable(github)).or(variable("GITLAB_CI").and(variable(gitlab)))
    };
    let host = System::host_name().unwrap_or_default();
    // Hosted machines are made from one image, and so may share both name and id.
    let hosted = variable("RUNNER_ENVIRONMENT").is_some_and(|kind| kind == "github-hosted")
        || variable("CI_RUNNER_TAGS").is_some_and(|tags| tags.contains("saas-"));
    let job = || if hosted { format!("{:?}", JOB_MARKS.map(variable)) } else { String::new() };
    let identity = format!("{host} {} {}", fs::read_to_string("/etc/machine-id").unwrap_or_default(), job());
    let tagged_commit = tags.iter().rfind(|(key, _)| key == "commit").map(|(_, commit)| commit.clone());
    Origin {
        run: Origin::new_run_id(),
        runner: runner.or(in_ci("RUNNER_NAME", "CI_RUNNER_DESCRIPTION")).unwrap_or(host),
        machine: format!("m{:012x}", fnv1a(&identity) >> 16),
        os_kernel: System::kernel_version().unwrap_or_default(),
        commit: in_ci("GITHUB_SHA", "CI_COMMIT_SHA").or(tagged_commit).unwrap_or_default(),
        tags: tags.iter().cloned().collect::<BTreeMap<_, _>>().into_iter().collect(),
        ..Origin::default()
    }
}

/// Together these differ between any two hosted jobs, and not between the steps of one.
const JOB_MARKS: [&str; 6] =
    ["GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB", "RUNNER_NAME", "RUNNER_TRACKING_ID", "CI_JOB_ID"];

/// The hash must be the same in every release, which the standard library's is not.
fn fnv1a(text: &str) -> u64 {
    text.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
