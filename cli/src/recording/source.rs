//! Opens a recording and decompresses it.

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use crate::paths::is_dash;

/// Returns the text, and whether it comes from something other than a regular file.
pub(super) fn open(path: &Path, progress: &ProgressBar) -> io::Result<(Box<dyn Read + Send>, bool)> {
    let (mut raw, length): (Box<dyn Read + Send>, _) = if is_dash(path) {
        (Box::new(progress.wrap_read(io::stdin())), None)
    } else {
        let file = File::open(path)?;
        let length = Some(file.metadata()?).filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        (Box::new(progress.wrap_read(file)), length)
    };
    if let Some(length) = length {
        progress.set_length(length);
    }

    // By content, since standard input has no name.
    let mut magic = Vec::new();
    raw.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(raw);
    let text: Box<dyn Read + Send> = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
        // A frame, or the skippable one that pzstd starts with.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(whole)?),
        _ => Box::new(whole),
    };
    Ok((text, length.is_none()))
}
