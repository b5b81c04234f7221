//! The cube core's single instructions. Nothing here knows a layout, so none is public.

use ascend_core::aicore::{
    Atomic, Bursts, DATA_BLOCK, FRACTAL, Fixpipe, FractalLoad, Local, Mmad, NdToNz, NzToNd,
    Padding, Start, Transpose,
};

use super::element::sealed::Quantised;
use super::layout::{Bias, Zn, Zz};
use super::{CubeElement, LINES, Matrix, Nd, StoresAs};
use crate::kernel;
use crate::kernel::lang::flags::with_event;
use crate::kernel::unit::Cube;
use crate::kernel::{Global, KernelElement, Unit};

/// Some fractals of a matrix, each `stride` after the one before.
#[kernel]
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) first: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
}

impl<L, T: KernelElement> Matrix<L, T> {
    #[inline]
    #[track_caller]
    fn fractals_from(&self, first: usize) -> Local {
        self.0
            .rest(first.saturating_mul(FRACTAL / size_of::<T>()))
            .local
    }

    #[inline]
    #[track_caller]
    fn load_run(&self, at: usize, src: Local, run: Run, gaps: [usize; 2], transpose: Transpose) {
        let load = FractalLoad {
            first: 0,
            repeats: run.count as u64,
            stride: run.stride as u64,
            gap: gaps[0] as u64,
            fractal_gap: gaps[1] as u64,
            transpose,
        };
        self.0
            .handle
            .load_data(T::DTYPE, self.fractals_from(at), src, &load);
    }

    #[inline]
    #[track_caller]
    fn product<E: CubeElement>(&self, [a, b, bias]: [Local; 3], sizes: [usize; 3], start: Start) {
        let [m, n, k] = sizes.map(|len| len as u64);
        let (c, dtypes) = (self.0.local, [T::DTYPE, E::DTYPE, E::DTYPE]);
        self.0.handle.mmad(&Mmad {
            c,
            a,
            b,
            bias,
            m,
            n,
            k,
            dtypes,
            start,
            is_k_aligned: false,
            unit_flag: 0,
            is_sparse: false,
        });
    }
}

#[kernel]
impl<L, T: KernelElement> Matrix<L, T> {
    #[intrinsic("{Has Fixpipe}")]
    #[inline]
    pub(super) fn has_fixpipe(&self) -> bool {
        self.0.handle.chip().has("Fixpipe")
    }

    #[intrinsic("{NzLeftOperand}")]
    #[inline]
    pub(super) fn has_nz_left_operand(&self) -> bool {
        self.0.handle.chip().has_nz_left_operand
    }

    #[intrinsic(with_event::<From, To>("Order<EVENT>();"))]
    #[inline]
    #[track_caller]
    pub(super) fn order<From: Unit, To: Unit>(&self) {
        self.0.handle.order::<From, To>();
    }

    #[intrinsic("AscendC::PipeBarrier<PIPE_M>();")]
    #[inline]
    #[track_caller]
    pub(super) fn finish_products(&self) {
        use crate::kernel::lang::flags::sealed::Unit;
        self.0.handle.barrier(Cube::UNIT);
    }

    /// Converts `from` to strips that start at its element `at`, and lie `height` rows apart.
    #[intrinsic("CopyNdIn(Slice({self}, {at}, {self}.GetSize()), {src}, {from}, {height});")]
    #[inline]
    #[track_caller]
    pub(super) fn nd_to_nz(&mut self, at: usize, src: &Global<T>, from: Nd, height: usize) {
        let copy = NdToNz {
            start: from.start as u64,
            rows: from.rows as u64,
            cols: from.cols as u64,
            pitch: from.pitch as u64,
            strip_stride: height as u64,
            row_stride: 1,
        };
        self.0
            .handle
            .nd_to_nz(T::DTYPE, self.0.rest(at).local, &src.raw, &copy);
    }

    /// Copies fractals that follow each other from the element `start` of `src` on.
    #[intrinsic("CopyFractalsIn({self}, {run}, {src}, {start});")]
    #[inline]
    #[track_caller]
    pub(super) fn copy_fractals(&mut self, run: Run, src: &Global<T>, start: usize) {
        let bursts = Bursts {
            start: start as u64,
            count: run.count as u64,
            len: FRACTAL as u64,
            local_gap: ((run.stride - 1).min(4095) * FRACTAL / DATA_BLOCK) as u32,
            is_plain: true,
            ..Bursts::default()
        };
        self.0.handle.load(
            T::DTYPE,
            self.fractals_from(run.first),
            &src.raw,
            &bursts,
            &Padding::default(),
        );
    }

    /// Copies a run of `src` to its own fractals from `at` on.
    #[intrinsic("LoadFractals({self}, {at}, {src}, {run}, {transposes});")]
    #[inline]
    #[track_caller]
    pub(super) fn load_fractals<S>(
        &mut self,
        at: usize,
        src: &Matrix<S, T>,
        run: Run,
        transposes: bool,
    ) {
        let transpose = if transposes {
            Transpose::Fractals
        } else {
            Transpose::No
        };
        self.load_run(at, src.fractals_from(run.first), run, [0; 2], transpose);
    }

    /// Transposes a run of squares, whose count and stride are in squares.
    #[intrinsic("LoadSquares({self}, {at}, {src}, {run}, {gap}, {fractal_gap});")]
    #[inline]
    #[track_caller]
    pub(super) fn load_squares<S>(
        &mut self,
        at: usize,
        src: &Matrix<S, T>,
        run: Run,
        gap: usize,
        fractal_gap: usize,
    ) {
        self.load_run(
            at,
            src.fractals_from(run.first),
            run,
            [gap, fractal_gap],
            Transpose::Squares,
        );
    }

    #[intrinsic(
        "AscendC::DataCopy({self}, {src}, static_cast<uint32_t>(Within({count}, {self}, {src})));"
    )]
    #[inline]
    #[track_caller]
    pub(super) fn load_bias<S>(&mut self, src: &Matrix<S, T>, count: usize) {
        self.0
            .handle
            .load_bias(T::DTYPE, self.0.local, T::DTYPE, src.0.local, count as u64);
    }

    #[intrinsic("AscendC::Mmad({self}, {a}, {b}, ProductOf({self}, {a}, {b}, {sizes}, !{adds}));")]
    #[inline]
    #[track_caller]
    pub(super) fn multiply<E: CubeElement>(
        &mut self,
        a: &Matrix<Zz, E>,
        b: &Matrix<Zn, E>,
        sizes: [usize; 3],
        adds: bool,
    ) {
        let start = if adds { Start::Sums } else { Start::Zero };
        self.product::<E>([a.0.local, b.0.local, Local::default()], sizes, start);
    }

    #[intrinsic(
        "Within({sizes}.items[1], {bias}); AscendC::Mmad({self}, {a}, {b}, {bias}, ProductOf({self}, {a}, {b}, {sizes}, false));"
    )]
    #[inline]
    #[track_caller]
    pub(super) fn multiply_from<E: CubeElement>(
        &mut self,
        a: &Matrix<Zz, E>,
        b: &Matrix<Zn, E>,
        bias: &Matrix<Bias, T>,
        sizes: [usize; 3],
    ) {
        self.product::<E>([a.0.local, b.0.local, bias.0.local], sizes, Start::Bias);
    }

    #[intrinsic(format!(
        "StoreSums({{dst}}, {{self}}, {{to}}, QuantMode_t::{}, {{quantisation}}, {{relu}}, {{adds}});",
        <T as Quantised<O>>::MODE
    ))]
    #[inline]
    #[track_caller]
    pub(super) fn fixpipe<O: KernelElement>(
        &self,
        dst: &mut Global<O>,
        to: Nd,
        quantisation: u64,
        relu: bool,
        adds: bool,
    ) where
        T: StoresAs<O>,
    {
        let fix = Fixpipe {
            start: to.start as u64,
            rows: to.rows as u64,
            cols: to.cols as u64,
            strip_stride: (to.rows as u64)
                .div_ceil(LINES as u64)
                .saturating_mul(LINES as u64),
            pitch: to.pitch as u64,
            quantisation,
            is_nd: true,
            relu,
            ..Fixpipe::default()
        };
        let handle = self.0.handle;
        if adds {
            handle.set_atomic(Atomic::Add, O::DTYPE);
        }
        handle.fixpipe(O::DTYPE, &dst.raw, T::DTYPE, self.0.local, &fix);
        handle.clear_atomic();
    }

    #[intrinsic("MoveSums({self}, {src}, {fractals}, {relu});")]
    #[inline]
    #[track_caller]
    pub(super) fn move_sums<S, U: KernelElement>(
        &mut self,
        src: &Matrix<S, U>,
        fractals: usize,
        relu: bool,
    ) {
        self.0.handle.move_sums(
            T::DTYPE,
            self.0.local,
            U::DTYPE,
            src.0.local,
            fractals as u64,
            relu,
        );
    }

    /// Converts strips that lie `height` rows apart.
    #[intrinsic("CopyNzOut({dst}, {self}, {to}, {height});")]
    #[inline]
    #[track_caller]
    pub(super) fn nz_to_nd(&self, dst: &mut Global<T>, to: Nd, height: usize) {
        let copy = NzToNd {
            start: to.start as u64,
            rows: to.rows as u64,
            cols: to.cols as u64,
            pitch: to.pitch as u64,
            strip_stride: height as u64,
        };
        self.0
            .handle
            .nz_to_nd(T::DTYPE, &dst.raw, self.0.local, &copy);
    }
}
