//! Routines that move elements, or choose between them.

use super::{check, each, inputs, table};

#[test]
fn each_element_lands_where_its_shape_says() {
    let [a, b, _] = &inputs();
    let mask = "auto mask = bytes.ReinterpretCast<uint8_t>(); convert(mask, b, 128)";
    let cases = [
        (
            "const uint32_t wide[] = {3, 5}, column[] = {3, 1}, tall[] = {3, 8}, row[] = {1, 8}; \
             Broadcast<float, 2, 1>(y, a, wide, column, tmp); BroadCast<float, 2, 0>(s, a, tall, row)".into(),
            vec![table(3, 5, |row, _| a[row]), table(3, 8, |_, col| a[col])],
        ),
        (
            "const uint32_t many[] = {8}, one[] = {1}; ints.SetValue(0, 0x7F800001); auto x = ints.ReinterpretCast<float>(); \
             Broadcast<float, 1, 0>(x[8], x, many, one); y.SetValue(0, ints.GetValue(15) - 0x7F800000)".into(),
            vec![vec![1.0]],
        ),
        (
            "PadTiling ragged{8, 5, 5}, whole{2, 8, 6}; Pad(y, a, {1, 2, 9}, ragged); Pad(s, a, {0, 2, 9}, tmp, whole); UnPad(t, a, {0, 3}, {4, 8})".into(),
            vec![
                table(8, 8, |row, col| if (1..6).contains(&col) { a[row * 5 + col - 1] } else { 9.0 }),
                each(16, |at| if at % 8 < 6 { a[at] } else { 9.0 }),
                table(4, 5, |row, col| a[row * 8 + col]),
            ],
        ),
        (
            "Transpose(y, a, tmp, TransposeType::TRANSPOSE_ND2ND_ONLY, ConfusionTransposeTiling{0, 16, 32}); \
             Transpose(s, a, TransposeType::TRANSPOSE_NZ2ND_0213, ConfusionTransposeTiling{0, 1, 2, 32, 16})".into(),
            vec![
                table(32, 16, |row, col| a[col * 32 + row]),
                table(16, 64, |row, col| a[col / 16 * 256 + row * 16 + col % 16]),
            ],
        ),
        (
            "static constexpr TransDataConfig pack{DataFormat::NCDHW, DataFormat::NDC1HWC0}, unpack{DataFormat::NDC1HWC0, DataFormat::NCDHW}; \
             auto plain = MakeLayout(MakeShape(1, 16, 2, 4, 4), MakeStride()); auto packed = MakeLayout(MakeShape(1, 2, 1, 4, 4, 16), MakeStride()); \
             convert(h, a, 512); TransData<pack>(g, h, tmp, TransDataParams<decltype(plain), decltype(packed)>{plain, packed}); convert(y, g, 512); \
             TransData<unpack>(h[512], g, TransDataParams<decltype(packed), decltype(plain)>{packed, plain}); convert(s, h[512], 512)".into(),
            vec![table(32, 16, |pixel, channel| a[channel * 32 + pixel]), a[..512].to_vec()],
        ),
        (
            format!("{mask}; DropOut(y, a, mask, tmp, .5f, {{2, 16, 32}}); DropOut(s, a, mask, .5f, {{2, 16, 2}}); Select(t, a, 9.f, mask, tmp, {{2, 16, 32}})"),
            vec![
                table(2, 16, |row, col| if b[row * 32 + col] >= 1.0 { 2.0 * a[row * 16 + col] } else { 0.0 }),
                each(32, |at| f64::from(b[at / 8] as u8 >> (at % 8) & 1) * 2.0 * a[at]),
                table(2, 16, |row, col| if b[row * 32 + col] >= 1.0 { 9.0 } else { a[row * 16 + col] }),
            ],
        ),
    ];
    check(&cases);
}
