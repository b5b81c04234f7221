//! Routines over rows and matrices.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::*;
use crate::simd::dots::{self, DOT_ROWS, DOT_RUNS, Dots};
use crate::simd::panels::{self, Lines, Panels};
use crate::simd::product::{self, Fused, Product, Term, WIDE};
use crate::simd::rows::{self, Rows};

/// Values that every float holds, and whose sums of products are exact in `f32`.
fn small(seed: u64, count: usize) -> Vec<f64> {
    noise(seed)
        .take(count)
        .map(|bits| (bits % 129) as f64 / 16.0 - 4.0)
        .collect()
}

fn bytes(dtype: DType, values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|&x| encode(dtype, x)).collect()
}

fn on_each_level(test: impl Fn(DType)) {
    for level in levels() {
        LEVEL.set(Some(level));
        FLOATS.into_iter().for_each(&test);
    }
}

#[test]
fn row_routines_match_their_formulas() {
    on_each_level(|dtype| {
        for len in [1, 15, 16, 100, 1100] {
            let x = small(len as u64, len);
            let (input, mut output) = (bytes(dtype, &x), bytes(dtype, &x));
            let src = Rows {
                start: input.as_ptr(),
                dtype,
                count: 1,
                len,
            };
            let holds = |output: &[u8], reference: &dyn Fn(f64) -> f64| {
                let ulps = if dtype == F32 { 16 } else { 1 };
                let mut both = floats(dtype, output).into_iter().zip(&x);
                both.all(|(got, &x)| is_close(dtype, got, reference(x), ulps))
            };
            let (mut scratch, mut rstd, mut place) = (vec![0f32; len + LANES], [0; 4], [0; 8]);

            // SAFETY: each has room for the one row.
            unsafe { rows::softmax(output.as_mut_ptr(), src, scratch.as_mut_ptr()) };
            let sum: f64 = x.iter().map(|x| x.exp()).sum();
            assert!(
                holds(&output, &|x| x.exp() / sum),
                "softmax of {len} {dtype}"
            );

            // SAFETY: as above.
            unsafe { rows::rms_norm(output.as_mut_ptr(), rstd.as_mut_ptr(), src, src, 0.5) };
            let rms = (x.iter().map(|x| x * x).sum::<f64>() / len as f64 + 0.5).sqrt();
            assert!(
                holds(&output, &|x| x * x / rms),
                "RMS norm of {len} {dtype}"
            );

            // SAFETY: as above.
            unsafe { rows::search(place.as_mut_ptr(), src, false) };
            let first = x.iter().position(|a| x.iter().all(|b| a >= b));
            assert_eq!(first, Some(i64::from_ne_bytes(place) as usize));
        }
    });
}

#[test]
fn transposing_copies_of_any_shape_write_their_own_elements_alone() {
    let shapes = [[3, 40], [16, 16], [17, 31], [67, 65], [130, 9], [259, 129]];
    for (level, size) in levels()
        .into_iter()
        .flat_map(|l| [1, 2, 4, 8].map(|s| (l, s)))
    {
        LEVEL.set(Some(level));
        // Columns that lie a power of two apart pass through a buffer.
        for ([rows, cols], step) in shapes.into_iter().flat_map(|s| [(s, s[0] + 1), (s, 512)]) {
            let mut src = Vec::from_iter(noise(1).take(cols * step * size).map(|bits| bits as u8));
            let mut dst = vec![0; rows * (cols + 1) * size];
            let mut expected = dst.clone();
            for (row, col) in (0..rows * cols).map(|at| (at / cols, at % cols)) {
                expected[(row * (cols + 1) + col) * size..][..size]
                    .copy_from_slice(&src[(col * step + row) * size..][..size]);
            }
            let (to, from) = (dst.as_mut_ptr(), src.as_mut_ptr());
            // SAFETY: both have the elements of that shape.
            unsafe { copy((to, [cols + 1, 1]), (from, [1, step]), [rows, cols], size) };
            assert!(
                dst == expected,
                "{rows}x{cols} of {size} bytes on {level:?}"
            );
        }
    }
}

const COLS: usize = (2 * WIDE + 3) * LANES;
const DEPTH: usize = 37;
const A_STEP: usize = 51;

/// Checks that `kernel` adds the product of an `A` whose rows lie `a_step` apart, and of a `B` with
/// these strides.
fn check_product(
    dtype: DType,
    rows: usize,
    a_step: usize,
    b_strides: [usize; 2],
    kernel: impl Fn(Product),
) {
    let (b, before) = (small(1, DEPTH * COLS), small(2, rows * COLS));
    let mut a: Vec<_> = small(3, rows * a_step).iter().map(|&x| x as f32).collect();
    a.chunks_mut(a_step).for_each(|row| row[DEPTH..].fill(0.0));
    let (b_bytes, mut c) = (
        bytes(dtype, &b),
        before.iter().map(|&x| x as f32).collect::<Vec<_>>(),
    );
    kernel(Product {
        a: a.as_ptr(),
        a_step,
        b: b_bytes.as_ptr(),
        b_type: dtype,
        b_step: b_strides[0].max(b_strides[1]),
        panel_step: product::panel_width(),
        c: c.as_mut_ptr(),
        c_step: COLS,
        c_block_step: LANES,
        rows,
        cols: COLS,
        depth: DEPTH,
        accumulate: true,
        next: None,
    });
    for (index, got) in c.into_iter().enumerate() {
        let (row, col) = (index / COLS, index % COLS);
        let term =
            |k: usize| f64::from(a[row * a_step + k]) * b[k * b_strides[0] + col * b_strides[1]];
        let expected = before[index] + (0..DEPTH).map(term).sum::<f64>();
        assert_eq!(
            f64::from(got),
            expected,
            "{dtype}, at {row}, {col} of {rows} rows"
        );
    }
}

#[test]
fn product_kernels_add_exact_products() {
    on_each_level(|dtype| {
        for rows in 1..=product::SWEEP_ROWS {
            // SAFETY: the operands are laid out as the kernel asks.
            check_product(dtype, rows, A_STEP, [COLS, 1], |p| unsafe {
                product::sweep(&p)
            });
        }
        for rows in 1..=DOT_ROWS {
            let a_step = DEPTH.next_multiple_of(LANES);
            // SAFETY: as above.
            check_product(dtype, rows, a_step, [1, DEPTH], |p| unsafe {
                dots::dots(&Dots {
                    a: p.a,
                    b: p.b,
                    b_type: dtype,
                    b_step: DEPTH,
                    c: p.c,
                    c_step: COLS,
                    rows,
                    cols: COLS,
                    run_step: COLS / DOT_RUNS,
                    run_len: COLS / DOT_RUNS,
                    depth: DEPTH,
                    accumulate: true,
                })
            });
        }
    });
}

#[test]
fn the_wide_panels_of_avx512_work_on_any_level() {
    check_product(Bf16, 6, A_STEP, [COLS, 1], |narrow| {
        let panel_step = WIDE * LANES;
        let wide = Product {
            panel_step,
            ..narrow
        };
        // SAFETY: the operands are laid out as the kernel asks.
        dispatch!(simd => unsafe { product::sweep_wide::<_, bf16, 6>(simd, wide, Fused) });
    });
}

/// What the instruction for pairs computes.
#[derive(Clone, Copy)]
struct TwoHalves;

impl<S: Simd> Term<S> for TwoHalves {
    fn add(self, sums: f32x16<S>, values: f32x16<S>, factor: f32x16<S>) -> f32x16<S> {
        let high = |pairs: f32x16<S>| (pairs.to_bits() & 0xffff_0000).bitcast::<f32x16<S>>();
        let low = |pairs: f32x16<S>| (pairs.to_bits() << 16).bitcast::<f32x16<S>>();
        sums + high(values) * high(factor) + low(values) * low(factor)
    }
}

#[test]
fn packed_pairs_give_the_same_product() {
    check_product(Bf16, 6, A_STEP, [COLS, 1], |plain| {
        let (depth, width) = (DEPTH.div_ceil(2), WIDE * LANES);
        let mut b = vec![f32::NAN; COLS.next_multiple_of(width) * depth];
        let panels = Panels {
            start: b.as_mut_ptr(),
            width,
            step: depth * width,
        };
        let lines = Lines {
            start: plain.b,
            dtype: Bf16,
            step: COLS,
            offsets: None,
            rows: DEPTH,
            cols: COLS,
        };
        // SAFETY: the operands are laid out as the kernels ask.
        unsafe {
            let rows = std::slice::from_raw_parts(plain.a, 6 * A_STEP).chunks(A_STEP);
            let padded = rows.flat_map(|row| row.iter().chain(&[0.0; A_STEP]));
            let a = Vec::from_iter(padded.map(|&x| bf16::from_f32(x)));
            panels::pack_pairs(panels, &lines);
            let pairs = Product {
                a: a.as_ptr().cast(),
                b: panels.start.cast(),
                b_step: width,
                panel_step: panels.step,
                depth,
                ..plain
            };
            match product::multiplies_pairs() {
                true => product::sweep_pairs(&pairs),
                false => {
                    dispatch!(@baseline simd => product::sweep_wide::<_, f32, 6>(simd, pairs, TwoHalves))
                }
            }
        }
    });
}
