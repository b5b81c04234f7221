use super::super::fractal::{FractalProduct, Fractals, Room, multiply, multiply_by};
use super::super::product::{self, Product, WIDE};
use super::*;

/// Sweeps in the panels of AVX-512, on any level.
unsafe fn sweep_wide(all: &Product) {
    for row in 0..all.rows {
        let (a, c) = (
            all.a.wrapping_add(row * all.a_step),
            all.c.wrapping_add(row * all.c_step),
        );
        // SAFETY: the caller's promise, for one of its rows.
        dispatch!(simd => unsafe { product::sweep_wide::<_, f32, 1>(simd, Product { a, c, ..*all }, product::Fused) });
    }
}

/// Lines of `depth` elements, in fractals whose lines' parts follow each other.
fn fractals(dtype: DType, depth: usize, values: &[f32]) -> Vec<u8> {
    let per_line = 32 / dtype.size();
    let (lines, parts) = (values.len() / depth, depth.div_ceil(per_line));
    let mut laid_out = vec![7.0f32; lines.next_multiple_of(16) * parts * per_line];
    for (at, &value) in values.iter().enumerate() {
        let (line, i) = (at / depth, at % depth);
        laid_out[((line / 16 * parts + i / per_line) * 16 + line % 16) * per_line + i % per_line] =
            value;
    }
    let mut bytes = vec![0; laid_out.len() * dtype.size()];
    // SAFETY: both have that many elements.
    unsafe {
        cast(dtype, F32, Rounding::NearestEven).run(
            bytes.as_mut_ptr(),
            laid_out.as_ptr().cast(),
            laid_out.len(),
        )
    };
    bytes
}

#[test]
fn products_of_fractals_are_exact_in_panels_of_any_width() {
    let (rows, strips, depth) = (19, 5, 421usize);
    let cases = levels()
        .into_iter()
        .flat_map(|level| [F32, F16, Bf16, I8].map(|dtype| (level, dtype)));
    for (level, dtype) in cases {
        LEVEL.set(Some(level));
        let most = if dtype == I8 { 128 } else { 8 };
        let values = |seed, len| {
            Vec::from_iter(
                noise(seed)
                    .take(len)
                    .map(|bits| (bits % (2 * most)) as f32 - most as f32),
            )
        };
        let (a, b) = (values(1, rows * depth), values(2, strips * LANES * depth));
        let bytes = [&a, &b].map(|values| fractals(dtype, depth, values));
        let line_step = (depth * dtype.size()).div_ceil(32) * 512;
        let [left, right] = bytes.each_ref().map(|bytes| Fractals {
            start: bytes.as_ptr(),
            line_step,
            depth_step: 512,
        });
        let mut sums = vec![f32::NAN; strips * 32 * LANES];
        let (c, strip_step, room) = (sums.as_mut_ptr(), 32 * LANES, &mut Room::default());
        let first = FractalProduct {
            dtype,
            a: left,
            b: right,
            c,
            strip_step,
            rows,
            strips,
            depth,
            accumulate: false,
        };
        // SAFETY: the operands are laid out as that says.
        unsafe {
            multiply_by(sweep_wide, WIDE * LANES, room, &first);
            multiply(
                room,
                &FractalProduct {
                    accumulate: true,
                    ..first
                },
            );
        }
        for (at, sum) in sums.into_iter().enumerate() {
            let (row, col) = (at / LANES % 32, at / strip_step * LANES + at % LANES);
            if row >= rows {
                assert!(sum.is_nan(), "row {row} is left alone");
                continue;
            }
            let exact: f32 = (0..depth)
                .map(|i| a[row * depth + i] * b[col * depth + i])
                .sum();
            let sum = if dtype == I8 {
                sum.to_bits() as i32 as f32
            } else {
                sum
            };
            assert_eq!(sum, 2.0 * exact, "{dtype} at {row}, {col}");
        }
    }
}
