//! `cargo xtask`: every command first installs what it needs. This crate builds with Rust alone.

mod apps;
mod bench;
mod corpus;
mod cudnn_parts;
mod demo;
mod dist;
mod dist_windows;
mod function_pages;
mod fuzz;
mod licences;
mod lint;
mod machine;
mod packages;
mod process;
mod rehearse;
mod reruns;
mod setup;
mod stand_in;
mod stand_in_windows;
mod support_page;
mod test;
mod windows_llvm;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use setup::Purpose;

/// Builds, tries and tests ZLUDA. Tools are installed once, without root, into $ZLUDA_TOOLS_DIR
/// (by default ~/.cache/zluda-tools).
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Arguments {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Run two real CUDA programs, on the Radeon if there is one and else on the simulator
    Demo,
    /// Build the movable folder target/zluda, and its archive and Debian package in target/packages
    Dist {
        /// Build target/zluda-windows and its zip instead
        #[arg(long)]
        windows: bool,
        /// LLVM 22 for Windows, with LLVM-C.dll; without it the folder is not for release
        #[arg(long, value_name = "DIR", requires = "windows")]
        llvm: Option<PathBuf>,
        /// Make only the folder
        #[arg(long)]
        no_packages: bool,
    },
    /// Run clippy for Linux and for Windows
    Clippy,
    /// Run ruff and mypy
    Lint,
    /// Run the tests; KATAGO=path adds a CUDA build of KataGo
    Test {
        /// Add the slow tests
        #[arg(long)]
        all: bool,
    },
    /// Run packaged programs on the simulator, and write docs/compatibility.md
    Apps {
        /// Run only the rungs whose names contain this, and leave the page alone
        name: Option<String>,
    },
    /// Measure the simulator, the parser, the compiler and convolutions; KATAGO=path adds KataGo's kernels
    Bench {
        /// Only this part, such as `convolutions`
        part: Option<String>,
    },
    /// Fuzz a parser, and count its panics, hangs and runaway memory; needs a C++ compiler
    Fuzz {
        #[arg(value_enum)]
        target: fuzz::Target,
        /// How much CPU time to spend
        #[arg(long, value_name = "N", default_value_t = 10)]
        minutes: u32,
    },
    /// Take every kernel of packaged programs to LLVM IR, and a sample of them to code objects
    Corpus {
        /// How many kernels the sample has
        #[arg(long, value_name = "N", default_value_t = 2000)]
        sample: usize,
        /// Further programs: a library, or a folder of libraries or PTX files, such as a trace
        more: Vec<PathBuf>,
    },
    /// Follow the README's ways to install, each in a fresh Debian 12; needs root
    Rehearse {
        /// Only this one
        #[arg(value_enum)]
        way: Option<rehearse::Way>,
    },
    /// Only install the tools for a purpose
    Setup {
        #[arg(value_enum, default_value_t = Purpose::Build)]
        purpose: Purpose,
    },
    /// Write the bindings in ext/ again from the vendors' headers
    Bindings,
}

fn main() -> ExitCode {
    match run(Arguments::parse().task) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Demo => demo::run(),
        Task::Dist { windows, llvm, no_packages } => {
            let on_linux = if machine::has_radeon() { Purpose::Build } else { Purpose::Sim };
            setup::install_for(if windows { Purpose::Windows } else { on_linux })?;
            let folder =
                if windows { dist_windows::build(llvm.as_deref())? } else { dist::build()? };
            let packages = match windows {
                _ if no_packages => Vec::new(),
                true => vec![packages::for_windows(&folder)?],
                false => packages::for_linux(&folder)?,
            };
            packages.iter().chain([&folder]).for_each(|it| println!("{}", it.display()));
            Ok(())
        }
        Task::Clippy => test::clippy(),
        Task::Lint => lint::run(),
        Task::Test { all } => test::run(all),
        Task::Apps { name } => apps::run(name.as_deref()),
        Task::Bench { part } => bench::run(part.as_deref()),
        Task::Fuzz { target, minutes } => fuzz::run(target, minutes),
        Task::Corpus { sample, more } => corpus::run(sample, more),
        Task::Rehearse { way } => rehearse::run(way),
        Task::Setup { purpose } => setup::install_for(purpose),
        Task::Bindings => {
            setup::install_for(Purpose::Test)?;
            process::run(&mut test::generate_bindings()?)
        }
    }
}
