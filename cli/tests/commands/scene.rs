//! A folder of files, and the binary run in it.

use std::{
    fs,
    path::Path,
    process::{Command, Output, Stdio},
};

use tempfile::TempDir;

/// The app `shop`, to which a ConfigMap's `data.known` is noise.
pub const CONFIG: &str = "
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: prod}
  ignoreDifferences:
    - {kind: ConfigMap, jsonPointers: [/data/known]}
";

/// With none of the user's settings. The arguments are words without spaces.
pub fn refreshd(folder: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_refreshd"));
    command.env_clear().current_dir(folder).args(arguments.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub struct Scene(TempDir);

impl Scene {
    pub fn of(files: &[(&str, &str)]) -> Self {
        let scene = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| scene.write(name, text));
        scene
    }

    /// With [`CONFIG`] as `config.yaml`, and the recording `events`.
    pub fn new(events: impl AsRef<[u8]>) -> Self {
        let scene = Self::of(&[("config.yaml", CONFIG)]);
        scene.write("events", events);
        scene
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

impl AsRef<Path> for Scene {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

/// What a command left.
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code().unwrap(), stdout, stderr }
    }
}
