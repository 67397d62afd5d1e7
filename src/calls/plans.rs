use std::{
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
    sync::{Mutex, PoisonError},
};

/// Trackers or extractors that are planned once and then cloned, since planning takes longer than a short file does.
pub(super) struct Plans<K, V>(Mutex<HashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Plans<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get<E>(&self, key: K, plan: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        Ok(match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(plan()?).clone(),
        })
    }
}
