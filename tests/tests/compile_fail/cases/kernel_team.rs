use ascend::kernel::unit::Fix;
use ascend::prelude::*;

#[kernel]
fn vector_work_on_the_cube_core(core: MixedCore, _team: Team) {
    match core {
        MixedCore::Cube(core) => {
            core.pipe().queue::<VecIn, f32>(1, 8);
        }
        MixedCore::Vector(_core) => {}
    }
}

#[kernel]
fn signal_from_the_other_cores_unit(core: VectorCore, team: Team) {
    core.pipe().signal::<Fix>(team.peer_flag(0));
}

fn main() {}
