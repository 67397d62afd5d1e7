//! The three passes of a convolution, channels last.

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError},
};

use candle_core::{
    DType, Error, Result, Tensor,
    cuda::{
        WrapErr,
        cudarc::{
            cudnn::{CudnnError, result, sys},
            driver::CudaStream,
        },
    },
};

use super::driver::{empty, gpu, pointer};

/// Algorithms that want more scratch space than this are passed over.
const MAX_WORKSPACE_BYTES: usize = 1 << 30;

/// Which of the three tensors is computed from the other two.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Output,
    InputGradient,
    KernelGradient,
}

/// Activations are clips × rows × columns × channels, and the kernel is outputs × rows × columns × inputs.
/// The padding is whatever makes the sizes agree.
pub(super) fn convolve(wanted: Wanted, input: &Tensor, kernel: &Tensor, output: &Tensor) -> Result<()> {
    gpu()?.cudnn.lock().unwrap_or_else(PoisonError::into_inner).convolve(wanted, input, kernel, output)
}

/// The shapes of the input, the kernel and the output, and whether they are `bf16`.
type Problem = ([[i32; 4]; 3], bool);

/// A problem's descriptors and its algorithms, each with its workspace. They live as long as the process.
#[derive(Clone, Copy)]
struct Plan {
    input: sys::cudnnTensorDescriptor_t,
    kernel: sys::cudnnFilterDescriptor_t,
    output: sys::cudnnTensorDescriptor_t,
    convolution: sys::cudnnConvolutionDescriptor_t,
    forward: Option<(sys::cudnnConvolutionFwdAlgo_t, usize)>,
    to_input: Option<(sys::cudnnConvolutionBwdDataAlgo_t, usize)>,
    to_kernel: Option<(sys::cudnnConvolutionBwdFilterAlgo_t, usize)>,
}

pub(super) struct Cudnn {
    handle: sys::cudnnHandle_t,
    stream: Arc<CudaStream>,
    plans: HashMap<Problem, Plan>,
}

// SAFETY: cuDNN's handles may move between threads, and a mutex keeps them to one at a time.
unsafe impl Send for Cudnn {}

/// The first of cuDNN's ranked algorithms that works, with the workspace that it needs.
macro_rules! choose {
    ($rank:path, $workspace:path, $($descriptor:expr),*) => {{
        let mut ranked = std::mem::zeroed::<[_; 16]>();
        let mut count = 0;
        $rank($($descriptor,)* 16, &mut count, ranked.as_mut_ptr())?;
        let usable = ranked[..count as usize].iter().filter(|entry| entry.status.result().is_ok());
        usable.filter_map(|entry| Some((entry.algo, $workspace($($descriptor,)* entry.algo).ok()?))).find(|&(_, bytes)| bytes <= MAX_WORKSPACE_BYTES)
    }};
}

impl Cudnn {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        stream.context().bind_to_thread().w()?;
        let handle = result::create_handle().map_err(Error::wrap)?;
        // SAFETY: the handle is new, and the stream is kept beside it.
        unsafe { result::set_stream(handle, stream.cu_stream().cast()) }.map_err(Error::wrap)?;
        Ok(Self { handle, stream: stream.clone(), plans: HashMap::new() })
    }

    fn convolve(&mut self, wanted: Wanted, input: &Tensor, kernel: &Tensor, output: &Tensor) -> Result<()> {
        self.stream.context().bind_to_thread().w()?;
        let channels_first =
            |tensor: &Tensor| tensor.dims4().map(|(n, h, w, c)| [n, c, h, w].map(|size| size as i32));
        let problem = (
            [channels_first(input)?, channels_first(kernel)?, channels_first(output)?],
            input.dtype() == DType::BF16,
        );
        let plan = match self.plans.get(&problem) {
            Some(&plan) => plan,
            None => self.plan(problem).map_err(Error::wrap)?,
        };
        self.plans.insert(problem, plan);
        let x = pointer(input)?;
        let w = pointer(kernel)?;
        let y = pointer(output)?;
        let handle = self.handle;
        let (one, zero) = (std::ptr::from_ref(&1f32).cast(), std::ptr::from_ref(&0f32).cast());
        fn with_workspace<A>(
            choice: Option<(A, usize)>,
            run: impl FnOnce(A, *mut std::ffi::c_void, usize) -> std::result::Result<(), CudnnError>,
        ) -> Result<()> {
            let (algorithm, bytes) =
                choice.ok_or_else(|| Error::msg("cuDNN has no algorithm for this convolution"))?;
            let workspace = empty(&[bytes / 4 + 1], DType::F32)?;
            run(algorithm, pointer(&workspace)?, bytes).map_err(Error::wrap)
        }
        // SAFETY: the descriptors were made from these tensors' shapes and type.
        unsafe {
            match wanted {
                Wanted::Output => with_workspace(plan.forward, |algorithm, space, bytes| {
                    result::convolution_forward(
                        handle,
                        one,
                        plan.input,
                        x,
                        plan.kernel,
                        w,
                        plan.convolution,
                        algorithm,
                        space,
                        bytes,
                        zero,
                        plan.output,
                        y,
                    )
                }),
                Wanted::InputGradient => with_workspace(plan.to_input, |algorithm, space, bytes| {
                    result::convolution_backward_data(
                        handle,
                        one,
                        plan.kernel,
                        w,
                        plan.output,
                        y,
                        plan.convolution,
                        algorithm,
                        space,
                        bytes,
                        zero,
                        plan.input,
                        x,
                    )
                }),
                Wanted::KernelGradient => with_workspace(plan.to_kernel, |algorithm, space, bytes| {
                    result::convolution_backward_filter(
                        handle,
                        one,
                        plan.input,
                        x,
                        plan.output,
                        y,
                        plan.convolution,
                        algorithm,
                        space,
                        bytes,
                        zero,
                        plan.kernel,
                        w,
                    )
                }),
            }
        }
    }

    fn plan(
        &self,
        ([input_shape, kernel_shape, output_shape], half): Problem,
    ) -> std::result::Result<Plan, CudnnError> {
        use sys::{cudnnDataType_t::*, cudnnMathType_t::*, cudnnTensorFormat_t::CUDNN_TENSOR_NHWC};
        // Plain multiply-adds keep `f32` exact, where the default would round it to TF32.
        let (dtype, math) = if half {
            (CUDNN_DATA_BFLOAT16, CUDNN_TENSOR_OP_MATH)
        } else {
            (CUDNN_DATA_FLOAT, CUDNN_FMA_MATH)
        };
        let [pad_rows, pad_columns] =
            [2, 3].map(|axis| (output_shape[axis] - input_shape[axis] + kernel_shape[axis] - 1) / 2);
        let input = result::create_tensor_descriptor()?;
        let output = result::create_tensor_descriptor()?;
        let kernel = result::create_filter_descriptor()?;
        let convolution = result::create_convolution_descriptor()?;
        let handle = self.handle;
        // SAFETY: the descriptors are new, and all zeros is a valid ranking entry.
        unsafe {
            result::set_tensor4d_descriptor(input, CUDNN_TENSOR_NHWC, dtype, input_shape)?;
            result::set_tensor4d_descriptor(output, CUDNN_TENSOR_NHWC, dtype, output_shape)?;
            result::set_filter4d_descriptor(kernel, dtype, CUDNN_TENSOR_NHWC, kernel_shape)?;
            result::set_convolution2d_descriptor(
                convolution,
                pad_rows,
                pad_columns,
                1,
                1,
                1,
                1,
                sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION,
                CUDNN_DATA_FLOAT,
            )?;
            result::set_convolution_math_type(convolution, math)?;
            Ok(Plan {
                forward: choose!(
                    result::get_convolution_forward_algorithm,
                    result::get_convolution_forward_workspace_size,
                    handle,
                    input,
                    kernel,
                    convolution,
                    output
                ),
                to_input: choose!(
                    result::get_convolution_backward_data_algorithm,
                    result::get_convolution_backward_data_workspace_size,
                    handle,
                    kernel,
                    output,
                    convolution,
                    input
                ),
                to_kernel: choose!(
                    result::get_convolution_backward_filter_algorithm,
                    result::get_convolution_backward_filter_workspace_size,
                    handle,
                    input,
                    output,
                    convolution,
                    kernel
                ),
                input,
                kernel,
                output,
                convolution,
            })
        }
    }
}
