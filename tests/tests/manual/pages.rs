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

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2)
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        let outside_code = self.prose().flat_map(|prose| prose.split('`').step_by(2));
        outside_code.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split(')').next())
    }

    /// Its headings, as GitHub names them in links.
    pub fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose().flat_map(str::lines).filter(|line| line.starts_with('#')).map(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        })
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.strip_prefix(ROOT).unwrap().display().fmt(out)
    }
}
