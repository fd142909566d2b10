//! Asks NVIDIA's assembler and our compiler about each spelling in `tests/ptx/assembler`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use ptx_jit::{Diagnostic, DiagnosticKind, Error, Image, Module};
use zluda_tests::executed::note_refusal;
use zluda_tests::{Cuda, Run, patterns, workspace, zluda};

/// The registers that the spellings use, by type.
const REGISTERS: [(&str, &str); 6] = [
    ("pred", "pred"),
    ("b8", "b8 e2m1x2"),
    ("b16", "b16 u8 s8 u16 s16 f16 bf16 e4m3x2 e5m2x2 e2m3x2 e3m2x2 ue8m0x2"),
    ("b32", "b32 u32 s32 u16x2 s16x2 f16x2 bf16x2 tf32 f32"),
    ("b64", "b64 u64 s64 f32x2 f64"),
    ("b128", "b128"),
];
const TARGETS: [&str; 6] = ["sm_86", "sm_89", "sm_90", "sm_90a", "sm_100a", "sm_120a"];

struct Spelling {
    text: String,
    /// The first of [`TARGETS`] for which the assembler takes it.
    target: Option<&'static str>,
    /// Why we refuse it, if it is valid for sm_86.
    reason: Option<String>,
}

static SPELLINGS: LazyLock<Vec<Spelling>> = LazyLock::new(|| {
    let text = fs::read_to_string(workspace().join("tests/ptx/assembler/spellings.txt")).unwrap();
    let mut reasons = BTreeMap::new();
    for line in patterns::expand(&text).iter().filter(|it| !it.is_empty()) {
        let (text, reason) = line.split_once(" ~ ").map_or((&**line, None), |(a, b)| (a, Some(b)));
        reasons.insert(text.to_owned(), reason.map(str::to_owned));
    }
    let mut spellings: Vec<_> =
        reasons.into_iter().map(|(text, reason)| Spelling { text, target: None, reason }).collect();
    for target in TARGETS {
        let rest = spellings.iter_mut().filter(|it| it.target.is_none()).collect();
        assembled(rest, target).into_iter().for_each(|it| it.target = Some(target));
    }
    spellings
});

fn header(target: &str) -> String {
    format!(
        ".version 9.0 .target {target} .address_size 64 \
         .global .u32 in_global[8]; .const .u32 in_const[8]; .shared .u32 in_shared[8];"
    )
}

/// A kernel whose first instruction is on its second line.
fn kernel(number: usize, lines: &[&str]) -> String {
    let (body, mut registers) = (lines.join("\n"), String::new());
    for (ty, names) in REGISTERS {
        for name in names.split(' ').filter(|name| body.contains(&format!("%{name}"))) {
            registers += &format!(".reg .{ty} %{name}; ");
        }
    }
    format!(".entry k{number}() {{ .local .u32 in_local[8]; {registers}\n{body}\nend: ret; }}\n")
}

/// Those of which the assembler does not complain. It has several rounds of checks.
fn assembled<'a>(mut spellings: Vec<&'a mut Spelling>, target: &str) -> Vec<&'a mut Spelling> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("spellings.ptx");
    loop {
        let lines: Vec<_> = spellings.iter().map(|it| &*it.text).collect();
        fs::write(&file, header(target) + &kernel(0, &lines)).unwrap();
        let mut ptxas = Command::new(Cuda::V13.program("ptxas"));
        let ran = ptxas.args(["-arch", target, "-o"]).arg(folder.path().join("o")).arg(&file).run();
        let number = |line: &str| {
            let (_, rest) = match line.contains("; error") || line.contains("; fatal") {
                true => line.split_once(", line "),
                false => line.split_once("32-bit address on line '"),
            }?;
            rest.split([';', '\'']).next()?.parse::<usize>().ok()
        };
        let wrong: BTreeSet<_> = ran.stderr.lines().filter_map(number).collect();
        if wrong.is_empty() {
            // It may crash behind its checks, as no register here has a value.
            assert!(ran.status.code().is_none_or(|code| code == 0), "{}", ran.stderr);
            return spellings;
        }
        let numbered = spellings.into_iter().zip(2..);
        spellings = numbered.filter(|(_, line)| !wrong.contains(line)).map(|(it, _)| it).collect();
    }
}

/// The spellings that the assembler first takes for `target`, and why we refuse each, if we do.
fn judged(target: Option<&str>) -> Vec<(&'static Spelling, Option<Diagnostic>)> {
    let spellings: Vec<_> = SPELLINGS.iter().filter(|it| it.target == target).collect();
    let kernels = spellings.iter().enumerate().map(|(number, it)| kernel(number, &[&it.text]));
    let ptx = header(target.unwrap_or(TARGETS[0])) + &kernels.collect::<String>();
    let module = Module::new(&Image::from_bytes(ptx.as_bytes()).unwrap()).unwrap();
    let mut failures: HashMap<_, _> =
        module.untranslatable().into_iter().map(|it| (it.kernel.clone().unwrap(), it)).collect();
    (spellings.into_iter().enumerate())
        .map(|(number, it)| (it, failures.remove(&format!("k{number}"))))
        .collect()
}

fn kind(failure: &Option<Diagnostic>) -> Option<DiagnosticKind> {
    failure.as_ref().map(|it| it.kind)
}

fn assert_none<'a>(
    what: &str,
    found: impl Iterator<Item = &'a (&'a Spelling, Option<Diagnostic>)>,
) {
    let describe = |(spelling, failure): &(&Spelling, Option<Diagnostic>)| {
        format!("{} {}", spelling.text, failure.as_ref().map_or("", |it| &it.message))
    };
    let found: Vec<_> = found.map(describe).collect();
    assert!(found.is_empty(), "{} {what}:\n{}", found.len(), found.join("\n"));
}

#[test]
fn what_is_valid_for_sm_86_compiles_or_has_a_reason() {
    let valid = judged(Some("sm_86"));
    let expected = |it: &Spelling| it.reason.as_ref().map(|_| DiagnosticKind::Unsupported);
    assert_none("are misjudged", valid.iter().filter(|(it, found)| kind(found) != expected(it)));
    assert!(valid.len() > 4000, "the assembler takes only {}", valid.len());

    let mut lines = Vec::new();
    for (spelling, _) in valid {
        match &spelling.reason {
            Some(reason) => {
                note_refusal(&format!("`{}`", spelling.text.split(' ').next().unwrap()), reason)
                    .unwrap();
            }
            None => lines.push(&*spelling.text),
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let (ptx, code) = (folder.path().join("valid.ptx"), folder.path().join("valid.hsaco"));
    let kernels = lines.chunks(100).enumerate().map(|(number, lines)| kernel(number, lines));
    fs::write(&ptx, header("sm_86") + &kernels.collect::<String>()).unwrap();
    zluda().arg("compile").arg(ptx).args(["--arch", "gfx1101", "-o"]).arg(code).run().success();
}

#[test]
fn what_is_valid_for_a_later_target_is_never_called_malformed() {
    let mut refused = BTreeMap::new();
    for target in &TARGETS[1..] {
        let later = judged(Some(target));
        let is_fair = |it| matches!(kind(it), None | Some(DiagnosticKind::Unsupported));
        assert_none("are called malformed", later.iter().filter(|(_, found)| !is_fair(found)));
        for message in later.into_iter().filter_map(|(_, found)| Some(found?.message)) {
            refused.entry(message).or_insert(target);
        }
    }
    assert!(refused.contains_key("`wgmma` is not supported"), "{refused:#?}");
    for (message, target) in refused {
        let forms = message.trim_end_matches(" is not supported");
        note_refusal(forms, &format!("It needs {target}.")).unwrap();
    }
}

/// Elsewhere we take some spellings that the assembler does not, whose meaning is plain.
#[test]
fn wrong_conversions_between_the_standard_types_are_malformed() {
    let is_standard = |word: &str| {
        "cvt rn rz rm rp rni rzi rmi rpi ftz sat u8 u16 u32 u64 s8 s16 s32 s64 f16 f32 f64"
            .split(' ')
            .any(|it| it == word)
    };
    let mut wrong = judged(None);
    wrong.retain(|(it, _)| it.text.split(' ').next().unwrap().split('.').all(is_standard));
    assert!(wrong.len() > 3000, "the assembler refuses only {}", wrong.len());
    let is_fair = |it| kind(it) == Some(DiagnosticKind::Malformed);
    assert_none("are not called malformed", wrong.iter().filter(|(_, found)| !is_fair(found)));
}

#[test]
fn what_needs_more_than_an_instruction_is_refused_with_its_reason() {
    let call =
        |name| format!(".address_size 64 .extern .func {name}(); .entry k() {{ call {name}; }}");
    let cases = [
        ("`.address_size 32`", ".address_size 32 .entry k() { ret; }".to_owned(), "32-bit"),
        (
            "`call` of `cudaLaunchDeviceV2` and its like",
            call("cudaLaunchDeviceV2"),
            "device runtime",
        ),
        ("`call` of `__profile`", call("__profile"), "profiler"),
        ("`call` of `vfprintf`", call("vfprintf"), "does not document"),
    ];
    for (form, text, expected) in cases {
        let ptx = format!(".version 7.8 .target sm_86 {text}");
        let failure = match Module::new(&Image::from_bytes(ptx.as_bytes()).unwrap()) {
            Ok(module) => module.untranslatable().remove(0),
            Err(Error::UnsupportedPtx(failure)) => failure,
            Err(error) => panic!("{error}"),
        };
        assert_eq!(failure.kind, DiagnosticKind::Unsupported, "{failure}");
        assert!(failure.message.contains(expected), "{failure}");
        note_refusal(form, &format!("{}.", failure.message)).unwrap();
    }
}
