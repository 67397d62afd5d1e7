//! Winograd's F(4, 3) on the points 0, ±1, ±2 and infinity.
//!
//! `output = Aᵀ[(G kernel) ⊙ (Bᵀ input)]` gives four outputs of a three-tap filter for six products.
//! On both axes that is 36 products where direct convolution takes 144.

use fearless_simd::{f32x16, prelude::*};

/// Outputs along a tile's side.
pub const TILE: usize = 4;
/// Inputs, and products, along a tile's side.
pub const SPAN: usize = 6;

/// Applies a transform along the rows of `$rows`, and then along the columns, handing each
/// result to `$store` with its row and column. It is a macro so that everything inlines.
macro_rules! on_both_axes {
    ($simd:expr, $transform:path, $from:expr => $to:expr, |$row:ident| $load:expr, |$i:ident, $j:ident, $value:ident| $store:expr) => {{
        let zero = fearless_simd::f32x16::splat($simd, 0.0);
        let mut half = [[zero; $from]; $to];
        for $row in 0..$from {
            let transformed = $transform($load);
            for column in 0..$to {
                half[column][$row] = transformed[column];
            }
        }
        for $j in 0..$to {
            let transformed = $transform(half[$j]);
            for $i in 0..$to {
                let $value = transformed[$i];
                $store;
            }
        }
    }};
}
pub(super) use on_both_axes;

/// Bᵀ.
#[inline(always)]
pub fn input<S: Simd>(d: [f32x16<S>; SPAN]) -> [f32x16<S>; SPAN] {
    let even = d[2].mul_add(-4.0, d[4]);
    let odd = d[1].mul_add(-4.0, d[3]);
    let even_2 = d[4] - d[2];
    let odd_2 = d[3] - d[1];
    [
        (d[0] - d[2]).mul_add(4.0, even_2),
        even + odd,
        even - odd,
        odd_2.mul_add(2.0, even_2),
        odd_2.mul_add(-2.0, even_2),
        odd_2.mul_add(-4.0, d[5] - d[3]),
    ]
}

/// Aᵀ.
#[inline(always)]
pub fn output<S: Simd>(m: [f32x16<S>; SPAN]) -> [f32x16<S>; TILE] {
    let sum = m[1] + m[2];
    let difference = m[1] - m[2];
    let sum_2 = m[3] + m[4];
    let difference_2 = m[3] - m[4];
    [
        m[0] + sum + sum_2,
        difference_2.mul_add(2.0, difference),
        sum_2.mul_add(4.0, sum),
        difference_2.mul_add(8.0, difference) + m[5],
    ]
}

/// A.
#[inline(always)]
pub fn output_adjoint<S: Simd>(y: [f32x16<S>; TILE]) -> [f32x16<S>; SPAN] {
    let even = y[0] + y[2];
    let odd = y[1] + y[3];
    let even_2 = y[2].mul_add(4.0, y[0]);
    let odd_2 = y[3].mul_add(4.0, y[1]);
    [y[0], even + odd, even - odd, odd_2.mul_add(2.0, even_2), odd_2.mul_add(-2.0, even_2), y[3]]
}

/// G.
#[inline(always)]
pub fn kernel<S: Simd>(g: [f32x16<S>; 3]) -> [f32x16<S>; SPAN] {
    let even = (g[0] + g[2]) * (-1.0 / 6.0);
    let even_2 = g[0].mul_add(1.0 / 24.0, g[2] * (1.0 / 6.0));
    [
        g[0] * 0.25,
        g[1].mul_add(-1.0 / 6.0, even),
        g[1].mul_add(1.0 / 6.0, even),
        g[1].mul_add(1.0 / 12.0, even_2),
        g[1].mul_add(-1.0 / 12.0, even_2),
        g[2],
    ]
}

/// Gᵀ.
#[inline(always)]
pub fn kernel_adjoint<S: Simd>(u: [f32x16<S>; SPAN]) -> [f32x16<S>; 3] {
    let sum = (u[1] + u[2]) * (-1.0 / 6.0);
    let sum_2 = u[3] + u[4];
    [
        u[0].mul_add(0.25, sum_2.mul_add(1.0 / 24.0, sum)),
        (u[2] - u[1]).mul_add(1.0 / 6.0, (u[3] - u[4]) * (1.0 / 12.0)),
        sum_2.mul_add(1.0 / 6.0, sum) + u[5],
    ]
}
