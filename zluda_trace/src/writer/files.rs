//! The two files of one process.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::lines::Lines;
use crate::process::{self, Program};

pub struct Files {
    text: File,
    /// Locked for as long as the writer lives, so that a reader can wait for it.
    json: File,
}

impl Files {
    /// Creates `NAME-PID.log` and `.jsonl`. A process that runs a second program gets a further pair.
    pub fn create(folder: &Path, program: &Program) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let Program { pid, command, .. } = program;
        let program =
            command.first().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or("program");
        let program = program.strip_suffix(".exe").unwrap_or(program);
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name: String = program.chars().map(plain).take(64).collect();
        let mut stem = format!("{name}-{pid}");
        for number in 2.. {
            match File::create_new(folder.join(format!("{stem}.jsonl"))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                json => {
                    let json = json?;
                    // Where locks are not supported, readers do not wait.
                    process::hold(&json);
                    let log = folder.join(format!("{stem}.log"));
                    let _ = fs::remove_file(&log);
                    return Ok(Self { text: File::create_new(log)?, json });
                }
            }
            stem = format!("{name}-{pid}.{number}");
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    /// Writes the lines, and empties them.
    pub fn append(&mut self, lines: &mut Lines) -> io::Result<()> {
        for (file, buffer) in [(&mut self.json, &mut lines.json), (&mut self.text, &mut lines.text)]
        {
            file.write_all(buffer)?;
            buffer.clear();
        }
        Ok(())
    }
}
