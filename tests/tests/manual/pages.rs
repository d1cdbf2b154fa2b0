//! The Markdown files, as prose and fenced blocks.

use std::{fmt, fs, path::PathBuf};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub struct Page {
    pub path: PathBuf,
    text: String,
}

/// Those at the top of the repository, and in `docs`.
pub fn pages() -> Vec<Page> {
    let files = ["", "docs"].into_iter().flat_map(|folder| fs::read_dir(format!("{ROOT}/{folder}")).unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).map(Page::read).collect()
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    /// The blocks whose opening fence is followed by exactly these words.
    pub fn blocks(&self, words: &str) -> impl Iterator<Item = &str> {
        let blocks = self.text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        blocks.filter(move |(opening, _)| *opening == words).map(|(_, body)| body)
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.strip_prefix(ROOT).unwrap().display().fmt(out)
    }
}
