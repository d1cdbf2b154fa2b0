//! What holds of every command's output.

use std::{fs::File, io};

use serde_json::json;

use crate::scene::{Run, Scene, refreshd};

const COMMANDS: [&str; 14] = [
    "--help",
    "top --help",
    "schema",
    "completions bash",
    "check --config config.yaml --events events",
    "check --config config.yaml --format json",
    "replay - --config config.yaml",
    "replay - --config config.yaml --decisions -",
    "replay events --config config.yaml",
    "replay events --config config.yaml --decisions -",
    "replay events --config config.yaml --against config.yaml",
    "top --events events --config config.yaml",
    "explain ConfigMap/a --events events --config config.yaml",
    "suggest --events events --config config.yaml",
];

fn event() -> String {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "prod"}});
    format!("{}\n", json!({"type": "ADDED", "object": object}))
}

fn recording(scene: &Scene) -> File {
    File::open(scene.path().join("events")).unwrap()
}

fn into_closed_pipe(scene: &Scene, arguments: &str) -> Run {
    let (_, writer) = io::pipe().unwrap();
    Run::of(refreshd(scene, arguments).stdin(recording(scene)).stdout(writer))
}

#[test]
fn a_pipe_gets_no_colour() {
    let scene = Scene::new(event());
    for arguments in COMMANDS {
        let Run { code, stdout, stderr } =
            Run::of(refreshd(&scene, arguments).stdin(recording(&scene)).env("TERM", "xterm-256color"));
        assert!(code == 0 && !stdout.is_empty() && !stdout.contains('\x1b'), "{arguments}: {stdout}{stderr}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scene = Scene::new(event());
    for arguments in COMMANDS {
        let run = into_closed_pipe(&scene, arguments);
        assert_eq!((run.code, &*run.stderr), (0, ""), "{arguments}");
    }
}

#[test]
fn a_closed_pipe_hides_no_failure() {
    let scene = Scene::new(event() + "{\"type\":");
    for arguments in COMMANDS.iter().filter(|words| words.contains("events") && !words.contains("--decisions")) {
        assert_eq!(into_closed_pipe(&scene, arguments).code, 1, "{arguments}");
    }
}
