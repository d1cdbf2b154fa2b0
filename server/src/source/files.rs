//! A policy from files and folders.

use std::{
    collections::HashSet,
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

pub use refreshd_engine::config::{Loaded, Options};
use refreshd_engine::{
    config::{Finding, Manifests, Severity},
    rule::Origin,
};

/// Several times what 30,000 Applications take.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// How many causes an error spells out.
const MAX_CAUSES_SHOWN: usize = 10;
const SCRIPT: &str = "health.lua";
/// The link through which the kubelet swaps all the files of a mount at once.
const MOUNT_DATA: &str = "..data";

/// Why files cannot be used, a line for each cause.
#[derive(Debug, thiserror::Error)]
pub struct LoadError(pub Vec<Finding>);

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.0.iter().take(MAX_CAUSES_SHOWN).map(Finding::to_string).collect();
        if self.0.len() > MAX_CAUSES_SHOWN {
            lines.push(format!("and {} more, which `refreshd check` lists", self.0.len() - MAX_CAUSES_SHOWN));
        }
        formatter.write_str(&lines.join("\n"))
    }
}

/// Loads files and folders of manifests. No path gives the stock policy. This blocks.
pub fn load(paths: &[PathBuf], options: &Options) -> Result<Loaded, LoadError> {
    let loaded = inspect(paths, options);
    let fatal: Vec<_> = loaded.findings.iter().filter(|finding| finding.severity == Severity::Fatal).cloned().collect();
    if fatal.is_empty() { Ok(loaded) } else { Err(LoadError(fatal)) }
}

/// Like [`load`], but what would stop it is among the findings.
pub fn inspect(paths: &[PathBuf], options: &Options) -> Loaded {
    let mut manifests = Manifests::new(options);
    for (shown, place) in Walk::new(paths).files {
        if let Err(error) = place.and_then(|(path, found)| add(&mut manifests, &path, &shown, found)) {
            let origin = Origin { file: shown.to_string_lossy().into(), line: 0 };
            manifests.add_finding(Finding::unusable(origin, format!("cannot be read: {error}")));
        }
    }
    if let Some(path) = paths.first().filter(|_| manifests.is_empty()) {
        let origin = Origin { file: path.to_string_lossy().into(), line: 0 };
        let cause = "nothing that refreshd reads was found, so the stock rules apply".into();
        manifests.add_finding(Finding { origin, severity: Severity::Warning, code: "no-effect", cause, fix: None });
    }
    manifests.finish()
}

/// The files that [`load`] would read.
pub(super) fn list(paths: &[PathBuf]) -> Vec<PathBuf> {
    Walk::new(paths).files.into_iter().map(|(shown, _)| shown).collect()
}

/// Reads a file that a user wrote: UTF-8, or UTF-16 with its byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    let too_large = || io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES
        || file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
    {
        return Err(too_large());
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(io::Error::other("it is not text in UTF-8")),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    Named,
    InFolder,
    /// A ConfigMap's key, which needs no extension.
    InMount,
}

/// Finds the files under some paths.
#[derive(Default)]
struct Walk {
    /// What each is called, and where it is; or a folder, and why it cannot be listed.
    files: Vec<(PathBuf, io::Result<(PathBuf, Found)>)>,
    /// So that links neither loop nor bring a file twice.
    seen: HashSet<PathBuf>,
}

fn add(manifests: &mut Manifests, path: &Path, shown: &Path, found: Found) -> io::Result<()> {
    let (file, name) = (shown.to_string_lossy(), last_name(shown));
    if name == SCRIPT {
        let (group, kind) = scripted_kind(&std::path::absolute(shown)?);
        manifests.add_script(&file, &group, &kind, &read_text(path)?);
    } else if found == Found::InMount && name.starts_with("resource.") && !is_manifest(shown) {
        return Err(io::Error::other("it is one key of argocd-cm; give the ConfigMap's manifest, or use --kube"));
    } else {
        manifests.add_file(&file, &read_text(path)?, found == Found::Named);
    }
    Ok(())
}

fn is_manifest(path: &Path) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|extension| last_name(path).to_lowercase().ends_with(extension))
}

impl Walk {
    fn new(paths: &[PathBuf]) -> Self {
        let mut walk = Self::default();
        paths.iter().for_each(|path| walk.visit(path, path, Found::Named));
        walk
    }

    /// Takes `path`, and calls it `shown`.
    fn visit(&mut self, path: &Path, shown: &Path, found: Found) {
        if found == Found::InFolder && !path.is_dir() && !is_manifest(shown) {
            return;
        }
        // A pipe has no canonical path.
        if !self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
            return;
        }
        if !path.is_dir() {
            self.files.push((shown.into(), Ok((path.into(), found))));
        } else if let Err(error) = self.read_folder(path, shown) {
            self.files.push((shown.into(), Err(error)));
        }
    }

    fn read_folder(&mut self, folder: &Path, shown: &Path) -> io::Result<()> {
        // Resolved once, so that every file comes from the same version of a mount.
        let mount = folder.join(MOUNT_DATA).canonicalize().ok();
        let (folder, found) = mount.as_deref().map_or((folder, Found::InFolder), |data| (data, Found::InMount));
        // A kind's folder in `resource_customizations` also holds test objects, which are not configuration.
        if folder.join(SCRIPT).exists() {
            self.visit(&folder.join(SCRIPT), &shown.join(SCRIPT), Found::Named);
            return Ok(());
        }
        if folder.join("actions/discovery.lua").exists() {
            return Ok(());
        }
        let mut names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        for name in names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b".")) {
            self.visit(&folder.join(name), &shown.join(name), found);
        }
        Ok(())
    }
}

fn last_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The group and kind of `<group>/<Kind>/health.lua`. A core kind's folder lies in one that is no API group.
fn scripted_kind(script: &Path) -> (String, String) {
    let [kind, group] = [1, 2].map(|level| script.ancestors().nth(level).map(last_name).unwrap_or_default());
    let is_group = (group.contains('.') && !group.starts_with('.'))
        || ["_", "apps", "autoscaling", "batch", "extensions", "policy"].contains(&group.as_str());
    (if is_group { group } else { String::new() }, kind)
}
