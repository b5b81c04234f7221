//! Softmax, the norms and the reductions, on 4 rows of 32 of which the last 3 are padding.

use super::{Row, check, each, inputs, table};

const ROWS: usize = 4;
const COLS: usize = 32;
const USED: usize = 29;

fn sum(len: usize, value: impl Fn(usize) -> f64) -> f64 {
    (0..len).map(value).sum()
}

fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

/// The mean and the variance.
fn moments(len: usize, x: impl Fn(usize) -> f64) -> (f64, f64) {
    let mean = sum(len, &x) / len as f64;
    (
        mean,
        sum(len, |at| x(at).powi(2)) / len as f64 - mean * mean,
    )
}

/// Any value may lie in the padding.
fn padded(value: impl Fn(usize, usize) -> f64) -> Row {
    table(ROWS, COLS, |row, col| {
        if col < USED {
            value(row, col)
        } else {
            f64::NAN
        }
    })
}

fn spread(value: impl Fn(usize) -> f64) -> Row {
    table(ROWS, 8, |row, _| value(row))
}

#[test]
fn softmax_gives_its_statistics_and_goes_on_from_them() {
    let [a, b, c] = &inputs();
    let (x, dy) = (
        |row: usize, col: usize| a[row * COLS + col],
        |row: usize, col: usize| c[row * COLS + col],
    );
    let max = |row: usize| greatest(&a[row * COLS..][..USED]);
    let total = |row: usize, max: f64| sum(USED, |col| (x(row, col) - max).exp());
    let soft = |row, col| x(row, col).exp() / total(row, 0.0);
    let statistics = |y: Row| vec![y, spread(|row| total(row, max(row))), spread(max)];
    let dot = |row| sum(USED, |col| x(row, col) * dy(row, col));
    // The old maxima and sums are both `b`, this far apart.
    let later = |row: usize, step: usize| {
        let (old, new) = (b[row * step], max(row).max(b[row * step]));
        let decay = (old - new).exp();
        (new, decay, decay * old + total(row, new))
    };
    let nz = |row: usize, col: usize| a[(col / 16 * ROWS + row) * 16 + col % 16].exp();
    let cases = [
        ("SoftMax(y, a, {}, shape)", vec![padded(soft)]),
        (
            "SoftMax<float, false, true>(y, s, t, a, tmp, {}, shape)",
            statistics(padded(soft)),
        ),
        (
            "convert(h, a, 128); SoftMax<half>(h, s, t, h, {}, shape); convert(y, h, 128)",
            statistics(padded(soft)),
        ),
        (
            "const uint32_t sides[] = {2, 2, 32}, real[] = {2, 2, 29}; a.SetShapeInfo({3, sides, 3, real, DataFormat::ND}); SoftMax(y, a, {})",
            vec![padded(soft)],
        ),
        (
            "SoftMax<float, false, false, true>(y, s, t, a, SoftMaxTiling(), {4, 32, 4, 32})",
            vec![each(128, |at| {
                a[at].exp() / sum(COLS, |col| nz(at / 16 % ROWS, col))
            })],
        ),
        (
            "SoftMax(c, s, t, a, {}, shape); SimpleSoftMax(y, s, t, a, {}, shape)",
            statistics(padded(soft)),
        ),
        (
            "LogSoftMax(y, s, t, a, tmp, LogSoftMaxTiling(), shape)",
            statistics(padded(|row, col| soft(row, col).log10())),
        ),
        (
            "SoftmaxFlashV2<float>(y, s, t, a, c, b, b, SoftMaxFlashV2TilingFunc(shape, 4, 4, 256), shape)",
            statistics(padded(|row, col| (x(row, col) - max(row)).exp())),
        ),
        (
            "static constexpr SoftmaxConfig plain = {false, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC}; \
             SoftmaxFlashV2<float, true, true, false, false, plain>(y, s, b, a, t, b, b, tmp, {}, shape)",
            vec![
                padded(|row, col| (x(row, col) - later(row, 1).0).exp()),
                each(ROWS, |row| later(row, 1).2),
                each(ROWS, |row| later(row, 1).1),
            ],
        ),
        (
            "SoftmaxFlash<float>(y, c, s, a, t, b, b, {}, true, shape)",
            vec![
                padded(|row, col| (x(row, col) - later(row, 8).0).exp() / later(row, 8).2),
                spread(|row| later(row, 8).0),
                spread(|row| later(row, 8).1 * b[row * 8] / later(row, 8).2),
            ],
        ),
        (
            "SoftmaxGrad(y, c, a, {}, false, shape); SoftmaxGradFront(s, c, a, tmp, {}, shape)",
            vec![
                padded(|row, col| (dy(row, col) - dot(row)) * x(row, col)),
                spread(dot),
            ],
        ),
        (
            "b.SetValue(16, 7); s.SetValue(0, AdjustSoftMaxRes(y, b, 0x40E00000, 5.f, shape))",
            vec![
                table(ROWS, COLS, |row, _| if row == 2 { 5.0 } else { 0.0 }),
                vec![1.0],
            ],
        ),
    ];
    let mut cases = Vec::from_iter(cases.map(|(line, results)| {
        (
            format!("[[maybe_unused]] const SoftMaxShapeInfo shape{{4, 32, 4, 29}}; {line}"),
            results,
        )
    }));

    // With an alpha of a half, each eighth of a row is shifted by its own mean less the new one.
    let mean = |start: usize, len: usize| sum(len, |at| a[start + at]) / len as f64;
    let new = (mean(0, 512) + 2.0 * c[0]) / 3.0;
    let shifted = each(512, |at| a[at] + mean(at / 64 * 64, 64) - new);
    let (old, top) = (b[0] + c[0] - new, greatest(&shifted));
    let powers = each(512, |at| (shifted[at] - top.max(old)).exp());
    let all = powers.iter().sum::<f64>() + (old - top.max(old)).exp() * b[0];
    cases.push((
        "convert(h, a, 512); SoftmaxFlashV3<half, float, true>(h, s, t, a, h, g, c, b, b, {}, {1, 512, 1, 512, 3, 8, .5f}); convert(y, h, 512)".into(),
        vec![powers, vec![new; 8], vec![all; 8]],
    ));
    check(&cases);
}

#[test]
fn norms_leave_the_padding_out_of_their_moments() {
    let [a, b, c] = &inputs();
    let (x, dy) = (
        |row: usize, col: usize| a[row * COLS + col],
        |row: usize, col: usize| c[row * COLS + col],
    );
    let normal = |x: f64, (mean, variance): (f64, f64)| (x - mean) / (variance + 0.25).sqrt();
    let layer = |x: &dyn Fn(usize, usize) -> f64, second: fn(f64) -> f64| {
        let of = |row| moments(USED, |col| x(row, col));
        let y = padded(|row, col| normal(x(row, col), of(row)) * b[col] + c[col]);
        vec![
            y,
            each(ROWS, |row| of(row).0),
            each(ROWS, |row| second(of(row).1)),
        ]
    };
    let rstd = |variance: f64| 1.0 / (variance + 0.25).sqrt();
    let of_row = |row| moments(USED, |col| x(row, col));
    // The gradient, by differences.
    let loss = |row, moved: usize, by: f64| {
        let x = |col| x(row, col) + if col == moved { by } else { 0.0 };
        sum(USED, |col| {
            normal(x(col), moments(USED, x)) * b[col] * dy(row, col)
        })
    };
    let of_column = |col| moments(ROWS, |row| x(row, col));
    let of_group = |group: usize| moments(2 * USED, |at| x(group * 2 + at / USED, at % USED));
    let all = moments(ROWS * COLS, |at| a[at]);
    let cases = [
        (
            "LayerNorm(y, s, t, a, b, c, .25f, {2, 2, 32, 29})",
            layer(&x, |variance| variance),
        ),
        (
            "LayerNorm<float, float>(y, s, t, a, b, c, .25f, tmp, {4, 29, 32}, {})",
            layer(&x, rstd),
        ),
        (
            "DeepNorm(y, s, t, a, c, c, b, tmp, 2.f, .25f, {2, 2, 32, 29})",
            layer(&|row, col| 2.0 * x(row, col) + dy(row, col), |variance| {
                variance
            }),
        ),
        (
            "Normalize<float, float, false, NLCFG_NOBETA>(y, s, c, b, a, b, c, .25f, {4, 29, 32})",
            vec![
                padded(|row, col| normal(x(row, col), (c[row], b[row])) * b[col]),
                each(ROWS, |row| rstd(b[row])),
            ],
        ),
        (
            "RmsNorm(y, a, b, tmp, .25f, {2, 2, 32, 29})",
            vec![padded(|row, col| {
                x(row, col) * b[col] * rstd(sum(USED, |col| x(row, col).powi(2)) / USED as f64)
            })],
        ),
        (
            "BatchNorm(y, s, t, a, b, c, .25f, {4, 32})",
            vec![
                padded(|row, col| normal(x(row, col), of_column(col)) * b[row] + c[row]),
                each(COLS, |col| of_column(col).0),
                each(COLS, |col| of_column(col).1),
            ],
        ),
        (
            "GroupNorm(y, s, t, a, b, c, .25f, {1, 4, 29, 2, 2, 32})",
            vec![
                padded(|row, col| normal(x(row, col), of_group(row / 2)) * b[row] + c[row]),
                each(2, |group| of_group(group).0),
                each(2, |group| of_group(group).1),
            ],
        ),
        (
            "LayerNorm(y, b[64], b[128], a, b, c, .25f, {2, 2, 32, 29}); \
             LayerNormGrad(y, a, c, a, b[128], b[64], b, .25f, {0, 2, 2, 32, 29}); LayerNormGradBeta(s, t, a, c, {0, 2, 2, 32, 29})",
            vec![
                padded(|row, col| (loss(row, col, 1e-5) - loss(row, col, -1e-5)) / 2e-5),
                each(COLS, |col| {
                    sum(ROWS, |row| dy(row, col) * normal(x(row, col), of_row(row)))
                }),
                each(COLS, |col| sum(ROWS, |row| dy(row, col))),
            ],
        ),
        (
            "for (int i = 0; i < 4; ++i) WelfordUpdate(t, t[32], t, t[32], a[32 * i], {1, 32, 32, 1.f / (i + 1)}); \
             WelfordFinalizePara p{4, 32, 4, 32, 0, 0, 1.f / 32, 1.f / 128}; WelfordFinalize(y, s, t, t[32], tmp, p)",
            vec![vec![all.0], vec![all.1]],
        ),
    ];
    check(&cases.map(|(line, results)| (line.into(), results)));
}

#[test]
fn reductions_take_either_axis() {
    let [a, b, _] = &inputs();
    let x = |row: usize, col: usize| a[row * COLS + col];
    let both = |name: &str, fold: fn(Row) -> f64| {
        let line = format!(
            "const uint32_t shape[] = {{4, 29}}; {name}<float, Pattern::Reduce::AR>(y, a, tmp, shape, true); \
             {name}<float, Pattern::Reduce::RA, true>(s, a, shape, true)"
        );
        let rows = each(ROWS, |row| fold(each(USED, |col| x(row, col))));
        (
            line,
            vec![rows, each(USED, |col| fold(each(ROWS, |row| x(row, col))))],
        )
    };
    let order = |row: usize| {
        let mut cols = Vec::from_iter(0..USED);
        cols.sort_by(|&first, &second| x(row, second).total_cmp(&x(row, first)));
        cols
    };
    let down = |row: usize, col: usize| sum(row + 1, |row| x(row, col));
    check(&[
        both("ReduceSum", |all| all.iter().sum()),
        both("ReduceMean", |all| all.iter().sum::<f64>() / all.len() as f64),
        both("ReduceProd", |all| all.iter().product()),
        both("ReduceMax", |all| greatest(&all)),
        both("ReduceMin", |all| all.into_iter().fold(f64::MAX, f64::min)),
        (
            "const uint32_t shape[] = {3, 8}; Duplicate(t, 1.f, 9); ReduceAny<float, Pattern::Reduce::AR>(y, t, shape, true); \
             ReduceAll<float, Pattern::Reduce::AR>(s, t, shape, true)".into(),
            vec![vec![1.0, 1.0, 0.0], vec![1.0, 0.0, 0.0]],
        ),
        (
            "auto x = ints.ReinterpretCast<int16_t>(); convert(x, a, 99); convert(x[128], b, 99); \
             ReduceXorSum(x[256], x, x[128], 99); convert(y, x[256], 1)".into(),
            vec![vec![sum(99, |at| (a[at] as i16 ^ b[at] as i16).into())]],
        ),
        (
            "Sum(y, a, tmp, {4, 32, 29}); Mean(s, a, {4, 32, 29})".into(),
            [1, USED].map(|by| each(ROWS, |row| sum(USED, |col| x(row, col)) / by as f64)).into(),
        ),
        (
            "static constexpr CumSumConfig first{false, false, true}; CumSum<float, first>(y, s, a, {4, 32}); CumSum(t, c, a, tmp, {4, 32})".into(),
            vec![
                table(ROWS, COLS, down),
                each(COLS, |col| down(ROWS - 1, col)),
                table(ROWS, COLS, |row, col| sum(col + 1, |col| x(row, col))),
            ],
        ),
        (
            "TopK(y, ints, a, ints, LocalTensor<bool>(), tmp, 5, {}, {4, 32, 29}); convert(s, ints, 32)".into(),
            vec![
                table(ROWS, 8, |row, rank| x(row, order(row)[rank])),
                table(ROWS, 8, |row, rank| order(row)[rank] as f64),
            ],
        ),
    ]);
}
