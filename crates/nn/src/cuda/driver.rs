//! The device, its memory, and launching kernels.

use std::{
    collections::HashMap,
    ffi::c_void,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use candle_core::{
    DType, Device, Result, Storage, Tensor, bail,
    cuda::{
        CudaStorageSlice, WrapErr,
        cudarc::{
            driver::{
                CudaFunction, CudaModule, CudaStream, DevicePtr, LaunchConfig, PushKernelArg, result, sys,
            },
            nvrtc::{CompileOptions, compile_ptx_with_opts},
        },
    },
};

use super::cudnn::Cudnn;

const BLOCK_THREADS: u32 = 128;

pub(super) struct Gpu {
    device: Device,
    stream: Arc<CudaStream>,
    /// Batches go up here, so that a copy does not hold the kernels up.
    uploads: Arc<CudaStream>,
    /// For `f32` activations, and for `bf16`.
    modules: [Arc<CudaModule>; 2],
    functions: Mutex<HashMap<(&'static str, bool), CudaFunction>>,
    pub cudnn: Mutex<Cudnn>,
}

pub(super) fn gpu() -> Result<&'static Gpu> {
    static GPU: OnceLock<std::result::Result<Gpu, String>> = OnceLock::new();
    GPU.get_or_init(|| Gpu::open().map_err(|error| error.to_string()))
        .as_ref()
        .map_err(candle_core::Error::msg)
}

impl Gpu {
    fn open() -> Result<Self> {
        // candle's default is a stream per thread, but rayon moves a step between threads.
        let device = Device::new_cuda_with_stream(0)?;
        let stream = device.as_cuda_device()?.cuda_stream();
        let context = stream.context();
        // SAFETY: one stream orders all work, and `upload` synchronises with it by hand. The attribute
        // is a `u64`; it stops the pool from returning its memory at every synchronisation.
        unsafe {
            context.disable_event_tracking();
            let pool = result::device::get_default_mem_pool(context.cu_device()).w()?;
            let mut keep = u64::MAX;
            result::mem_pool::set_attribute(
                pool,
                sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut keep).cast(),
            )
            .w()?;
        }
        let (major, minor) = context.compute_capability().w()?;
        let compile = |define: &str| {
            let options = CompileOptions {
                options: vec![format!("-D{define}"), format!("--gpu-architecture=compute_{major}{minor}")],
                ..Default::default()
            };
            context
                .load_module(
                    compile_ptx_with_opts(include_str!("kernels.cu"), options)
                        .map_err(candle_core::Error::wrap)?,
                )
                .w()
        };
        Ok(Self {
            modules: [compile("SINGLE")?, compile("HALF")?],
            uploads: context.new_stream().w()?,
            cudnn: Mutex::new(Cudnn::new(&stream)?),
            functions: Mutex::default(),
            device,
            stream,
        })
    }
}

/// The first GPU.
pub fn device() -> Result<Device> {
    Ok(gpu()?.device.clone())
}

/// Whether it has tensor cores for `bf16`, which came with Ampere.
pub fn has_bf16() -> Result<bool> {
    Ok(gpu()?.stream.context().compute_capability().w()?.0 >= 8)
}

/// The most memory that tensors have held at once.
pub fn peak_bytes() -> Result<u64> {
    let context = gpu()?.stream.context();
    let mut bytes = 0u64;
    context.bind_to_thread().w()?;
    // SAFETY: the attribute is a `u64`.
    unsafe {
        let pool = result::device::get_default_mem_pool(context.cu_device()).w()?;
        result::mem_pool::get_attribute(
            pool,
            sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH,
            (&raw mut bytes).cast(),
        )
        .w()?;
    }
    Ok(bytes)
}

/// Copies values to the GPU while its kernels go on running.
pub fn upload(values: &[f32], shape: &[usize]) -> Result<Tensor> {
    let Gpu { stream, uploads, .. } = gpu()?;
    let staged = uploads.clone_htod(values).w()?;
    uploads.synchronize().w()?;
    let tensor = empty(&[values.len()], DType::F32)?;
    // SAFETY: both buffers hold `values`, and the join below frees `staged` only after the copy.
    unsafe {
        result::memcpy_dtod_async(
            address(&tensor)?,
            staged.device_ptr(uploads).0,
            size_of_val(values),
            stream.cu_stream(),
        )
    }
    .w()?;
    uploads.join(stream).w()?;
    tensor.reshape(shape)
}

/// A tensor for a kernel to fill.
pub(super) fn empty(shape: &[usize], dtype: DType) -> Result<Tensor> {
    if shape.iter().product::<usize>() > i32::MAX as usize {
        bail!("a tensor of the shape {shape:?} is too large for the GPU kernels: use a smaller batch");
    }
    // SAFETY: every bit pattern is a number, and the host reads nothing before a kernel has written it.
    unsafe { Tensor::empty(shape, dtype, &gpu()?.device) }
}

/// Where a contiguous tensor starts in the GPU's memory.
pub(super) fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let stream = &gpu()?.stream;
    let start = match &*storage {
        Storage::Cuda(storage) if layout.is_contiguous() => match &storage.slice {
            CudaStorageSlice::F32(slice) => slice.device_ptr(stream).0,
            CudaStorageSlice::BF16(slice) => slice.device_ptr(stream).0,
            _ => bail!("the kernels take f32 and bf16"),
        },
        _ => bail!("the tensor is not contiguous on the GPU"),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

pub(super) fn pointer(tensor: &Tensor) -> Result<*mut c_void> {
    Ok(address(tensor)? as *mut c_void)
}

/// Queues a kernel of `kernels.cu` on `count` threads. Each takes its count, then pointers (null for
/// `None`), then unsigned integers, and then floats.
///
/// # Safety
/// The arguments must be those that the kernel declares, and the tensors as large as it assumes.
pub(super) unsafe fn launch(
    name: &'static str,
    count: usize,
    tensors: &[Option<&Tensor>],
    integers: &[usize],
    floats: &[f32],
) -> Result<()> {
    let gpu = gpu()?;
    let half = tensors.iter().flatten().any(|tensor| tensor.dtype() == DType::BF16);
    let mut functions = gpu.functions.lock().unwrap_or_else(PoisonError::into_inner);
    let function = match functions.entry((name, half)) {
        std::collections::hash_map::Entry::Occupied(entry) => entry.into_mut(),
        std::collections::hash_map::Entry::Vacant(entry) => {
            entry.insert(gpu.modules[usize::from(half)].load_function(name).w()?)
        }
    };
    let addresses =
        tensors.iter().map(|tensor| tensor.map_or(Ok(0), address)).collect::<Result<Vec<u64>>>()?;
    let words: Vec<u32> = integers
        .iter()
        .map(|&integer| integer as u32)
        .chain(floats.iter().map(|float| float.to_bits()))
        .collect();
    let count = count as u32;
    let mut launch = gpu.stream.launch_builder(function);
    launch.arg(&count);
    for address in &addresses {
        launch.arg(address);
    }
    for word in &words {
        launch.arg(word);
    }
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        launch.launch(LaunchConfig {
            grid_dim: (count.div_ceil(BLOCK_THREADS), 1, 1),
            block_dim: (BLOCK_THREADS, 1, 1),
            shared_mem_bytes: 0,
        })
    }
    .w()?;
    Ok(())
}
