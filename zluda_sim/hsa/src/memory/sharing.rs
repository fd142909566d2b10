//! Memory that other processes can open. When it is first shared, it moves into a file in memory.
//!
//! The file holds the pages, and then the handle of their pool.

use super::{Backing, Memory, Pages};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::topology::Gpu;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};

/// What names an allocation to another process: the owner's id, its descriptor, and the file's inode.
pub type Ticket = [u32; 3];

impl Backing {
    /// Nothing may write to the pages meanwhile.
    pub(super) fn share(&self) -> Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = self.pages.move_into_file(&self.pool.handle().to_ne_bytes())?;
        Ok(self.file.get_or_init(|| file))
    }

    /// Another process's memory, which counts against no pool here.
    pub(super) fn open(file: File) -> Result<Self> {
        let mut pool = [0; 8];
        let bytes = file
            .metadata()
            .ok()
            .and_then(|it| it.len().checked_sub(8))
            .ok_or(Error::InvalidArgument)?;
        file.read_exact_at(&mut pool, bytes).or(Err(Error::InvalidArgument))?;
        let pool = Runtime::get()?.pool(u64::from_ne_bytes(pool))?;
        Ok(Backing {
            pages: Pages::of_file(&file, bytes as usize)?,
            pool,
            _charge: None,
            file: file.into(),
        })
    }
}

/// Runs `work` while no kernel can touch memory. Copy engines wait for the lock that the caller holds.
pub(super) fn while_still<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let _held: Vec<_> = Runtime::get()?.gpus.iter().map(|gpu| gpu.device.memory().hold()).collect();
    work()
}

fn inode(file: &File) -> Result<u32> {
    file.metadata().map(|it| it.ino() as u32).or(Err(Error::InvalidArgument))
}

impl Memory {
    /// For the allocation that starts at `address`.
    pub fn ticket(&self, address: u64) -> Result<Ticket> {
        let contents = self.0.write();
        let allocation = contents.allocations.get(&address).ok_or(Error::InvalidArgument)?;
        let file = while_still(|| allocation.backing.share())?;
        Ok([std::process::id(), file.as_raw_fd() as u32, inode(file)?])
    }

    pub fn attach(
        &self,
        [process, descriptor, number]: Ticket,
        bytes: usize,
        gpus: &[&'static Gpu],
    ) -> Result<u64> {
        let file =
            File::options().read(true).write(true).open(format!("/proc/{process}/fd/{descriptor}"));
        // The owner may have freed the memory, and used the descriptor again.
        let file = file
            .ok()
            .filter(|it| inode(it).is_ok_and(|it| it == number))
            .ok_or(Error::InvalidArgument)?;
        let backing = Backing::open(file)?;
        if bytes > backing.pages.len() {
            return Err(Error::InvalidArgument);
        }
        let hide = backing.pool.is_hidden();
        let address = self.insert(backing, bytes, hide);
        self.allow_access(address, gpus).map(|()| address)
    }
}
