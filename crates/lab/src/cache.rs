use std::sync::{Arc, Mutex, PoisonError};

/// Keeps what was last made for an epoch.
pub(crate) struct EpochCache<T>(Mutex<Option<(usize, Arc<T>)>>);

impl<T> std::fmt::Debug for EpochCache<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("EpochCache")
    }
}

impl<T> EpochCache<T> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// No lock is held while `make` runs, so it may use rayon.
    pub fn get<E>(&self, epoch: usize, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let mut kept = lock();
            match &*kept {
                Some((kept_epoch, value)) if *kept_epoch == epoch => return Ok(value.clone()),
                _ => *kept = None,
            }
        }
        let value = Arc::new(make()?);
        *lock() = Some((epoch, value.clone()));
        Ok(value)
    }
}

/// The numbers below `count` in an order that the seed and the epoch decide.
pub(crate) fn shuffled(count: usize, seed: u64, epoch: usize) -> Vec<u32> {
    let mut order: Vec<u32> = (0..count as u32).collect();
    rand::seq::SliceRandom::shuffle(&mut order[..], &mut soundward_core::seeded(seed, "order", epoch as u64));
    order
}
