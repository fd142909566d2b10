//! Folders and wheels.

use std::os::unix::fs::symlink;

use crate::*;

#[test]
fn a_wheel_has_the_answer_of_its_unpacked_folder() {
    let site = Site::new();
    let names = [
        "pkg/_core.so",
        "pkg.libs/libcublas.so.12",
        "pkg.libs/libcufft.so.11",
        "pkg/k.ptx",
        "pkg/a.py",
    ];
    site.nvidias(&format!("all/{}", names[1]), &["cublasCreate_v2", "cublasXtCreate"]);
    site.nvidias(&format!("all/{}", names[2]), &["cufftCreate"]);
    site.nvidias("libcudart.so.12", &["cudaMalloc"]);
    site.caller(
        &format!("all/{}", names[0]),
        &["cublasCreate_v2", "cublasXtCreate", "cudaMalloc"],
        "all/pkg.libs/libcublas.so.12 libcudart.so.12 -Wl,--disable-new-dtags,-rpath,$ORIGIN/../pkg.libs",
    );
    site.write("all/pkg/k.ptx", half_bad_ptx());
    site.write("all/pkg/a.py", "MZ = 1");
    let contents = names.map(|name| fs::read(site.path("all").join(name)).unwrap());
    let members: Vec<_> = names.into_iter().zip(contents.iter().map(Vec::as_slice)).collect();

    let [folder, wheel] =
        [site.path("all"), site.write("pkg-1-py3-none-linux_x86_64.whl", zipped(&members))]
            .map(|path| check(path).is("partly", &["function", "ptx"]));
    assert_eq!(wheel.functions("libcublas.so.12", "missing"), ["cublasXtCreate"]);
    assert_eq!(wheel.library("libcublas.so.12")["shadowed_by"], names[1]);
    assert_eq!(list(&wheel.json["libraries"]).len(), 2, "nothing loads cuFFT");
    for part in ["libraries", "images", "problems", "notes"] {
        assert_eq!(wheel.json[part], folder.json[part]);
    }
}

#[test]
fn a_launcher_for_windows_does_not_make_a_package_one_for_windows() {
    let site = Site::new();
    site.pe("all/launcher.exe", &[], "", "");
    site.write("all/program", fs::read(with_ptx()).unwrap());
    assert_eq!(check(site.path("all")).is("yes", &[]).json["windows"], false);
}

#[test]
fn a_wheel_of_python_alone_shows_no_cuda() {
    let (site, members) = (Site::new(), [("a.py", &b""[..]), ("a-1.dist-info/METADATA", b"")]);
    check(site.write("a.whl", zipped(&members))).is("no_cuda", &[]).says("zluda trace");
    check(site.path("")).is("unreadable", &[]).says("check a.whl itself");
}

#[test]
fn links_count_once_and_loops_end() {
    let (site, outside) = (Site::new(), Site::new());
    site.write("a/k.ptx", half_bad_ptx());
    outside.write("far.ptx", half_bad_ptx());
    for (target, link) in
        [("..", "a/up"), ("self", "self"), ("a/k.ptx", "same.ptx"), ("gone", "broken")]
    {
        symlink(target, site.path(link)).unwrap();
    }
    symlink(outside.path(""), site.path("away")).unwrap();
    site.run("mkfifo", "pipe.ptx");
    let answer = check(site.path("")).is("partly", &["ptx"]).says("check each itself: away");
    assert_eq!(answer.images(), [("ptx", 2, 1)]);
    check(site.path("pipe.ptx")).is("unreadable", &[]).says("neither a file nor a folder");
    check(site.path("self")).is("unreadable", &[]).says("symbolic links");
}

#[test]
fn an_archive_chooses_no_path_and_no_size() {
    let site = Site::new();
    let (ptx, escape) = (half_bad_ptx(), site.path("escaped.ptx"));
    let members = ["../escaped.ptx", escape.to_str().unwrap()].map(|name| (name, ptx.as_bytes()));
    let answer = check(site.write("in/slip.zip", zipped(&members))).is("partly", &["ptx"]);
    assert_eq!(answer.images().len(), 2);
    assert!(!escape.exists());

    // The size of a member lies 24 bytes into its entry in the archive's directory.
    let long = ptx + &"\n".repeat(1 << 20);
    for (size, words) in [(3_000_000_000_u32, "too much"), (5000, "cannot read big.ptx")] {
        let mut archive = zipped(&[("big.ptx", long.as_bytes())]);
        let entry = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
        archive[entry + 24..][..4].copy_from_slice(&size.to_le_bytes());
        check(site.write("bomb.zip", archive)).is("unreadable", &[]).says(words);
    }
}
