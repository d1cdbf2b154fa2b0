//! Paths as users give them, where `-` is standard input or output.

use std::path::{self, Path};

/// Whether it stands for standard input or output.
pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

/// What a message calls an input.
pub fn input_name(path: &Path) -> path::Display<'_> {
    if is_dash(path) { Path::new("standard input") } else { path }.display()
}

/// An input, for a reader that only opens files.
pub fn input_file(path: &Path) -> &Path {
    if is_dash(path) { Path::new("/dev/stdin") } else { path }
}

/// Whether two paths lead to one file, which need not exist yet.
pub fn same_file(one: &Path, other: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().or_else(|_| path::absolute(path)).ok();
    real(one) == real(other)
}
