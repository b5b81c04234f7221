//! Runs the code in the README and the book. The `book` test fails if a page with Rust is missing here.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    tutorial_first_kernel: "book/src/tutorials/first-kernel.md",
    tutorial_memory_and_streams: "book/src/tutorials/memory-and-streams.md",
    tutorial_double_buffering: "book/src/tutorials/double-buffering.md",
    tutorial_cube_matmul: "book/src/tutorials/cube-matmul.md",
    tutorial_composite_operator: "book/src/tutorials/composite-operator.md",
    tutorial_graphs: "book/src/tutorials/graphs.md",
    tutorial_several_devices: "book/src/tutorials/several-devices.md",
    tutorial_testing: "book/src/tutorials/testing.md",
    tutorial_kernel_bug: "book/src/tutorials/kernel-bug.md",
    tutorial_cxx: "book/src/tutorials/cxx.md",
    tutorial_moving_to_a_card: "book/src/tutorials/moving-to-a-card.md",
    introduction: "book/src/introduction.md",
    language: "book/src/language.md",
    errors: "book/src/errors.md",
    streams: "book/src/streams.md",
    waiting: "book/src/waiting.md",
    testing: "book/src/testing.md",
    kernels: "book/src/kernels.md",
    elementwise: "book/src/elementwise.md",
    ai_cpu: "book/src/ai-cpu.md",
    instructions: "book/src/instructions.md",
    cooperation: "book/src/cooperation.md",
    queues: "book/src/queues.md",
    pipeline: "book/src/pipeline.md",
    cube: "book/src/cube.md",
    cxx_kernels: "book/src/cxx-kernels.md",
    kernel_faults: "book/src/kernel-faults.md",
    tensors: "book/src/tensors.md",
    operators: "book/src/operators.md",
    layers: "book/src/layers.md",
    control_flow: "book/src/control-flow.md",
    models: "book/src/models.md",
    devices: "book/src/devices.md",
    graphs: "book/src/graphs.md",
    profiling: "book/src/tutorials/profiling.md",
    cards: "book/src/cards.md",
}
