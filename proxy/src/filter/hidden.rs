//! Remembers which objects are hidden, for when the service cannot say. It holds digests alone.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    mem,
    path::{Path, PathBuf},
    sync::{Mutex, Once},
};

use foldhash::{HashMap, HashSet};
use refreshd_server::lock;
use tempfile::NamedTempFile;

use super::view::Id;

/// Is among a collection's hidden objects while any of them was kept hidden without the service's word.
const IN_DOUBT: Id = 0;

/// The hidden objects of each collection. The default one lasts as long as the process.
#[derive(Default)]
pub struct Hidden {
    sets: Mutex<Sets>,
    /// Has a file for each collection that has any.
    ///
    /// It is locked while they are written, so that an older set never replaces a newer.
    folder: Mutex<Option<PathBuf>>,
}

#[derive(Default)]
struct Sets {
    by_place: HashMap<u64, HashSet<Id>>,
    unsaved: HashSet<u64>,
}

impl Hidden {
    /// One that outlasts the process, in a folder that is made when it is needed. Proxies may share it.
    pub fn kept_in(folder: PathBuf) -> Self {
        let read = |file: fs::DirEntry| {
            let place = u64::from_str_radix(file.file_name().to_str()?, 16).ok()?;
            Some((place, fs::read(file.path()).ok()?.as_chunks().0.iter().copied().map(Id::from_le_bytes).collect()))
        };
        // What cannot be read is shown until the service is back.
        let by_place = fs::read_dir(&folder).into_iter().flatten().flatten().filter_map(read).collect();
        Self { sets: Mutex::new(Sets { by_place, unsaved: HashSet::default() }), folder: Mutex::new(Some(folder)) }
    }

    pub(super) fn contains(&self, place: u64, id: Id) -> bool {
        lock(&self.sets).by_place.get(&place).is_some_and(|set| set.contains(&id))
    }

    /// Tells whether this was news.
    pub(super) fn note(&self, place: u64, id: Id, hidden: bool) -> bool {
        let sets = &mut *lock(&self.sets);
        let changed = if hidden {
            sets.by_place.entry(place).or_default().insert(id)
        } else {
            sets.by_place.get_mut(&place).is_some_and(|set| set.remove(&id))
        };
        sets.unsaved.extend(changed.then_some(place));
        changed
    }

    /// It is saved at once, since the caller is about to move past an event that it may turn out to need.
    pub(super) fn raise_doubt(&self, place: u64) {
        if self.note(place, IN_DOUBT, true) {
            self.save();
        }
    }

    /// Tells whether there was one.
    pub(super) fn end_doubt(&self, place: u64) -> bool {
        self.note(place, IN_DOUBT, false)
    }

    /// Drops the objects of a collection that a whole list no longer has.
    pub(super) fn keep(&self, place: u64, exists: impl Fn(&Id) -> bool) {
        let sets = &mut *lock(&self.sets);
        let gone =
            sets.by_place.get_mut(&place).map_or(0, |set| set.extract_if(|id| *id != IN_DOUBT && !exists(id)).count());
        sets.unsaved.extend((gone > 0).then_some(place));
    }

    /// Writes what has changed. This blocks.
    pub(crate) fn save(&self) {
        static WARNING: Once = Once::new();
        let folder = lock(&self.folder);
        let unsaved = mem::take(&mut lock(&self.sets).unsaved);
        let Some(folder) = &*folder else { return };
        for place in unsaved {
            let bytes: Vec<_> = lock(&self.sets).by_place[&place].iter().flat_map(|id| id.to_le_bytes()).collect();
            if let Err(error) = write(folder, place, &bytes) {
                let folder = folder.display();
                WARNING.call_once(|| tracing::warn!(%folder, %error, "cannot save what is hidden; give --state"));
                lock(&self.sets).unsaved.insert(place);
            }
        }
    }
}

fn write(folder: &Path, place: u64, bytes: &[u8]) -> io::Result<()> {
    let path = folder.join(format!("{place:016x}"));
    if bytes.is_empty() {
        return fs::remove_file(path)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) });
    }
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
