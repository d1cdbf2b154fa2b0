//! The manual's YAML is what `refreshd check` finds no fault in.

use std::fs;

use refreshd_tests::{refreshd, succeed};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::pages::pages;

/// The manifest that an example is, or is a part of. Other programs' YAML has none.
fn manifest(example: Value) -> Option<Value> {
    let first_key = example.as_object()?.keys().next()?;
    if example["kind"] == "Rules" {
        Some(example)
    } else if first_key == "ignore" {
        let rule = json!({"name": "example", "match": {"kinds": ["Deployment"]}, "ignore": example["ignore"]});
        Some(json!({"apiVersion": "refreshd/v1", "kind": "Rules", "rules": [rule]}))
    } else if first_key.starts_with("resource.") {
        let metadata = json!({"name": "argocd-cm", "labels": {"app.kubernetes.io/part-of": "argocd"}});
        Some(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": example}))
    } else {
        let rules = example["metadata"]["annotations"].get("refreshd/ignore-updates")?;
        let metadata = json!({"name": "example", "annotations": {"refreshd/ignore-updates": rules}});
        let spec = json!({"project": "default", "destination": {"name": "in-cluster"}});
        Some(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}))
    }
}

#[test]
fn the_rules_pass_a_strict_check_and_the_cases_on_their_page() {
    let mut checked = 0;
    for page in pages() {
        let (folder, mut flags) = (TempDir::new().unwrap(), Vec::new());
        for (number, block) in page.blocks("yaml").enumerate() {
            let examples =
                serde_saphyr::from_multiple::<Value>(block).unwrap_or_else(|error| panic!("{page}: {error}"));
            for (part, example) in examples.into_iter().enumerate() {
                let (flag, file) =
                    if example["kind"] == "Cases" { ("cases", Some(example)) } else { ("config", manifest(example)) };
                let Some(file) = file else { continue };
                let name = format!("{}-{number}-{part}.json", page.path.file_stem().unwrap().display());
                fs::write(folder.path().join(&name), file.to_string()).unwrap();
                flags.push(format!("--{flag}={name}"));
            }
        }
        if !flags.is_empty() {
            succeed(refreshd().current_dir(&folder).args(["check", "--strict"]).args(&flags));
            checked += flags.len();
        }
    }
    assert!(checked >= 5);
}
