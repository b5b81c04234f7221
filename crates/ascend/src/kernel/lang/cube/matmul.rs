//! A tiled matmul, written in the kernel language.

use super::{A1, A2, B1, B2, C1, C2, Co1, CubeElement, Finish, Nd, StoresAs, Window};
use crate::kernel;
use crate::kernel::unit::{Cube, Fix, Mte2};
use crate::kernel::{CubePipe, Global, KernelElement, Pipe, Queue};

/// Tiles are multiples of this, which suits each element type.
const STEP: usize = 32;
/// The longest side of a tile of sums. So many fill the smallest bias table.
const LONGEST: usize = 256;
/// Tiles are not made smaller than this to give more blocks work.
const SHORTEST: usize = 64;

/// Which matrices a [`Matmul`] multiplies, and what becomes of the result.
#[kernel]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    c: Nd,
    a: Nd,
    b: Nd,
    is_transposed: bool,
    finish: Finish,
    block: usize,
    blocks: usize,
}

/// The sizes of the pieces in which a product is computed.
#[kernel]
#[derive(Clone, Copy)]
struct Tiling {
    rows: usize,
    cols: usize,
    /// Of the operands in L0.
    depth: usize,
    /// Of the operands in L1.
    reach: usize,
}

#[kernel]
impl Product {
    /// `c = a b`, where `c` is `m` by `n`, `a` is `m` by `k`, and `b` is `k` by `n`. `k` is not 0.
    ///
    /// # Faults
    ///
    /// If the sizes do not agree, or `k` is 0.
    #[inline]
    #[track_caller]
    pub fn new(c: Nd, a: Nd, b: Nd) -> Self {
        Self::of(c, a, b, false)
    }

    /// `c = a bᵀ`, where `b` is `n` by `k`, as a layer's weights and attention's keys are.
    ///
    /// # Faults
    ///
    /// If the sizes do not agree, or `k` is 0.
    #[inline]
    #[track_caller]
    pub fn transposed(c: Nd, a: Nd, b: Nd) -> Self {
        Self::of(c, a, b, true)
    }

    /// The same, with this done to its sums.
    #[inline]
    pub fn finish(mut self, finish: Finish) -> Self {
        self.finish = finish;
        self
    }

    /// The share of `block`, when each of `blocks` blocks runs the same product.
    ///
    /// # Faults
    ///
    /// Unless `block` is below `blocks`.
    #[inline]
    #[track_caller]
    pub fn shared(mut self, block: usize, blocks: usize) -> Self {
        assert!(block < blocks, "block {block} is not one of {blocks}");
        self.block = block;
        self.blocks = blocks;
        self
    }

    #[inline]
    #[track_caller]
    fn of(c: Nd, a: Nd, b: Nd, is_transposed: bool) -> Self {
        let (k, n) = if is_transposed {
            (b.cols, b.rows)
        } else {
            (b.rows, b.cols)
        };
        assert!(
            a.cols == k && c.rows == a.rows && c.cols == n,
            "a matrix of {} x {} is not the product of {} x {} and {k} x {n}",
            c.rows,
            c.cols,
            a.rows,
            a.cols
        );
        assert!(k > 0, "a product needs a depth of at least 1");
        Self {
            c,
            a,
            b,
            is_transposed,
            finish: Finish::new(),
            block: 0,
            blocks: 1,
        }
    }

    #[inline]
    fn tiles(self, rows: usize, cols: usize) -> usize {
        self.c.rows.div_ceil(rows) * self.c.cols.div_ceil(cols)
    }

    /// Where a tile lies in the result.
    #[inline]
    #[track_caller]
    fn tile(self, tiling: Tiling, index: usize) -> (usize, usize, Nd) {
        let across = self.c.cols.div_ceil(tiling.cols);
        let (row, col) = (index / across * tiling.rows, index % across * tiling.cols);
        (
            row,
            col,
            self.c.part(
                row,
                col,
                tiling.rows.min(self.c.rows - row),
                tiling.cols.min(self.c.cols - col),
            ),
        )
    }
}

#[kernel]
impl Pipe<'_, Cube> {
    #[intrinsic("{Has Fixpipe}")]
    #[inline]
    pub(super) fn has_fixpipe(&self) -> bool {
        self.handle.chip().has("Fixpipe")
    }

    #[intrinsic("{Size L1}")]
    #[inline]
    fn l1_bytes(&self) -> usize {
        self.handle.chip().l1
    }

    #[intrinsic("{Size L0}")]
    #[inline]
    fn l0_bytes(&self) -> usize {
        self.handle.chip().l0
    }

    #[intrinsic("{Size L0C}")]
    #[inline]
    fn l0c_bytes(&self) -> usize {
        self.handle.chip().l0c
    }
}

/// Multiplies matrices of any sizes in global memory, in tiles that fit the chip.
///
/// It takes all of L0 and most of L1, so a kernel makes one, and runs it as often as it likes. Each run
/// waits for the stores of the one before. It loads on `Mte2`, and stores on `Fix`.
///
/// # Examples
///
/// ```
/// use ascend::kernel::{Matmul, Nd, Product};
/// use ascend::prelude::*;
///
/// /// `c = a a`, for a matrix of `n` by `n`.
/// #[kernel]
/// fn square(core: CubeCore, a: &Global<f32>, c: &mut Global<f32>, n: usize) {
///     let matrix = Nd::dense(n, n);
///     let product = Product::new(matrix, matrix, matrix);
///     let share = product.shared(core.block_index(), core.block_count());
///     let pipe = core.pipe();
///     Matmul::<f32>::new(&pipe).run(c, a, a, share);
/// }
///
/// let stream = Device::mock()?.stream()?;
/// let (a, mut c) = (stream.upload(&[1.0, 2.0, 3.0, 4.0])?, stream.zeros(4)?);
/// launch!(square<<<2, &stream>>>(&a, &mut c, 2))?;
/// assert_eq!(stream.download(&c)?, [7.0, 10.0, 15.0, 22.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[kernel]
pub struct Matmul<'p, T: CubeElement> {
    pipe: &'p CubePipe<'p>,
    a1: Queue<'p, A1, T>,
    b1: Queue<'p, B1, T>,
    c1: Queue<'p, C1, T::Sum>,
    a2: Queue<'p, A2, T>,
    b2: Queue<'p, B2, T>,
    c2: Queue<'p, C2, T::Sum>,
    co1: Queue<'p, Co1, T::Sum>,
    /// The elements of one buffer in L1, in L0A or L0B, and in L0C.
    room: [usize; 3],
}

#[kernel]
impl<'p, T: CubeElement> Matmul<'p, T> {
    /// Lays out its queues, with two buffers for each operand.
    ///
    /// # Faults
    ///
    /// On a 310P or a 910A, which have no Fixpipe; or if the kernel has already taken the memory
    /// that it needs.
    #[track_caller]
    pub fn new(pipe: &'p CubePipe<'p>) -> Self {
        assert!(
            pipe.has_fixpipe(),
            "`Matmul` needs a chip that has Fixpipe; take results out through a queue at `Co2`"
        );
        let size = const { size_of::<T>() };
        let (l0, l0c) = (pipe.l0_bytes() / 2 / size, pipe.l0c_bytes() / 4);
        let l1 = (pipe.l1_bytes() - 4 * LONGEST) / 4 / size / l0 * l0;
        Self {
            pipe,
            a1: pipe.queue::<A1, T>(2, STEP, l1 / STEP),
            b1: pipe.queue::<B1, T>(2, STEP, l1 / STEP),
            c1: pipe.queue::<C1, T::Sum>(1, 1, LONGEST),
            a2: pipe.queue::<A2, T>(2, STEP, l0 / STEP),
            b2: pipe.queue::<B2, T>(2, STEP, l0 / STEP),
            c2: pipe.queue::<C2, T::Sum>(1, 1, LONGEST),
            co1: pipe.queue::<Co1, T::Sum>(1, STEP, l0c / STEP),
            room: [l1, l0, l0c],
        }
    }

    /// Computes `product`, whose matrices lie in `c`, `a` and `b`.
    ///
    /// # Faults
    ///
    /// If a matrix passes the end of its tensor, or the product's [`Finish`] has a scale that these
    /// types do not take. If blocks store the same elements, as when each runs a product that is
    /// not [shared](Product::shared).
    #[track_caller]
    pub fn run<O: KernelElement>(
        &self,
        c: &mut Global<O>,
        a: &Global<T>,
        b: &Global<T>,
        product: Product,
    ) where
        T::Sum: StoresAs<O>,
    {
        let tiling = self.begin(product);
        for index in
            (product.block..product.tiles(tiling.rows, tiling.cols)).step_by(product.blocks)
        {
            let (row, col, to) = product.tile(tiling, index);
            self.sum(a, b, product, tiling, [row, col, to.rows, to.cols], false);
            self.co1.deque().store_to(c, to, product.finish);
        }
    }

    /// As [`run`](Self::run), with the `n` elements of `bias` from `start` on added to each row.
    ///
    /// # Faults
    ///
    /// If those elements pass the end of `bias`. Also as for [`run`](Self::run).
    #[track_caller]
    pub fn run_with_bias<O: KernelElement>(
        &self,
        c: &mut Global<O>,
        a: &Global<T>,
        b: &Global<T>,
        bias: &Global<T::Sum>,
        start: usize,
        product: Product,
    ) where
        T::Sum: StoresAs<O>,
    {
        let tiling = self.begin(product);
        for index in
            (product.block..product.tiles(tiling.rows, tiling.cols)).step_by(product.blocks)
        {
            let (row, col, to) = product.tile(tiling, index);
            self.c1.alloc().load(bias, start + col, to.cols).enque();
            self.c2.alloc().load(&self.c1.deque(), to.cols).enque();
            self.sum(a, b, product, tiling, [row, col, to.rows, to.cols], true);
            self.co1.deque().store_to(c, to, product.finish);
        }
    }

    /// Waits for the run before, and picks the largest tiles that give each block one.
    #[track_caller]
    fn begin(&self, product: Product) -> Tiling {
        self.pipe.order::<Fix, Mte2>();
        let [l1, l0, l0c] = self.room;
        let mut rows = product.c.rows.max(1).min(LONGEST).next_multiple_of(STEP);
        let mut cols = product
            .c
            .cols
            .max(1)
            .min(LONGEST)
            .next_multiple_of(STEP)
            .min(l0c / rows / STEP * STEP);
        while product.tiles(rows, cols) < product.blocks && rows.max(cols) > SHORTEST {
            if rows > cols {
                rows = (rows / 2).next_multiple_of(STEP);
            } else {
                cols = (cols / 2).next_multiple_of(STEP);
            }
        }
        let depth = l0 / rows.max(cols) / STEP * STEP;
        Tiling {
            rows,
            cols,
            depth,
            reach: l1 / rows.max(cols) / depth * depth,
        }
    }

    /// Enqueues the sums of the `tile` with this first row and column, and these sizes.
    #[track_caller]
    fn sum(
        &self,
        a: &Global<T>,
        b: &Global<T>,
        product: Product,
        tiling: Tiling,
        tile: [usize; 4],
        has_bias: bool,
    ) {
        let [row, col, m, n] = tile;
        let mut sums = self.co1.alloc();
        for first in (0..product.a.cols).step_by(tiling.reach) {
            let reach = tiling.reach.min(product.a.cols - first);
            let from = if product.is_transposed {
                product.b.part(col, first, n, reach)
            } else {
                product.b.part(first, col, reach, n)
            };
            self.a1
                .alloc()
                .load(a, product.a.part(row, first, m, reach))
                .enque();
            self.b1.alloc().load(b, from).enque();
            let (left, right) = (self.a1.deque(), self.b1.deque());
            let whole = Window::whole(from.rows, from.cols);
            for at in (0..reach).step_by(tiling.depth) {
                let k = tiling.depth.min(reach - at);
                self.a2
                    .alloc()
                    .load(&left, Window::whole(m, reach).part(0, at, m, k))
                    .enque();
                if product.is_transposed {
                    self.b2
                        .alloc()
                        .load_transposed(&right, whole.part(0, at, n, k))
                        .enque();
                } else {
                    self.b2
                        .alloc()
                        .load(&right, whole.part(at, 0, k, n))
                        .enque();
                }
                let (a, b) = (self.a2.deque(), self.b2.deque());
                if first + at > 0 {
                    sums.mmad_add(&a, &b, [m, n, k]);
                } else if has_bias {
                    sums.mmad_bias(&a, &b, &self.c2.deque(), [m, n, k]);
                } else {
                    sums.mmad(&a, &b, [m, n, k]);
                }
            }
        }
        sums.enque();
    }
}
