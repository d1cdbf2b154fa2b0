//! Tells whether a program is in the middle of writing a file. Half a rule can be valid, and wider than the whole.

#[cfg(target_os = "linux")]
pub use linux::Writers;

/// Only Linux tells when a writer closes a file.
#[cfg(not(target_os = "linux"))]
pub struct Writers;

#[cfg(not(target_os = "linux"))]
impl Writers {
    pub fn new() -> Self {
        Self
    }

    pub fn any<'a>(&mut self, _: impl Iterator<Item = &'a std::path::Path>) -> bool {
        false
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::HashMap,
        ffi::OsString,
        path::Path,
        time::{Duration, Instant},
    };

    use inotify::{EventMask, Inotify, WatchDescriptor, WatchMask};

    /// A writer that has been silent this long is taken to be done, since some changes are followed by no close.
    const PATIENCE: Duration = Duration::from_secs(60);

    pub struct Writers {
        /// `None` if the system's limit on watchers is used up.
        inotify: Option<Inotify>,
        /// When each file that has not been closed was last written, by folder and name.
        open: HashMap<(WatchDescriptor, OsString), Instant>,
    }

    impl Writers {
        pub fn new() -> Self {
            let warn = |error: &_| tracing::warn!(%error, "no inotify: a file may be read before its writer is done");
            Self { inotify: Inotify::init().inspect_err(warn).ok(), open: HashMap::new() }
        }

        /// Whether any of the files is being written. It sees writes that follow the first call for their folder.
        pub fn any<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) -> bool {
            let Some(inotify) = &mut self.inotify else { return false };
            while let Ok(events) = inotify.read_events(&mut [0; 4096]) {
                for event in events {
                    let file = (event.wd, event.name.unwrap_or_default().to_owned());
                    if event.mask.contains(EventMask::MODIFY) {
                        self.open.insert(file, Instant::now());
                    } else {
                        self.open.remove(&file);
                    }
                }
            }
            self.open.retain(|_, written| written.elapsed() < PATIENCE);

            let mask = WatchMask::MODIFY | WatchMask::CLOSE_WRITE | WatchMask::MOVE | WatchMask::DELETE;
            let watched = paths.filter_map(|path| {
                let path = path.canonicalize().ok()?;
                Some((inotify.watches().add(path.parent()?, mask).ok()?, path.file_name()?.to_owned()))
            });
            watched.filter(|file| self.open.contains_key(file)).count() > 0
        }
    }
}
