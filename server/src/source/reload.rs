//! Reads files again when they change: configuration, certificates and tokens alike.
//!
//! Paths are polled, through symlinks, so it makes no difference whether a file is written in place, renamed over,
//! or swapped with its folder as in a ConfigMap mount.

use std::{
    fmt::Display,
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use super::writers::Writers;
use crate::telemetry::metrics;

/// A change is read once the files have looked the same at two polls.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Something that is made from files.
pub(crate) trait Reload: Send + 'static {
    /// What logs and metrics call it.
    const SOURCE: &str;
    /// What the files give.
    type Value;
    /// Why they give nothing. It is logged, so it must not quote a secret.
    type Error: Display;

    /// The files that [`Reload::read`] would read now.
    fn files(&self) -> Vec<PathBuf>;

    /// Reads them.
    fn read(&self) -> Result<Self::Value, Self::Error>;

    /// Puts a value in force.
    fn apply(&mut self, value: Self::Value);
}

/// Reloading goes on until this is dropped.
#[derive(Debug)]
pub struct Watch {
    _stop: mpsc::Sender<()>,
}

/// Reads and applies the files now, and again after each change. Only the first failure is returned: after a later
/// one, the last good value stays in force.
pub(crate) fn watch<R: Reload>(source: R) -> Result<Watch, R::Error> {
    let mut poller = Poller::start(source)?;
    let (stop, stopped) = mpsc::channel();
    thread::spawn(move || {
        while stopped.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            poller.poll();
        }
    });
    Ok(Watch { _stop: stop })
}

struct Poller<R> {
    source: R,
    writers: Writers,
    /// The files at the last poll.
    seen: Vec<Stamp>,
    /// The files when they were last read, well or badly.
    read: Vec<Stamp>,
}

impl<R: Reload> Poller<R> {
    fn start(mut source: R) -> Result<Self, R::Error> {
        let (mut writers, stamps) = (Writers::new(), stamps(&source));
        writers.any(stamps.iter().map(Stamp::path));
        source.apply(source.read()?);
        metrics::loaded(R::SOURCE, true);
        Ok(Self { source, writers, seen: stamps.clone(), read: stamps })
    }

    fn poll(&mut self) {
        let before = std::mem::replace(&mut self.seen, stamps(&self.source));
        let being_written = self.writers.any(self.seen.iter().map(Stamp::path));
        if being_written || self.seen != before || self.seen == self.read {
            return;
        }
        let outcome = match self.seen.iter().find(|stamp| stamp.1 == State::Pipe) {
            // It would now seem empty, or never end.
            Some(pipe) => Err(format!("{} is a pipe, which can be read only once", pipe.path().display())),
            None => self.source.read().map_err(|error| error.to_string()),
        };
        // What was read may be a mix of two versions.
        if stamps(&self.source) != self.seen {
            return;
        }
        self.read = self.seen.clone();
        let (source, good) = (R::SOURCE, outcome.is_ok());
        match outcome {
            Ok(value) => {
                self.source.apply(value);
                tracing::info!(source, "reloaded");
            }
            Err(error) => tracing::error!(source, error, "cannot reload; keeping the last good version"),
        }
        metrics::loaded(source, good);
    }
}

/// A path, and what changes whenever its content does.
#[derive(Clone, PartialEq)]
struct Stamp(PathBuf, State);

#[derive(Clone, PartialEq)]
enum State {
    Missing,
    /// Such as the shell's `<(command)`.
    Pipe,
    File {
        inode: u64,
        bytes: u64,
        /// Unlike the modification time, it cannot be set back, as `cp -p` and `rsync` do.
        changed: (i64, i64),
    },
}

impl Stamp {
    fn path(&self) -> &Path {
        &self.0
    }
}

fn stamps(source: &impl Reload) -> Vec<Stamp> {
    let stamp = |path: PathBuf| {
        let state = match fs::metadata(&path) {
            Err(_) => State::Missing,
            Ok(file) if file.file_type().is_fifo() => State::Pipe,
            Ok(file) => {
                State::File { inode: file.ino(), bytes: file.size(), changed: (file.ctime(), file.ctime_nsec()) }
            }
        };
        Stamp(path, state)
    };
    source.files().into_iter().map(stamp).collect()
}

#[cfg(test)]
mod tests {
    use std::{error::Error, io::Write, os::unix::fs::symlink};

    use super::*;

    /// A file that holds a number, and each number that was put in force.
    struct Number(PathBuf, Vec<u32>);

    impl Reload for Number {
        const SOURCE: &str = "number";
        type Value = u32;
        type Error = Box<dyn Error>;

        fn files(&self) -> Vec<PathBuf> {
            vec![self.0.clone()]
        }

        fn read(&self) -> Result<u32, Self::Error> {
            Ok(fs::read_to_string(&self.0)?.parse()?)
        }

        fn apply(&mut self, value: u32) {
            self.1.push(value);
        }
    }

    fn start() -> (tempfile::TempDir, PathBuf, Poller<Number>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("number");
        fs::write(&path, "1").unwrap();
        (folder, path.clone(), Poller::start(Number(path, vec![])).unwrap())
    }

    fn settle(poller: &mut Poller<Number>) -> &[u32] {
        (0..4).for_each(|_| poller.poll());
        &poller.source.1
    }

    #[test]
    fn a_file_is_read_once_it_has_stopped_changing() {
        let (_folder, path, mut poller) = start();
        for text in ["22", "333", "4444"] {
            fs::write(&path, text).unwrap();
            poller.poll();
        }
        assert_eq!(settle(&mut poller), [1, 4444]);
    }

    #[test]
    fn a_missing_or_bad_file_keeps_the_last_value_until_it_is_mended() {
        let (folder, path, mut poller) = start();
        fs::rename(&path, folder.path().join("number~")).unwrap();
        assert_eq!(settle(&mut poller), [1]);
        fs::write(&path, "two").unwrap();
        assert_eq!(settle(&mut poller), [1]);
        fs::write(&path, "2").unwrap();
        assert_eq!(settle(&mut poller), [1, 2]);
    }

    #[test]
    fn a_swapped_symlink_is_a_change() {
        let (folder, path, mut poller) = start();
        fs::write(folder.path().join("other"), "2").unwrap();
        symlink("other", folder.path().join("link")).unwrap();
        fs::rename(folder.path().join("link"), path).unwrap();
        assert_eq!(settle(&mut poller), [1, 2]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_file_is_not_read_while_its_writer_has_it_open() {
        let (_folder, path, mut poller) = start();
        let mut file = fs::File::create(path).unwrap();
        file.write_all(b"12").unwrap();
        assert_eq!(settle(&mut poller), [1]);
        file.write_all(b"34").unwrap();
        drop(file);
        assert_eq!(settle(&mut poller), [1, 1234]);
    }
}
