use std::{
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex, PoisonError},
};

use memmap2::MmapMut;

use super::Lanes;
use crate::{Error, Result};

/// Keeps freed buffers for reuse: faulting fresh pages in would cost more than most kernels do.
#[derive(Clone, Debug, Default)]
pub struct Arena(Arc<Mutex<Vec<MmapMut>>>);

impl Arena {
    /// A buffer aligned to a cache line, with arbitrary contents.
    pub fn take(&self, length: usize) -> Result<Buffer> {
        // Four sizes an octave bound both the waste and the number of idle buffers.
        let bytes = (length * size_of::<Lanes>()).max(1 << 16);
        let bytes = bytes.next_multiple_of(bytes.next_power_of_two() / 8);
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |memory: &MmapMut| (bytes..=2 * bytes).contains(&memory.len());
        let best =
            (0..idle.len()).rev().filter(|&index| fits(&idle[index])).min_by_key(|&index| idle[index].len());
        let memory = match best {
            Some(index) => idle.remove(index),
            None => map(bytes)?,
        };
        Ok(Buffer { memory: Some(memory), length, arena: self.clone() })
    }
}

fn map(bytes: usize) -> Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)
        .map_err(|error| Error::Tensor(format!("cannot allocate {bytes} bytes: {error}")))?;
    // Only a hint: without huge pages the kernels are a little slower.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// Vectors that return to their arena when dropped.
pub struct Buffer {
    memory: Option<MmapMut>,
    length: usize,
    arena: Arena,
}

impl Deref for Buffer {
    type Target = [Lanes];

    #[inline]
    fn deref(&self) -> &[Lanes] {
        &bytemuck::cast_slice(self.memory.as_deref().unwrap_or_default())[..self.length]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Lanes] {
        &mut bytemuck::cast_slice_mut(self.memory.as_deref_mut().unwrap_or_default())[..self.length]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.arena.0.lock().unwrap_or_else(PoisonError::into_inner).extend(self.memory.take());
    }
}
