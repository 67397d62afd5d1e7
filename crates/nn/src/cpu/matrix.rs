//! General matrix products, by `gemm`.

use gemm::Parallelism;
use rayon::prelude::*;

/// Products smaller than this many multiply-adds are not worth a second thread.
const PARALLEL_WORK: usize = 1 << 24;
/// Each thread reads and packs the whole of the other side, which takes this many rows to repay.
const FEWEST_ROWS: usize = 24;

/// A matrix stored row after row, or the transpose of one.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Matrix<'a> {
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self { values, shape: [values.len() / columns, columns], strides: [columns, 1] }
    }

    pub fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// Up to `count` rows from `first` on.
    pub fn some_rows(self, first: usize, count: usize) -> Self {
        let shape = [count.min(self.rows() - first), self.shape[1]];
        assert!(first < self.rows());
        Self { values: &self.values[first * self.strides[0]..], shape, ..self }
    }

    fn some_columns(self, first: usize, count: usize) -> Self {
        self.transposed().some_rows(first, count).transposed()
    }

    pub fn rows(self) -> usize {
        self.shape[0]
    }
}

/// `a × b`, row after row.
pub fn product(a: Matrix, b: Matrix) -> Vec<f32> {
    let mut output = vec![0.0; a.rows() * b.shape[1]];
    run(a, b, &mut output, false);
    output
}

/// `output += a × b`.
pub fn multiply(a: Matrix, b: Matrix, output: &mut [f32]) {
    run(a, b, output, true);
}

/// All of them, if the multiply-adds are too few to share.
pub fn rows_per_thread(rows: usize, work_per_row: usize) -> usize {
    if rows * work_per_row < PARALLEL_WORK {
        rows.max(1)
    } else {
        rows.div_ceil(rayon::current_num_threads()).max(FEWEST_ROWS)
    }
}

/// Each thread takes rows of its own, which beats `gemm`'s sharing: that waits at every panel.
fn run(a: Matrix, b: Matrix, output: &mut [f32], add: bool) {
    let [rows, depth] = a.shape;
    let columns = b.shape[1];
    let share = rows_per_thread(rows, depth * columns);
    if share >= rows {
        return run_alone(a, b, output, add);
    }
    assert!(output.len() == rows * columns);
    output.par_chunks_mut(share * columns).enumerate().for_each(|(part, output)| {
        run_alone(a.some_rows(part * share, share), b, output, add);
    });
}

/// `output = a × b`, where each thread reads only `share` of the rows of `b`.
pub fn run_by_depth(a: Matrix, b: Matrix, output: &mut [f32], share: usize) {
    let piece = |first| product_alone(a.some_columns(first, share), b.some_rows(first, share));
    if share >= b.rows() {
        return run_alone(a, b, output, false);
    }
    let (_, rest) = rayon::join(
        || run_alone(a.some_columns(0, share), b.some_rows(0, share), output, false),
        || (share..b.rows()).into_par_iter().step_by(share).map(piece).collect::<Vec<_>>(),
    );
    for piece in rest {
        output.iter_mut().zip(piece).for_each(|(sum, value)| *sum += value);
    }
}

/// The same, where each reads only `share` of its columns.
pub fn run_by_columns(a: Matrix, b: Matrix, output: &mut [f32], share: usize) {
    let columns = b.shape[1];
    if share >= columns {
        return run_alone(a, b, output, false);
    }
    let firsts = (0..columns).into_par_iter().step_by(share);
    for (first, piece) in
        firsts.map(|first| (first, product_alone(a, b.some_columns(first, share)))).collect::<Vec<_>>()
    {
        for (row, piece) in
            output.chunks_exact_mut(columns).zip(piece.chunks_exact(share.min(columns - first)))
        {
            row[first..][..piece.len()].copy_from_slice(piece);
        }
    }
}

fn product_alone(a: Matrix, b: Matrix) -> Vec<f32> {
    let mut output = vec![0.0; a.rows() * b.shape[1]];
    run_alone(a, b, &mut output, false);
    output
}

/// `output = a × b`, or `+=` with `add`, on this thread.
#[allow(unsafe_code)]
pub fn run_alone(a: Matrix, b: Matrix, output: &mut [f32], add: bool) {
    let [rows, depth] = a.shape;
    let columns = b.shape[1];
    assert!(b.rows() == depth);
    assert_eq!(output.len(), rows * columns);
    let [a_row, a_column] = a.strides.map(|s| s as isize);
    let [b_row, b_column] = b.strides.map(|s| s as isize);
    // SAFETY: a `Matrix` never reaches past its slice, and the shapes are checked above.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            depth,
            output.as_mut_ptr(),
            1,
            columns as isize,
            add,
            a.values.as_ptr(),
            a_column,
            a_row,
            b.values.as_ptr(),
            b_column,
            b_row,
            1.0,
            1.0,
            false,
            false,
            false,
            Parallelism::None,
        );
    }
}
