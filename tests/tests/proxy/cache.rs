//! The Go program that keeps a cache as Argo CD does.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use refreshd_tests::{Process, build_go, wait_for};
use serde_json::Value;

use crate::rig::command;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build_go("tests/clientgo/cache", &[]));

pub struct Cache {
    _process: Process,
    file: PathBuf,
}

impl Cache {
    /// Returns once it has listed.
    pub fn start(kubeconfig: &Path) -> Self {
        let file = kubeconfig.with_added_extension("cache");
        let cache = Self { _process: Process::spawn(command(&*PROGRAM, kubeconfig).args([kubeconfig, &file])), file };
        cache.state();
        cache
    }

    /// Its `objects` by namespace and name, and its counts of `lists` and `events`.
    pub fn state(&self) -> Value {
        wait_for("the cache's first list", || serde_json::from_slice(&fs::read(&self.file).ok()?).ok())
    }
}
