//! What a program sees of PTX that is wrong, or made for a later GPU.

use std::fs;
use std::path::Path;

use zluda_tests::executed::Executed;
use zluda_tests::{Build, Cuda, Ran, Run, simulated, strictly_simulated, workspace};

fn load(file: &Path, kernels: &[&str]) -> Ran {
    let program = Build::host("ptx/load.cpp").driver(Cuda::V13).build();
    simulated(program).arg(file).args(kernels).run().success()
}

#[test]
fn the_logs_are_filled_as_nvidias_driver_fills_them() {
    let program = Build::host("driver/jit_log.cpp").driver(Cuda::V13).build();
    let recorded = fs::read_to_string(workspace().join("tests/recorded/driver/jit_log.txt"));
    assert_eq!(simulated(program).run().success().stdout, recorded.unwrap());
}

#[test]
fn a_wrong_kernel_is_shown_in_the_log_and_without_a_log_fails_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = ".version 7.0\n.target sm_75\n.address_size 64\n.entry good() {}\n\
                .entry bad() {\n.loc 1 12 3\n  frob;\n}\n.file 1 \"bad.cu\"";
    fs::write(&file, text).unwrap();
    let shown = |name: &str| {
        format!(
            "malformed PTX in kernel bad at line 7: `frob` is not an instruction: `frob;`
 --> {name}:7:3
7 |   frob;
  |   ^^^^
  = compiled from bad.cu:12:3
"
        )
    };
    let (ran, log) = (load(file.path(), &["good", "bad"]), shown("<PTX in memory>"));
    assert_eq!(
        ran.stdout,
        format!(
            "with logs: 218\nerror log: {log}info log: \nfrom the file: 0\ngood: 0\nbad: 218\n"
        )
    );
    assert!(ran.stderr.ends_with(&shown(file.path().to_str().unwrap())), "{}", ran.stderr);
}

#[test]
fn of_a_module_for_a_later_target_only_the_kernels_that_need_it_fail() {
    for (target, architecture, count) in
        [("sm_90a", 900, 4), ("sm_100a", 1000, 5), ("sm_120a", 1200, 5)]
    {
        let source = Build::nvcc(Cuda::V13, "ptx/later_targets.cu");
        let file = source.args(["-ptx", "-lineinfo", "-arch", target]).build();
        let text = fs::read_to_string(&file).unwrap();
        let kernels = text.split(".entry ").skip(1).filter_map(|rest| rest.split('(').next());
        let later: Vec<_> = kernels.filter(|name| name.starts_with("later")).collect();
        assert_eq!(later.len(), count);

        let Ran { stdout, stderr, .. } = load(&file, &[&later[..], &["plain"]].concat());
        let ran = format!("plain: 0\nthread 31 wrote {}\n", 31 * 31 + architecture);
        assert!(stdout.starts_with("with logs: 0\n") && stdout.ends_with(&ran), "{stdout}");
        for name in later {
            let named = format!("unsupported PTX in kernel {name} at line");
            assert!(
                stdout.contains(&format!("{name}: 218\n")) && stdout.contains(&named),
                "{stdout}"
            );
            assert!(stderr.contains(&named), "{stderr}");
        }
        assert!(stderr.contains("later_targets.cu:"), "{stderr}");
    }
}

/// CUB's scan is built of these, in packages whose only PTX is for sm_100.
#[test]
fn bulk_copies_run_and_so_does_a_cluster_of_one_block() {
    for target in ["-arch=compute_90", "-arch=compute_100"] {
        let build = || Build::nvcc(Cuda::V13, "ptx/bulk_copies.cu").args(["-w", target]);
        assert_eq!(strictly_simulated(build().build()).run().clean(), "status 0, right\n");
        let ptx = fs::read_to_string(build().arg("-ptx").build()).unwrap();
        Executed::of(&ptx).unwrap().note("reverse").unwrap();
    }
}
