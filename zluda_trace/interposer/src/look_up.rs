//! `cuGetProcAddress`: the real driver chooses the function, and we hand out the way to it through us.

use crate::memory::Memory;
use crate::site::{self, Provider};
use crate::stand_in::StandIn;
use crate::trampoline::Frame;

pub fn wrap_result(provider: &'static Provider, frame: &Frame, memory: Memory) -> Option<()> {
    let name = String::from_utf8_lossy(memory.text(frame.argument(0))?);
    let function = memory.word(frame.argument(1)).filter(|&function| function != 0)?;
    // Which export it is tells its signature. A driver may give several names to one function.
    let driver = StandIn::named(provider.library.soname)?;
    let exports = driver.sites.iter().enumerate().filter(|(_, site)| site.function == function);
    let entry = match exports.min_by_key(|(_, site)| !site.name.starts_with(&*name)) {
        Some((number, _)) => driver.entry(number),
        // A form newer than our tables may take other arguments than the one of that name.
        None => site::wrap(provider, &format!("{name}@{}", frame.argument(2) as i32), function),
    };
    // SAFETY: the driver has just written there.
    unsafe { (frame.argument(1) as *mut usize).write_unaligned(entry) };
    Some(())
}
