//! The vector instructions, against scalar references.
//!
//! Each kernel works on an image of local memory in four parts, and hands all of it back. So a test
//! also sees that nothing else changed.

/// Declares a kernel that runs `$body` on the parts of an image, with `$which` to pick an instruction.
macro_rules! rig {
    ($name:ident[$($generics:tt)*]($which:ident, $extent:ident: $Extent:ty) |$parts:pat_param| $body:expr) => {
        #[kernel]
        fn $name<$($generics)*>(core: VectorCore, image: &mut Global<u16>, $which: usize, $extent: $Extent) {
            let pipe = core.pipe();
            let inputs = pipe.queue::<VecIn, u16>(1, 2 * PART);
            let outputs = pipe.queue::<VecOut, u16>(1, 2 * PART);
            inputs.alloc().load(image, 0..2 * PART).enque();
            let (mut all, mut result) = (inputs.deque(), outputs.alloc());
            let mut bytes = all.reinterpret_mut::<u8>();
            let $parts = bytes.parts_mut(PART);
            $body;
            result.or(&all, &all, 2 * PART);
            result.enque();
            outputs.deque().store(image, 0..2 * PART);
        }
    };
}

/// Runs a rig's kernel on an image. `$how` is `both_ways`, or another function of a test.
macro_rules! run {
    ($kernel:expr, $image:expr, $which:expr, $extent:expr) => {
        Image(ascend_tests::both_ways(run!(@test $kernel, $image, $which, $extent)))
    };
    (@test $kernel:expr, $image:expr, $which:expr, $extent:expr) => {
        |stream: &Stream| {
            let (kernel, mut image) = ($kernel, stream.upload(&$image.0)?);
            launch!(kernel<<<1, stream>>>(&mut image, $which, $extent))?;
            stream.download(&image)
        }
    };
}

/// Asserts that a rig's kernel faults both ways, and that the report has the kernel's line.
macro_rules! refused {
    ($kernel:expr, $image:expr, $which:expr, $extent:expr, $($part:expr),+) => {
        ascend_tests::faults_both_ways(&[file!(), $($part),+], |stream| {
            run!(@test $kernel, $image, $which, $extent)(stream).map(drop)
        })
    };
}

mod casts;
mod elementwise;
mod library;
mod masks;
mod moves;
mod reductions;

use ascend::kernel::{Extent, KernelElement, Plain};
use ascend::prelude::*;

/// The bytes in each part of an image.
const PART: usize = 8192;

#[derive(Clone, PartialEq)]
struct Image(Vec<u16>);

/// Seeded random numbers.
struct Random(fastrand::Rng);

impl Random {
    fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    fn below(&mut self, end: usize) -> usize {
        self.0.usize(..end)
    }

    fn image(&mut self) -> Image {
        Image(Vec::from_iter((0..2 * PART).map(|_| self.0.u16(..))))
    }

    /// Numbers between -4 and 4, in steps of `1 / fineness`.
    fn numbers<T: AnyFloat>(&mut self, fineness: usize) -> Image {
        let mut image = self.image();
        for element in bytemuck::cast_slice_mut::<_, u8>(&mut image.0).chunks_mut(size_of::<T>()) {
            let value = T::from_f32(self.below(8 * fineness) as f32 / fineness as f32 - 4.0);
            element.copy_from_slice(bytemuck::bytes_of(&value));
        }
        image
    }

    /// Numbers, of which one in eight is a special one.
    fn floats<T: AnyFloat>(&mut self, fineness: usize) -> Image {
        let special = [
            f32::NAN,
            f32::INFINITY,
            f32::NEG_INFINITY,
            0.0,
            -0.0,
            1e-40,
            -1e-7,
            65504.0,
        ];
        let mut image = self.numbers::<T>(fineness);
        for _ in 0..PART / 2 / size_of::<T>() {
            let value = T::from_f32(special[self.below(8)]);
            image.set(self.below(4), self.below(PART / size_of::<T>()), value);
        }
        image
    }

    /// Repeats that fit a part. No two of them write the same block.
    fn walk(&mut self) -> Walk {
        let mask = match self.below(4) {
            0 => u128::MAX,
            1 => u128::MAX >> self.below(128),
            2 => u128::MAX >> (64 + 8 * self.below(8)),
            _ => u128::from(self.0.u64(..) & self.0.u64(..) & !0xffff_0000) << (self.below(2) * 50),
        };
        let block = 1 + self.below(3);
        let dst = [(block, 8 * block + self.below(3)), (8, 1)][self.below(4) / 3];
        let [a, b] = [(); 2].map(|()| (self.below(4), self.below(24)));
        Walk {
            times: self.below(9),
            mask,
            strides: [dst, a, b],
        }
    }
}

impl Image {
    fn get<T: KernelElement>(&self, part: usize, at: usize) -> T {
        let bytes: &[u8] = bytemuck::cast_slice(&self.0);
        bytemuck::pod_read_unaligned(&bytes[part * PART + at * size_of::<T>()..][..size_of::<T>()])
    }

    fn set<T: KernelElement>(&mut self, part: usize, at: usize, value: T) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.0);
        bytes[part * PART + at * size_of::<T>()..][..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
    }

    fn float<T: AnyFloat>(&self, part: usize, at: usize) -> f32 {
        self.get::<T>(part, at).to_f32()
    }

    fn bit(&self, part: usize, at: usize) -> bool {
        self.get::<u8>(part, at / 8) >> (at % 8) & 1 == 1
    }

    /// Asserts that the first `parts` parts are as expected: equal, or both NaN, or within `tolerance`.
    #[track_caller]
    fn assert_is<T: KernelElement>(
        &self,
        expected: &Self,
        parts: usize,
        tolerance: f64,
        what: impl std::fmt::Debug,
    ) {
        for at in 0..parts * PART / size_of::<T>() {
            let [got, wanted] = [self, expected].map(|image| image.get::<T>(0, at));
            if bytemuck::bytes_of(&got) != bytemuck::bytes_of(&wanted) {
                let [x, y] = [got, wanted].map(|value| value.to_string().parse::<f64>().unwrap());
                let close = (x.is_nan() && y.is_nan())
                    || x == y
                    || (x - y).abs() <= tolerance * y.abs().max(1e-4);
                assert!(close, "{what:?}: element {at} is {got}, not {wanted}");
            }
        }
    }
}

/// What the reference knows of [`Repeats`].
#[derive(Clone, Copy, Debug)]
struct Walk {
    times: usize,
    mask: u128,
    strides: [(usize, usize); 3],
}

impl Walk {
    fn repeats(self) -> Repeats {
        let [dst, a, b] = self.strides;
        let repeats = Repeats::new(self.times).mask(self.mask as u64, (self.mask >> 64) as u64);
        repeats.dst(dst.0, dst.1).a(a.0, a.1).b(b.0, b.1)
    }

    /// The element of an operand that a lane of a repeat is.
    fn at<T>(self, operand: usize, repeat: usize, lane: usize) -> usize {
        let ((block, step), per_block) = (self.strides[operand], 32 / size_of::<T>());
        (repeat * step + lane / per_block * block) * per_block + lane % per_block
    }

    /// Each repeat with each of its lanes that counts.
    fn lanes(self, lanes: usize) -> impl Iterator<Item = (usize, usize)> {
        let all =
            (0..self.times).flat_map(move |repeat| (0..lanes).map(move |lane| (repeat, lane)));
        all.filter(move |(_, lane)| self.mask >> lane & 1 == 1)
    }
}

/// A count or a [`Walk`], so that one test serves both forms.
trait Form: Copy + std::fmt::Debug {
    type Extent: Extent + Plain + 'static;
    fn draw(random: &mut Random) -> Self;
    fn extent(self) -> Self::Extent;
    /// For each lane: its number, and its element in a destination of `T` and in two sources of `U`.
    fn places<T, U>(self) -> Vec<[usize; 4]>;
}

impl Form for usize {
    type Extent = Self;

    fn draw(random: &mut Random) -> Self {
        random.below(700)
    }

    fn extent(self) -> Self {
        self
    }

    fn places<T, U>(self) -> Vec<[usize; 4]> {
        (0..self).map(|at| [at; 4]).collect()
    }
}

impl Form for Walk {
    type Extent = Repeats;

    fn draw(random: &mut Random) -> Self {
        random.walk()
    }

    fn extent(self) -> Repeats {
        self.repeats()
    }

    fn places<T, U>(self) -> Vec<[usize; 4]> {
        let lanes = 256 / size_of::<T>().max(size_of::<U>());
        let place = |(repeat, lane)| {
            let [a, b] = [1, 2].map(|source| self.at::<U>(source, repeat, lane));
            [repeat * lanes + lane, self.at::<T>(0, repeat, lane), a, b]
        };
        self.lanes(lanes).map(place).collect()
    }
}
