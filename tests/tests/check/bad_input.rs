//! Files that are foreign, damaged or hostile.

use crate::*;

#[test]
fn what_cannot_be_read_has_its_cause_in_one_line() {
    let site = Site::new();
    let ptx = half_bad_ptx();
    let fatbin = fs::read(nvcc(&["-fatbin", "-arch=compute_75"])).unwrap();
    let archive = zipped(&[("k.ptx", ptx.as_bytes())]);
    let object = fs::read(site.gcc("object", "", "-c")).unwrap();
    fs::create_dir(site.path("empty")).unwrap();
    let fails = |path, words| {
        let answer = check(path).is("unreadable", &[]).says(words);
        assert_eq!(answer.stderr.lines().count(), 1, "{}", answer.stderr);
    };
    fails(site.path("absent"), "No such file");
    fails(site.path("empty"), "holds no program");
    for (bytes, words) in [
        (&b""[..], "is empty"),
        (b"\x89PNG\r\n\0.version", "not an ELF or PE program"),
        (b"#!/bin/sh\n", "script"),
        (b"\x7fELF\x02", "cut short"),
        (&object, "object file"),
        (&ptx.as_bytes()[..ptx.len() - 9], "line 6"),
        (&fatbin[..100], "cut short at 100"),
        (&archive[..archive.len() / 2], "zip archive, but damaged or cut short"),
    ] {
        fails(site.write("file", bytes), words);
    }
}

#[test]
fn what_is_left_of_a_damaged_program_is_still_reported() {
    let site = Site::new();
    let mut whole = fs::read(with_ptx()).unwrap();
    let answer = check(site.write("in/short", &whole[..whole.len() - 100])).is("unreadable", &[]);
    assert_eq!(answer.says("cut short, at").images(), [("ptx", 2, 0)]);

    // Beside a damaged file, what the others lack stands.
    site.write("in/k.ptx", half_bad_ptx());
    check(site.path("in")).is("partly", &["ptx"]).says("cannot read short");

    let offset = check(with_ptx()).json["images"][0]["offset"].as_u64().unwrap();
    // The cubin within the fatbin is still found.
    whole[offset as usize] ^= 0xff;
    check(site.write("flipped", whole))
        .is("unreadable", &["no_ptx"])
        .says(&format!("at byte {offset}"));
}

#[test]
fn no_damage_crashes_it() {
    let site = Site::new();
    site.nvidias("libcublas.so.12", &["cublasCreate_v2"]);
    let code = array(
        "code",
        &fs::read(nvcc(&["-fatbin", "-arch=sm_75", "-Xfatbin=-compress-all"])).unwrap(),
    );
    let elf = site.gcc(
        "elf",
        &(code + "int main() { cublasCreate_v2(); }"),
        "libcublas.so.12 -Wl,-z,noseparate-code",
    );
    let imports = [("nvcuda.dll", &["cuInit"][..]), ("cudnn64_9.dll", &["cudnnCreate"])];
    let pe = site.pe("pe.exe", &imports, "", "/delayload:nvcuda.dll");
    for (kind, whole) in [elf, pe].map(|path| fs::read(path).unwrap()).iter().enumerate() {
        for at in (4..whole.len()).step_by(7).filter(|&at| whole[at - 4..at] != [0; 4]) {
            let mut damaged = whole.clone();
            damaged[at] = !damaged[at];
            site.write(&format!("many/{kind}-flipped-{at}.exe"), damaged);
            site.write(&format!("many/{kind}-cut-{at}.exe"), &whole[..at]);
        }
    }
    let answer = check(site.path("many"));
    assert!(list(&answer.json["unreadable"]).len() > 500 && answer.images().len() > 500);
}

#[test]
fn names_stay_text() {
    let (site, hostile) = (Site::new(), "\u{1b}]0;x\u{7}\u{9b}\u{202e}");
    site.write(&format!("in/{hostile}\n.ptx"), half_bad_ptx());
    site.write(&format!("in/{hostile}.exe"), "MZ");
    site.gcc(&format!("lib{hostile}.so"), "", "");
    site.caller("in/program", &[], &format!("lib{hostile}.so"));
    let answer =
        check(site.path("in")).says("not examined: lib\\u001b]0;x").says("cannot read \\u001b");
    assert_eq!(answer.json["images"][0]["file"], format!("{hostile}\n.ptx"));
}
