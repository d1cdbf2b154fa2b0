//! Configuration that changes under a running server.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command, thread};

use refreshd_proto::v1::Reason;
use refreshd_tests::succeed;
use tempfile::TempDir;

use crate::server::{APP, Server, URL, decide, update, write};

const FAILING: &str = r#"refreshd_load_failing{source="config"}"#;

pub fn muting(kind: &str) -> String {
    format!("apiVersion: refreshd/v1\nkind: Rules\nrules:\n- {{name: quiet, match: {{kinds: [{kind}]}}, mute: true}}\n")
}

fn mutes_config_maps(server: &Server) -> bool {
    decide(&server.connect(), URL, update("ConfigMap", ["a", "b"])).expect("a reply").decisions[1].reason()
        == Reason::Muted
}

fn start() -> (TempDir, Server) {
    let folder = TempDir::new().expect("a folder");
    write(folder.path().join("app.yaml"), APP);
    write(folder.path().join("rules.yaml"), muting("ConfigMap"));
    let server = Server::start(folder.path(), "--config .");
    assert!(mutes_config_maps(&server));
    (folder, server)
}

#[test]
fn files_that_are_edited_renamed_added_or_removed_take_effect() {
    let (folder, server) = start();
    let (rules, more) = (folder.path().join("rules.yaml"), folder.path().join("more.yml"));

    server.reload("config", || fs::write(&rules, muting("Service")).unwrap());
    assert!(!mutes_config_maps(&server));

    server.reload("config", || write(&rules, muting("ConfigMap")));
    assert!(mutes_config_maps(&server));

    server.reload("config", || fs::rename(&rules, folder.path().join("rules.yaml~")).unwrap());
    assert!(!mutes_config_maps(&server));

    server.reload("config", || fs::write(&more, muting("ConfigMap")).unwrap());
    assert!(mutes_config_maps(&server));
}

/// Updates a mount the way the kubelet does.
fn mount(folder: &Path, version: u32, rules: &str) -> std::io::Result<()> {
    let data = format!("..version_{version}");
    fs::create_dir(folder.join(&data))?;
    fs::write(folder.join(&data).join("rules.yaml"), format!("{rules}---{APP}"))?;
    symlink(&data, folder.join("..data_tmp"))?;
    fs::rename(folder.join("..data_tmp"), folder.join("..data"))?;
    match version {
        1 => symlink("..data/rules.yaml", folder.join("rules.yaml")),
        _ => fs::remove_dir_all(folder.join(format!("..version_{}", version - 1))),
    }
}

#[test]
fn a_config_map_mount_is_followed_as_a_folder_and_as_a_file() {
    for path in [".", "rules.yaml"] {
        let folder = TempDir::new().unwrap();
        mount(folder.path(), 1, &muting("Service")).unwrap();
        let server = Server::start(folder.path(), &format!("--config {path}"));
        for (version, kind) in [(2, "ConfigMap"), (3, "Service")] {
            server.reload("config", || mount(folder.path(), version, &muting(kind)).unwrap());
            assert_eq!(mutes_config_maps(&server), kind == "ConfigMap");
        }
    }
}

#[test]
fn a_broken_or_emptied_file_keeps_the_last_good_policy_and_is_reported() {
    let (folder, mut server) = start();
    let rules = folder.path().join("rules.yaml");
    for (bad, logged) in [(&muting("Service")[..70], "rules.yaml:"), ("\n", "has been emptied")] {
        fs::write(&rules, bad).unwrap();
        server.wait_for_metric(FAILING, 1.0);
        assert!(server.replica.process.wait_for_line(logged).contains("keeping the last good version"));
        assert!(mutes_config_maps(&server));

        write(&rules, muting("ConfigMap"));
        server.wait_for_metric(FAILING, 0.0);
    }
}

#[test]
fn a_pipe_is_not_read_again_and_an_edit_that_would_need_it_is_reported() {
    let folder = TempDir::new().unwrap();
    let (pipe, rules) = (folder.path().join("app.yaml"), folder.path().join("rules.yaml"));
    write(&rules, muting("ConfigMap"));
    succeed(Command::new("mkfifo").arg(&pipe));
    thread::spawn(move || fs::write(pipe, APP).unwrap());
    let mut server = Server::start(folder.path(), "--config app.yaml --config rules.yaml");

    write(&rules, muting("Service"));
    assert!(server.replica.process.wait_for_line("cannot reload").contains("app.yaml is a pipe"));
    server.wait_for_metric(FAILING, 1.0);
    assert!(mutes_config_maps(&server));
}

#[test]
fn a_broken_rule_is_logged_once_and_counted_until_it_is_mended() {
    let (folder, server) = start();
    let (path, errors) = (folder.path().join("cm.yaml"), r#"refreshd_policy_findings{severity="error"}"#);
    let broken = "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd}, data: {
        resource.customizations.ignoreResourceUpdates.all: 'jqPathExpressions: [.data..]'}}";
    for _ in 0..2 {
        server.reload("config", || write(&path, broken));
    }
    assert_eq!(server.metric(errors), Some(1.0));
    assert_eq!(server.replica.process.output().matches("cm.yaml").count(), 1);
    assert!(mutes_config_maps(&server));

    server.reload("config", || fs::remove_file(&path).unwrap());
    assert_eq!(server.metric(errors), Some(0.0));
}
