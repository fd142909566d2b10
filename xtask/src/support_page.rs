//! `docs/ptx-support.md`, made of what the tests have run and what they have seen refused.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use zluda_tests::executed::Notes;
use zluda_tests::workspace;

const PAGE: &str = "docs/ptx-support.md";
const CENSUS: &str = "tests/ptx/assembler/census.txt";

/// Every opcode that PTX has for sm_86.
const OPCODES: &str = "\
    abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev \
    brkpt brx call clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a ex2 exit \
    fence fma fns isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc match max mbarrier \
    membar min mma mov movmatrix mul mul24 nanosleep neg not or pmevent popc prefetch prefetchu \
    prmt rcp red redux rem ret rsqrt sad selp set setp shf shfl shl shr sin slct sqrt st \
    stackrestore stacksave sub subc suld suq sured sust szext tanh testp tex tld4 trap txq \
    vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 \
    vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 wmma xor";

/// Fails if an opcode or a form of the census has not run, or if the page was out of date. The slow
/// tests run further forms, so with those the page is left alone.
pub fn check(notes: &Notes, with_slow_tests: bool) -> Result<()> {
    let census = fs::read_to_string(workspace().join(CENSUS))?;
    let census: Vec<_> = census.lines().filter(|line| !line.starts_with('#')).collect();
    let (file, page) = (workspace().join(PAGE), page(notes, &census));
    let is_current = with_slow_tests || fs::read_to_string(&file).is_ok_and(|it| it == page);
    if !is_current {
        fs::write(file, page)?;
    }
    let missing = missing(notes, &census);
    ensure!(missing.is_empty(), "no test has run {}", missing.join(", "));
    ensure!(is_current, "the tests pass, but {PAGE} was out of date; commit it as it is now");
    Ok(())
}

fn opcode(form: &str) -> &str {
    form.split('.').next().unwrap_or(form)
}

fn missing<'a>(notes: &Notes, census: &[&'a str]) -> Vec<&'a str> {
    let run: BTreeSet<_> = notes.executed.iter().map(|form| opcode(form)).collect();
    let forms =
        census.iter().copied().filter(|it| !it.contains(' ') && !notes.executed.contains(*it));
    OPCODES.split(' ').filter(|it| !run.contains(it)).chain(forms).collect()
}

fn page(notes: &Notes, census: &[&str]) -> String {
    let run: BTreeSet<_> = notes.executed.iter().map(|form| opcode(form)).collect();
    let (ours, later): (Vec<_>, Vec<_>) =
        run.iter().partition(|opcode| OPCODES.split(' ').any(|it| it == **opcode));
    let row = |name: &&&str| {
        let forms: Vec<_> = notes.executed.iter().filter(|form| opcode(form) == **name).collect();
        let modifiers: BTreeSet<_> = forms.iter().flat_map(|it| it.split('.').skip(1)).collect();
        let modifiers: String = modifiers.iter().map(|it| format!(" `{it}`")).collect();
        format!("| `{name}` | {} |{modifiers} |\n", forms.len())
    };
    let table = |opcodes: &[&&str]| {
        let rows: String = opcodes.iter().map(row).collect();
        format!("| Opcode | Forms | Modifiers |\n|---|---|---|\n{rows}")
    };
    let refused: String = (notes.refused.iter())
        .map(|(why, forms)| format!("| {} | {why} |\n", Vec::from_iter(forms.clone()).join(", ")))
        .collect();
    let in_census = census.iter().filter(|it| notes.executed.contains(**it)).count();
    format!(
        "# PTX support\n\n\
         `cargo xtask test` writes this page when all tests have passed. A form is an opcode with its modifiers. It counts here\n\
         if it stands in a kernel that a test has run on the simulator. [compiler-tests.md](compiler-tests.md) describes the tests.\n\n\
         - **{} of {} opcodes** up to sm_86 have run, in {} forms with those of later targets.\n\
         - So have {in_census} of the {} forms in [a census of real programs](../{CENSUS}). The others need sm_90 or later.\n\n\
         ## Refused\n\n\
         These fail the kernels that use them, each by name. The rest of the module loads.\n\n\
         | Form | Reason |\n|---|---|\n{refused}\n\
         ## Up to sm_86\n\n{}\n## Opcodes of later targets\n\n{}",
        ours.len(),
        OPCODES.split(' ').count(),
        notes.executed.len(),
        census.len(),
        table(&ours),
        table(&later),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_not_run_is_missing_unless_it_needs_a_later_target() {
        let executed = OPCODES.split(' ').filter(|&it| it != "vmad").map(|it| format!("{it}.u32"));
        let notes = Notes { executed: executed.collect(), ..Notes::default() };
        let census = ["add.u32", "add.f32", "mapa.u64 sm_90"];
        assert_eq!(missing(&notes, &census), ["vmad", "add.f32"]);
        assert!(page(&notes, &census).contains("**123 of 124 opcodes**"));
    }
}
