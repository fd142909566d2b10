//! The Driver API. `programs/driver/NAME.cpp` must print on our driver what it printed on NVIDIA's,
//! which is `recorded/driver/NAME.txt`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use zluda_tests::{
    Build, Cuda, Ran, Run, dist, llvm_tool, on_rocm_6, run_noting_functions, simulated, workspace,
};

fn program(name: &str) -> PathBuf {
    Build::host(format!("driver/{name}.cpp")).driver(Cuda::V13).build()
}

fn recorded(name: &str) -> String {
    fs::read_to_string(workspace().join(format!("tests/recorded/driver/{name}.txt"))).unwrap()
}

#[track_caller]
fn assert_as_recorded(name: &str, ran: &Ran) {
    let recorded = recorded(name);
    let lines = recorded.lines().zip(ran.stdout.lines()).enumerate();
    let differences: Vec<_> = lines
        .filter(|(_, (theirs, ours))| theirs != ours)
        .map(|(index, (theirs, ours))| {
            format!("line {}\n  NVIDIA: {theirs}\n  ours:   {ours}\n", index + 1)
        })
        .take(12)
        .collect();
    assert!(
        ran.stdout == recorded,
        "{name} differs or is cut short:\n{}{}",
        differences.concat(),
        ran.stderr
    );
}

fn behaves_as_nvidias(name: &str) -> Ran {
    let ran = run_noting_functions(&mut simulated(program(name)));
    assert_as_recorded(name, &ran);
    ran
}

/// Makes a test of each program that has nothing to say on stderr.
macro_rules! quiet_programs {
    ($($name:ident)*) => {
        const QUIET: &[&str] = &[$(stringify!($name)),*];
        $(#[test]
        fn $name() {
            behaves_as_nvidias(stringify!($name)).clean();
        })*
    };
}

quiet_programs! {
    devices contexts memory pools streams values graphs graph_updates graph_memory
    capture virtual_memory managed launches settings batches processes twins
}

#[test]
fn modules() {
    let stderr = behaves_as_nvidias("modules").success().stderr;
    // One message for each of the three loads of the malformed text.
    let messages =
        stderr.lines().filter(|line| line.contains("malformed PTX in kernel broken at line 5"));
    assert_eq!(messages.filter(|line| line.contains("mov.u32 %r1,, 4;")).count(), 3, "{stderr}");
}

#[test]
fn all_behave_the_same_on_rocm_6() {
    for name in QUIET.iter().chain(&["modules"]) {
        assert_as_recorded(name, &on_rocm_6(program(name)).run());
    }
}

#[test]
fn calls_that_crash_nvidias_driver_give_a_status_and_what_is_missing_is_named_once() {
    let ran = simulated(program("guards")).run().success();
    assert!(ran.stdout.contains("peek(out) = 9"), "{ran:?}");
    assert!(ran.stdout.contains(&format!("peek(out + 4) = {}", 768 * 768)), "{ran:?}");
    let [function, kernel, _place, _source, _marker] = ran.stderr.lines().collect::<Vec<_>>()[..]
    else {
        panic!("{}", ran.stderr)
    };
    assert_eq!(function, "zluda: warning: cuGreenCtxDestroy is not supported");
    for part in ["unsupported PTX in kernel future at line 7", "wgmma.fence.sync.aligned"] {
        assert!(kernel.contains(part), "{kernel}");
    }
}

/// No NVIDIA machine with two GPUs was at hand, so the statuses there are those that CUDA documents.
#[test]
fn two_gpus_keep_their_own_variables_and_reach_each_others_memory() {
    let expected = "# variables\ncount = 2\ndevice 0 counts 37\ndevice 1 counts 67\npeek(counters[1]) = 37\n\
        # peer_access\n# pools\n# virtual_memory\n# one_graph\n";
    let two = |mut command: Command| {
        run_noting_functions(command.env("ZLUDA_SIM_GPU", "gfx1101,gfx1101"))
    };
    assert_eq!(two(simulated(program("two_gpus"))).clean(), expected);
    assert_eq!(two(on_rocm_6(program("two_gpus"))).clean(), expected);
}

#[test]
fn cuda_visible_devices_chooses_and_orders_gpus_by_number_and_by_uuid() {
    let list = |choice: &str| {
        let mut command = simulated(program("visible"));
        command.env("ZLUDA_SIM_GPU", "gfx1101,gfx1101").env("CUDA_VISIBLE_DEVICES", choice);
        let stdout = command.run().clean();
        let gpus =
            stdout.strip_prefix(&format!("# list\n{choice}\n")).expect("the variable is as it was");
        gpus.lines().map(String::from).collect::<Vec<_>>()
    };
    let all = list("0,1");
    assert!(all.len() == 2 && all[0] != all[1], "{all:?}");
    assert_eq!(list("1,0"), [&*all[1], &all[0]]);
    assert_eq!(list("1,7,0"), [&*all[1]]);
    assert_eq!(list(&all[1]), [&*all[1]]);
    assert_eq!(list("2"), ["ERROR_NO_DEVICE"]);
}

#[test]
fn gpus_of_three_generations_work_together_and_an_integrated_one_comes_last() {
    let mixed = |name| {
        simulated(program(name))
            .env("ZLUDA_SIM_GPU", "gfx1036,gfx1201")
            .env("ZLUDA_LOG", "info")
            .run()
            .success()
    };
    let ran = mixed("two_gpus");
    assert!(ran.stdout.contains("device 0 counts 37\ndevice 1 counts 67\n"), "{ran:?}");
    assert!(
        ran.stderr.contains("device 0 is Simulated Radeon RX 9070 XT")
            && ran.stderr.contains("device 1 is Simulated Radeon Graphics"),
        "{ran:?}"
    );
}

/// What the process held after each round of churning: pairs of a name and a number.
fn churn(seconds: u32) -> Vec<BTreeMap<String, i64>> {
    let stdout =
        simulated(program("churn")).env("CHURN_SECONDS", seconds.to_string()).run().clean();
    print!("{stdout}");
    let round = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        words.chunks(2).map(|pair| (pair[0].to_owned(), pair[1].parse().unwrap())).collect()
    };
    stdout.lines().skip(1).map(round).collect()
}

#[test]
fn sixteen_threads_churn_with_right_results() {
    let rounds = churn(5);
    assert!(rounds.len() == 10 && rounds[9]["turns"] >= 160);
}

/// The first rounds fill ROCm's caches. A leak of one small object in each turn exceeds these limits.
#[test]
#[ignore = "slow"]
fn ten_minutes_of_churning_leave_nothing_behind() {
    let rounds = churn(600);
    // A graph's resources may outlast its launch for a moment, so one round's figure says little.
    let growth = |name: &str| {
        let figures = Vec::from_iter(rounds.iter().map(|round| round[name]));
        figures[7..].iter().min().unwrap() - figures[1..4].iter().max().unwrap()
    };
    let turns = growth("turns");
    assert!(growth("heap") < 16 * turns && growth("resident") < 16 << 20);
    assert_eq!(["gpu", "files", "threads"].map(|name| growth(name).max(0)), [0; 3]);
}

#[test]
fn every_function_of_nvidias_driver_is_exported() {
    let mut list = Command::new(llvm_tool("llvm-nm"));
    let ours = list
        .args(["--dynamic", "--defined-only", "--just-symbol-name"])
        .arg(dist().join("libcuda.so.1"))
        .run()
        .clean();
    let (ours, theirs) = (BTreeSet::from_iter(ours.lines()), recorded("exports"));
    assert_eq!(theirs.lines().filter(|name| !ours.contains(name)).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(ours.iter().find(|name| !name.starts_with("cu")), None);
}
