//! Any other routine of rocBLAS, with the memory that it needs to work in.

use rocblas_sys::{Rocblas, rocblas_handle, rocblas_pointer_mode as Mode, rocblas_status};
use zluda_common::backend::Error;
use zluda_common::driver::{Buffer, Work};

use crate::session::{Session, check};

/// One call to rocBLAS. It is made twice: first rocBLAS only notes how much memory it needs.
pub type Routine<'a> = &'a dyn Fn(&Rocblas, rocblas_handle) -> rocblas_status;

/// Memory that one stream's work uses. It is kept with the handle, as a graph may hold its address.
pub(crate) struct Workspace {
    stream: usize,
    buffer: Buffer,
}

impl Session {
    /// Queues `routine`, in the `offered` address and size if that is enough. It waits only to give
    /// a result in host memory.
    pub fn call(
        &mut self,
        work: &Work,
        scalars_on_device: bool,
        offered: (usize, usize),
        routine: Routine,
    ) -> Result<(), Error> {
        let (rocblas, handle) = (self.rocblas, self.handle);
        let set_mode = |on_device| {
            let mode = if on_device {
                Mode::rocblas_pointer_mode_device
            } else {
                Mode::rocblas_pointer_mode_host
            };
            // SAFETY: the handle is live.
            check(unsafe { rocblas.rocblas_set_pointer_mode(handle, mode) })
        };
        set_mode(scalars_on_device)?;
        let outcome =
            self.provide_for(work, offered, routine).and_then(|()| check(routine(rocblas, handle)));
        // Products take their scalars from the host, and use no workspace.
        outcome.and(set_mode(false)).and(self.work_in(&self.no_workspace))
    }

    fn provide_for(
        &mut self,
        work: &Work,
        (address, room): (usize, usize),
        routine: Routine,
    ) -> Result<(), Error> {
        let (rocblas, handle, mut size) = (self.rocblas, self.handle, 0);
        self.follow(work)?;
        // SAFETY: the handle is live, and `size` is valid for the write.
        unsafe {
            check(rocblas.rocblas_start_device_memory_size_query(handle))?;
            // Whatever is wrong, it says again when it is called in earnest.
            routine(rocblas, handle);
            check(rocblas.rocblas_stop_device_memory_size_query(handle, &mut size))?;
        }
        if size == 0 {
            return Ok(());
        }
        if size <= room {
            // SAFETY: the handle is live, and the program has given this memory for the purpose.
            return check(unsafe {
                rocblas.rocblas_set_workspace(
                    handle,
                    std::ptr::without_provenance_mut(address),
                    room,
                )
            });
        }
        let stream = work.hip_stream().addr();
        let fits = |it: &Workspace| it.stream == stream && it.buffer.size() >= size;
        let index = self.workspaces.iter().position(fits).unwrap_or(self.workspaces.len());
        if index == self.workspaces.len() {
            let buffer = self.context.allocate(size.max(64 << 10).next_power_of_two())?;
            self.workspaces.push(Workspace { stream, buffer });
        }
        self.work_in(&self.workspaces[index].buffer)
    }
}
