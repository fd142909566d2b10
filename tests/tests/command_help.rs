//! The command's help, version and completions.

use std::process::Command;

use zluda_tests::{Run, zluda};

const COMMANDS: [&str; 13] = [
    "run",
    "check",
    "trace",
    "report",
    "replay",
    "compile",
    "precompile",
    "cache",
    "doctor",
    "install",
    "uninstall",
    "setup",
    "completions",
];

#[test]
fn each_command_has_help_with_an_example() {
    for command in COMMANDS {
        let help = zluda().args([command, "--help"]).run().clean();
        assert!(
            help.split_once("Example")
                .is_some_and(|(_, rest)| rest.contains(&format!("zluda {command}"))),
            "{help}"
        );
    }
    assert_eq!(
        zluda().arg("--version").run().clean(),
        format!("zluda {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn no_color_beats_a_terminal() {
    let on_terminal = |no_color: &str| {
        let line = format!("'{}' --help", zluda().get_program().display());
        let mut script = Command::new("script");
        script
            .args(["--quiet", "--command", &line, "/dev/null"])
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color);
        script.env_remove("CLICOLOR").run().success().stdout.contains('\x1b')
    };
    assert_eq!([on_terminal(""), on_terminal("1")], [true, false]);
}

#[test]
fn bash_completes_commands_and_options_but_not_the_hidden_ones() {
    let script = zluda().args(["completions", "bash"]).run().clean();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let complete = |words: &[&str]| {
        let (last, count) = (words[words.len() - 1], words.len());
        let call = format!(
            "COMP_WORDS=(zluda {}); COMP_CWORD={count}; _zluda zluda {last} zluda",
            words.join(" ")
        );
        Command::new("bash")
            .args(["-c", &format!("source $0; {call}; echo ${{COMPREPLY[@]}}")])
            .arg(file.path())
            .run()
            .clean()
    };
    assert_eq!([complete(&["doc"]), complete(&["doctor", "--fu"])], ["doctor\n", "--full\n"]);
}
