//! One call, from the program to the real function and back.

use std::panic::{AssertUnwindSafe, catch_unwind};

use zluda_capture::{Call, Recorder};
use zluda_trace::api::{Signature, Type};
use zluda_trace::channel::{Builder, Kind};

use crate::memory::Memory;
use crate::session::Session;
use crate::site::Site;
use crate::thread::{self, Scoped, Thread};
use crate::trampoline::{self, Frame};
use crate::{callers, code, look_up, real, tables};

/// What a function needs beyond being recorded.
#[derive(Clone, Copy)]
pub enum Duty {
    LookUp,
    ExportTable,
    Handshake,
    Code(code::Step),
}

impl Duty {
    pub fn of(function: &str) -> Option<Self> {
        match function {
            "cuGetProcAddress" | "cuGetProcAddress_v2" => Some(Self::LookUp),
            "cuGetExportTable" => Some(Self::ExportTable),
            "HANDSHAKE[1]" => Some(Self::Handshake),
            _ => code::Step::of(function).map(Self::Code),
        }
    }
}

/// Our own code. A panic in it has been printed, and costs the program nothing.
#[inline(always)]
fn guarded<R>(body: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(body)).ok()
}

pub fn run(site: &'static Site, frame: &mut Frame) {
    thread::with(|thread| {
        let is_ours = thread.is_inside.get();
        let _inside = Scoped::set(&thread.is_inside, true);
        let session = if is_ours { None } else { guarded(Session::current).flatten() };
        let Some(session) = session else { return forward(site, frame, thread) };
        match &session.recorder {
            None => record(session, site, frame, thread),
            Some(recorder) => capture(recorder, session, site, frame, thread),
        }
    });
}

#[inline]
fn record(session: &Session, site: &'static Site, frame: &mut Frame, thread: &Thread) {
    guarded(|| enter(session, site, frame, thread));
    let step = match site.plan().duty {
        Some(Duty::Code(step)) => Some(step),
        _ => None,
    };
    let image = step.and_then(|step| guarded(|| step.before(session, frame, Memory(thread)))?);
    {
        let _deeper = Scoped::set(&thread.depth, thread.depth.get().saturating_add(1));
        let _outside = Scoped::set(&thread.is_inside, false);
        forward(site, frame, thread);
    }
    if let Some(step) = step.filter(|_| frame.succeeded()) {
        guarded(|| step.after(session, frame, Memory(thread), image));
    }
    guarded(|| leave(session, site, frame, thread));
}

/// Lets the recorder look at the device before and after the call.
#[cold]
fn capture(
    recorder: &Recorder,
    session: &Session,
    site: &'static Site,
    frame: &mut Frame,
    thread: &Thread,
) {
    let signature = &site.plan().signature;
    let arguments: Vec<_> = (signature.parameters.iter())
        .map(|it| {
            frame.word(signature.words[it.words.start])
                & u64::MAX >> (64 - 8 * it.ty.size().clamp(1, 8))
        })
        .collect();
    let kernel = signature.code.and_then(|index| session.code.kernel(arguments[index] as usize));
    let call = Call {
        library: site.provider.library.soname,
        function: site.name,
        depth: thread.depth.get().into(),
        arguments: &arguments,
        kernel: kernel.as_deref(),
    };
    let mut is_made = false;
    let mut make_once = || {
        if !std::mem::replace(&mut is_made, true) {
            record(session, site, frame, thread);
        }
        u64::from(frame.integer_result[0] as u32)
    };
    guarded(|| recorder.around(&call, &mut make_once));
    make_once();
}

/// Makes the call. What it hands out leads back to us whether or not it is recorded, as the
/// handshake fails for a program that has some tables of ours and some of the driver's.
#[inline]
fn forward(site: &'static Site, frame: &mut Frame, thread: &Thread) {
    let plan = site.plan();
    if site.function == 0 {
        let is_status = matches!(plan.signature.result, Type::Enum(..));
        frame.integer_result[0] = if is_status { site.provider.library.not_supported } else { 0 };
        return;
    }
    // SAFETY: this is the function that the program called, with the stack that its signature takes.
    unsafe { trampoline::forward(frame, site.function, plan.signature.stack_words) };
    if let Some(duty) = plan.duty.filter(|_| frame.succeeded()) {
        let memory = Memory(thread);
        guarded(|| match duty {
            Duty::LookUp => look_up::wrap_result(site.provider, frame, memory),
            Duty::ExportTable => tables::wrap_result(site.provider, frame, memory),
            Duty::Handshake => tables::answer_again(frame),
            Duty::Code(_) => None,
        });
    }
}

#[inline]
fn enter(session: &Session, site: &'static Site, frame: &Frame, thread: &Thread) {
    let (plan, caller) = (site.plan(), frame.return_address());
    if !site.announced.is_set(session.pid) {
        announce(session, site, thread);
    }
    callers::announce(session, thread, caller);
    let stack = (thread.depth.get() == 0 && !site.has_stack.is_set(session.pid)).then(|| {
        site.has_stack.set(session.pid);
        callers::stack(session, thread, caller)
    });

    session.send(thread.head(Kind::Enter), |record| {
        record.word(number(site)).word(caller as u64).bytes(stack.as_deref());
        for &place in &plan.signature.words {
            record.word(frame.word(place));
        }
        pointees(record, &plan.signature, frame, Memory(thread), false);
        record
    });
}

#[inline]
fn leave(session: &Session, site: &Site, frame: &Frame, thread: &Thread) {
    let (signature, memory) = (&site.plan().signature, Memory(thread));
    let [low, high] = frame.result(signature.returned);
    let text =
        if matches!(signature.result, Type::Text) { memory.text(low as usize) } else { None };
    session.send(thread.head(Kind::Leave), |record| {
        record.word(low).word(high).bytes(text);
        if !signature.failed(low) {
            pointees(record, signature, frame, memory, true);
        }
        record
    });
}

#[inline]
fn pointees(
    record: &mut Builder,
    signature: &Signature,
    frame: &Frame,
    memory: Memory,
    outputs: bool,
) {
    let argument = |index: usize| {
        frame.word(signature.words[signature.parameters[index].words.start]) as usize
    };
    for (index, parameter) in signature.parameters.iter().enumerate() {
        if let Some(pointee) = parameter.pointee.as_ref().filter(|it| it.is_output == outputs) {
            record.bytes(memory.pointee(pointee, argument(index), argument));
        }
    }
}

fn number(site: &Site) -> u64 {
    std::ptr::from_ref(site).addr() as u64
}

/// Two threads may both do this, which is harmless. Neither goes on before it is done.
#[cold]
fn announce(session: &Session, site: &Site, thread: &Thread) {
    let (provider, soname) = (site.provider, site.provider.library.soname.as_bytes());
    if !provider.announced.is_set(session.pid) {
        provider.announced.set(session.pid);
        let (target, path) = (real::target().name().as_bytes(), provider.path.as_bytes());
        session.send(thread.head(Kind::Library), |it| it.bytes(soname).bytes(target).bytes(path));
    }
    session.send(thread.head(Kind::Function), |it| {
        it.word(number(site)).bytes(soname).bytes(site.name.as_bytes())
    });
    site.announced.set(session.pid);
}
