//! HIP's memory, copies, streams and process life cycle on the simulator.

use std::process::Command;

use zluda_tests::{Build, Run, on_rocm_6, simulated};

fn case(name: &str) -> Command {
    let mut command = simulated(Build::hip("sim/runtime.hip").build());
    command.arg(name);
    command
}

macro_rules! cases {
    ($($case:ident),*) => {$(
        #[test]
        fn $case() {
            case(stringify!($case)).run().clean();
            case(stringify!($case)).env("ZLUDA_SIM_STRICT", "1").run().clean();
        }
    )*};
}

cases!(
    copies,
    box_copies,
    host_memory,
    poison,
    out_of_memory,
    many_allocations,
    virtual_memory,
    streams_and_events,
    independent_queues,
    many_launches,
    cooperative_launch,
    host_rounding_modes,
    forked_children,
    exit_with_work_pending
);

#[test]
fn the_default_gpu_is_a_gfx1101() {
    assert_eq!(
        case("properties").run().clean(),
        "gfx1101: Simulated Radeon RX 7800 XT, 16 GiB, wave 32, 64 KiB of LDS, bus 1\n"
    );
}

#[test]
fn two_gpus() {
    for seed in ["0", "1"] {
        let variables = [("ZLUDA_SIM_GPU", "gfx1101,gfx1101"), ("ZLUDA_SIM_STRICT", seed)];
        case("two_gpus").envs(variables).run().clean();
    }
}

#[test]
fn an_unknown_gpu_is_refused() {
    let ran = case("properties").env("ZLUDA_SIM_GPU", "gfx900").run();
    let advice = "zluda: error: ZLUDA_SIM_GPU names the GPU `gfx900`, which cannot be simulated; \
                  choose from gfx1101";
    assert!(ran.stderr.starts_with(advice) && ran.stdout.is_empty(), "{ran:#?}");
    assert_eq!(ran.status.code(), Some(1));
}

#[test]
fn a_forked_child_cannot_launch_on_its_parents_gpu() {
    let ran = case("forked_child_launches").run().success();
    assert!(ran.stderr.contains("a forked child cannot use the GPU"), "{}", ran.stderr);
}

#[test]
fn rocm_6_runs_too() {
    let program = Build::hip("sim/runtime.hip").rocm_6().build();
    for name in ["launch", "copies", "host_memory", "streams_and_events", "independent_queues"] {
        for seed in ["0", "1"] {
            on_rocm_6(&program).arg(name).env("ZLUDA_SIM_STRICT", seed).run().clean();
        }
    }
}
