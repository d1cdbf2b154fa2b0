//! Runs the load test at a tiny scale. It needs `go` and `redis-server`, which `tests/run` sets up.

use std::{fs, process::Command};

fn load_test(arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_refreshd-loadtest"));
    command.env("LOADTEST_REFRESHD", refreshd_tests::refreshd().get_program());
    let ended = command.args(["--seed", "1"]).args(arguments).output().expect("the load test starts");
    (ended.status.success(), String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into())
}

#[test]
fn scenarios_run_and_lose_nothing() {
    for (scenario, expected) in [("quick", "refreshd, Redis store"), ("commands", "suggest --server")] {
        let (passed, output) = load_test(&["--scale", "0.002", scenario]);
        assert!(passed && output.contains(expected), "{output}");
    }
}

#[test]
fn generated_noise_is_skipped_in_every_shape() {
    for shape in ["mixed", "orphans", "nested", "text", "keys", "managed"] {
        let flags = ["custom", "--rate=100", "--seconds=1", "--apps=2", "--size=400", "--real=0", "--shape", shape];
        let (passed, output) = load_test(&flags);
        assert!(passed && output.contains("100% skipped"), "{output}");
    }
}

#[test]
fn a_skipped_real_change_fails_the_run() {
    let rules = tempfile::NamedTempFile::new().unwrap();
    let mute = "{apiVersion: refreshd/v1, kind: Rules, rules: [{name: pods, match: {kinds: [Pod]}, mute: true}]}";
    fs::write(&rules, mute).unwrap();
    let flags = ["custom", "--rate=100", "--seconds=1", "--apps=2", "--real=0.5", "--churn=0.2"];

    let (passed, output) = load_test(&flags);
    assert!(passed && output.contains("No real change was skipped"), "{output}");
    let (passed, output) = load_test(&[&flags[..], &["--", "--config", rules.path().to_str().unwrap()]].concat());
    assert!(!passed && output.contains("real changes were skipped") && output.contains("Muted"), "{output}");
}
