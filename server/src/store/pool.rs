//! The memory that all of a store's tables share.

use std::sync::{
    Arc, Mutex, Weak,
    atomic::{AtomicUsize, Ordering},
};

use super::{Retention, Table};
use crate::lock;

/// Makes tables, and keeps their total size within a bound.
#[derive(Debug)]
pub(super) struct Pool {
    pub retention: Retention,
    total: Arc<AtomicUsize>,
    tables: Mutex<Vec<Weak<Mutex<Table>>>>,
}

impl Pool {
    pub fn new(retention: Retention) -> Self {
        Self { retention, total: Arc::default(), tables: Mutex::default() }
    }

    pub fn table(&self) -> Arc<Mutex<Table>> {
        let table = Arc::new(Mutex::new(Table::new(self.retention.tombstone_life(), self.total.clone())));
        let mut tables = lock(&self.tables);
        if tables.len() == tables.capacity() {
            tables.retain(|table| table.strong_count() > 0);
        }
        tables.push(Arc::downgrade(&table));
        table
    }

    pub fn is_full(&self) -> bool {
        self.total.load(Ordering::Relaxed) > self.retention.memory_bytes
    }

    /// Evicts from the largest table, so that a cluster that floods pushes out its own records first.
    pub fn make_room(&self) {
        while self.is_full() {
            let tables: Vec<_> = lock(&self.tables).iter().filter_map(Weak::upgrade).collect();
            let Some(largest) = tables.iter().max_by_key(|table| lock(table).bytes()) else { return };
            let mut largest = lock(largest);
            let before = largest.bytes();
            largest.evict();
            if largest.bytes() == before {
                return;
            }
        }
    }
}
