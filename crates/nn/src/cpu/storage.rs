//! Borrows the values of candle's tensors.

use std::{cell::Cell, ops::Deref};

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Storage, Tensor, bail};

/// The values of a contiguous tensor, inside a custom operation.
pub fn slice<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("the tensor is not contiguous") };
    Ok(&storage.as_slice()?[start..end])
}

/// The values of a contiguous tensor in main memory.
pub fn read(tensor: &Tensor) -> Result<impl Deref<Target = [f32]>> {
    struct Values<'a, G>(G, &'a Layout);

    fn values<'a>(storage: &'a Storage, layout: &Layout) -> Result<&'a [f32]> {
        let Storage::Cpu(storage) = storage else { bail!("the tensor is not in main memory") };
        slice(storage, layout)
    }

    impl<G: Deref<Target = Storage>> Deref for Values<'_, G> {
        type Target = [f32];

        fn deref(&self) -> &[f32] {
            values(&self.0, self.1).expect("checked when it was borrowed")
        }
    }

    let (storage, layout) = tensor.storage_and_layout();
    values(&storage, layout)?;
    Ok(Values(storage, layout))
}

/// Changes a contiguous tensor in main memory in place.
pub fn write(tensor: &Tensor, change: impl FnOnce(&mut [f32]) -> Result<()>) -> Result<()> {
    struct Change<F>(Cell<Option<F>>);

    impl<F: FnOnce(&mut [f32]) -> Result<()>> InplaceOp1 for Change<F> {
        fn name(&self) -> &'static str {
            "write"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
            match (storage, layout.contiguous_offsets(), self.0.take()) {
                (CpuStorage::F32(values), Some((start, end)), Some(change)) => {
                    change(&mut values[start..end])
                }
                _ => bail!("the tensor is not contiguous f32"),
            }
        }
    }

    tensor.inplace_op1(&Change(Cell::new(Some(change))))
}
