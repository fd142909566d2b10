//! Capture: while a stream is in one, its work becomes nodes of a graph and is not run.
//!
//! Each kind of work that has a node asks [`divert`] first. All other work meets [`refuse`] as it
//! opens the stream. A call that CUDA forbids during a capture also invalidates it.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::ThreadId;

use cuda_abi::driver::{CUgraphEdgeData, CUresult as Status, CUstreamCaptureMode as Mode};
use parking_lot::Mutex;

use super::operation::Operation;
use super::{Edge, Graph, NodeId};
use crate::context::{Life, unique_id};
use crate::error::{Error, Result};
use crate::stream::{Kind, Stream};

const UNSUPPORTED: Error = Error(Status::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
const INVALIDATED: Error = Error(Status::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
const IMPLICIT: Error = Error(Status::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);

static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
/// Whether there are any. It keeps all other work away from the lock.
static ANY: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Which captures forbid this thread's unsafe calls.
    pub static THREAD_MODE: Cell<Mode> = const { Cell::new(Mode::CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    /// Whether the graph goes if the capture fails.
    owns_graph: bool,
    mode: Mode,
    thread: ThreadId,
    is_valid: bool,
    /// The first is the stream that began it.
    members: Vec<Member>,
}

struct Member {
    queue: u64,
    life: u64,
    is_blocking: bool,
    /// What its next node will depend on.
    last: Vec<Edge>,
    /// The same, as the program was last shown it.
    shown: (Vec<NodeId>, Vec<CUgraphEdgeData>),
}

impl Member {
    fn new(stream: &Stream, last: Vec<Edge>) -> Self {
        let is_blocking = stream.queue.kind == Kind::Blocking;
        Member {
            queue: stream.queue.id,
            life: stream.life.id,
            is_blocking,
            last,
            shown: Default::default(),
        }
    }

    fn depend_on(&mut self, edges: &[Edge]) {
        for edge in edges {
            if self.last.iter().all(|it| it.node != edge.node) {
                self.last.push(*edge);
            }
        }
    }
}

impl Capture {
    fn place_of(&self, stream: &Stream) -> Option<usize> {
        self.members.iter().position(|it| it.queue == stream.queue.id)
    }

    /// Whether work on `stream` would have to wait for this capture's.
    fn blocks(&self, stream: &Stream) -> bool {
        stream.queue.kind == Kind::Legacy
            && self.members.iter().any(|it| it.is_blocking && it.life == stream.life.id)
    }

    /// Gives the graph, or the `outcome` that has spoilt it.
    fn finish(self, outcome: Result) -> Result<Arc<Graph>> {
        self.graph.body.lock().captures -= 1;
        if outcome.is_err() && self.owns_graph {
            self.graph.release();
        }
        outcome.map(|()| self.graph)
    }

    fn is_joined(&self) -> bool {
        let joined = self.graph.body.lock().history(&self.members[0].last);
        self.members.iter().flat_map(|it| &it.last).all(|it| joined.contains(&it.node))
    }
}

/// Fails with `error` if any capture is `affected`, and invalidates those.
fn spoil(captures: &mut [Capture], error: Error, affected: impl Fn(&Capture) -> bool) -> Result {
    let spoilt =
        captures.iter_mut().filter(|it| affected(it)).map(|it| it.is_valid = false).count();
    if spoilt == 0 { Ok(()) } else { Err(error) }
}

#[inline(always)]
fn forbid(error: Error, affected: impl Fn(&Capture) -> bool) -> Result {
    if ANY.load(Ordering::Acquire) { spoil(&mut CAPTURES.lock(), error, affected) } else { Ok(()) }
}

fn remove(captures: &mut Vec<Capture>, ended: impl Fn(&Capture) -> bool) -> Vec<Capture> {
    let removed = captures.extract_if(.., |it| ended(it)).collect();
    ANY.store(!captures.is_empty(), Ordering::Release);
    removed
}

/// Calls `visit` with the stream's capture and its place in it, if it is in one.
#[inline(always)]
fn with_member<T>(
    stream: &Stream,
    visit: impl FnOnce(&mut Capture, usize) -> Result<T>,
) -> Result<Option<T>> {
    if ANY.load(Ordering::Acquire) { search(stream, visit) } else { Ok(None) }
}

#[cold]
fn search<T>(
    stream: &Stream,
    visit: impl FnOnce(&mut Capture, usize) -> Result<T>,
) -> Result<Option<T>> {
    let mut captures = CAPTURES.lock();
    let found = captures.iter_mut().find_map(|it| it.place_of(stream).map(|place| (it, place)));
    found.map(|(capture, place)| visit(capture, place)).transpose()
}

/// As [`with_member`], for a capture that must be valid.
#[inline(always)]
fn with_valid<T>(
    stream: &Stream,
    visit: impl FnOnce(&Arc<Graph>, &mut Member) -> Result<T>,
) -> Result<Option<T>> {
    with_member(stream, |capture, place| match capture.is_valid {
        true => visit(&capture.graph, &mut capture.members[place]),
        false => Err(INVALIDATED),
    })
}

/// Begins a capture, into a new graph or behind some nodes of the program's.
pub fn begin(stream: &Stream, mode: Mode, into: Option<(Arc<Graph>, Vec<Edge>)>) -> Result {
    if stream.queue.kind == Kind::Legacy {
        return Err(UNSUPPORTED);
    }
    let mut captures = CAPTURES.lock();
    if captures.iter().any(|it| it.place_of(stream).is_some()) {
        return Err(Error::ILLEGAL_STATE);
    }
    let owns_graph = into.is_none();
    let (graph, last) = into.unwrap_or_else(|| (Graph::create(), Vec::new()));
    graph.body.lock().check_dependencies(&last)?;
    graph.body.lock().captures += 1;
    let (thread, members) = (std::thread::current().id(), vec![Member::new(stream, last)]);
    captures.push(Capture {
        id: unique_id(),
        graph,
        owns_graph,
        mode,
        thread,
        is_valid: true,
        members,
    });
    ANY.store(true, Ordering::Release);
    Ok(())
}

pub fn end(stream: &Stream) -> Result<Arc<Graph>> {
    let mut captures = CAPTURES.lock();
    let unmatched = Error(Status::CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    spoil(&mut captures, unmatched, |it| it.place_of(stream).is_some_and(|place| place > 0))?;
    let capture = remove(&mut captures, |it| it.place_of(stream).is_some())
        .pop()
        .ok_or(Error::ILLEGAL_STATE)?;
    drop(captures);
    let outcome = if capture.mode != Mode::CU_STREAM_CAPTURE_MODE_RELAXED
        && capture.thread != std::thread::current().id()
    {
        Err(Error(Status::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD))
    } else if !capture.is_valid {
        Err(INVALIDATED)
    } else if !capture.is_joined() {
        Err(Error(Status::CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
    } else {
        Ok(())
    };
    capture.finish(outcome)
}

/// Drops the captures that began on a queue that is gone, or on any of such a context.
pub fn abandon(id: u64) {
    let abandoned =
        remove(&mut CAPTURES.lock(), |it| [it.members[0].queue, it.members[0].life].contains(&id));
    abandoned.into_iter().for_each(|capture| drop(capture.finish(Err(INVALIDATED))));
}

/// Whether the stream is in a capture, which must then be valid.
#[inline(always)]
pub fn is_on(stream: &Stream) -> Result<bool> {
    with_valid(stream, |_, _| Ok(())).map(|found| found.is_some())
}

/// If the stream is in a capture, makes its next node with `add`.
#[inline(always)]
pub fn extend(
    stream: &Stream,
    add: impl FnOnce(&Arc<Graph>, &[Edge]) -> Result<NodeId>,
) -> Result<bool> {
    let added = with_valid(stream, |graph, member| {
        member.last = vec![Edge::plain(add(graph, &member.last)?)];
        Ok(())
    });
    added.map(|added| added.is_some())
}

/// If the stream is in a capture, adds the operation that `make` gives. That may take long, as it
/// may compile a kernel, so no lock is held meanwhile.
#[inline(always)]
pub fn divert(stream: &Stream, make: impl FnOnce() -> Result<Operation>) -> Result<bool> {
    if !is_on(stream)? {
        return Ok(false);
    }
    let operation = make().inspect_err(|_| invalidate(stream))?;
    extend(stream, |graph, last| graph.add(last, || Ok(operation)))
}

pub fn invalidate(stream: &Stream) {
    let _ = forbid(INVALIDATED, |it| it.place_of(stream).is_some());
}

/// For work on a stream, or a wait for it, that cannot be a node.
#[inline(always)]
pub fn refuse(stream: &Stream) -> Result {
    forbid(UNSUPPORTED, |it| it.place_of(stream).is_some())?;
    forbid(IMPLICIT, |it| it.blocks(stream))
}

/// The same for a call that concerns every stream of a context.
pub fn refuse_in(life: &Life) -> Result {
    forbid(UNSUPPORTED, |it| it.members.iter().any(|member| member.life == life.id))
}

/// For a call whose effect a graph might need and could not repeat, such as an allocation or a wait.
pub fn refuse_unsafe_call() -> Result {
    forbid(UNSUPPORTED, |it| match (it.mode, THREAD_MODE.get()) {
        (Mode::CU_STREAM_CAPTURE_MODE_RELAXED, _) | (_, Mode::CU_STREAM_CAPTURE_MODE_RELAXED) => {
            false
        }
        (Mode::CU_STREAM_CAPTURE_MODE_GLOBAL, Mode::CU_STREAM_CAPTURE_MODE_GLOBAL) => true,
        _ => it.thread == std::thread::current().id(),
    })
}

/// What the program may know of a stream's capture. The lists last until it asks again.
pub struct Info {
    pub id: u64,
    pub is_valid: bool,
    pub graph: Arc<Graph>,
    pub is_plain: bool,
    pub nodes: *const [NodeId],
    pub data: *const CUgraphEdgeData,
}

pub fn info(stream: &Stream) -> Result<Option<Info>> {
    if ANY.load(Ordering::Acquire) && CAPTURES.lock().iter().any(|it| it.blocks(stream)) {
        return Err(IMPLICIT);
    }
    with_member(stream, |Capture { id, is_valid, graph, members, .. }, place| {
        let Member { last, shown, .. } = &mut members[place];
        // Asking again must not move a list that has not changed.
        shown.0.clear();
        shown.1.clear();
        shown.extend(last.iter().map(|it| (it.node, it.data)));
        let (nodes, data, is_plain) =
            (&raw const shown.0[..], shown.1.as_ptr(), last.iter().all(Edge::is_plain));
        Ok(Info { id: *id, is_valid: *is_valid, graph: graph.clone(), is_plain, nodes, data })
    })
}

/// Adds to what the stream's next node depends on, or `replaces` that.
pub fn depend_on(stream: &Stream, edges: &[Edge], replaces: bool) -> Result {
    let changed = with_valid(stream, |graph, member| {
        edges.chunks(1).try_for_each(|edge| graph.body.lock().check_dependencies(edge))?;
        member.last.retain(|_| !replaces);
        member.depend_on(edges);
        Ok(())
    });
    changed?.ok_or(Error::ILLEGAL_STATE)
}

/// What an event stands for that was recorded in a capture.
#[derive(Clone)]
pub struct Mark {
    capture: u64,
    last: Vec<Edge>,
}

impl Mark {
    /// The stream's present place, if it is in a capture.
    #[inline(always)]
    pub fn of(stream: &Stream) -> Result<Option<Self>> {
        with_member(stream, |it, place| match it.is_valid {
            true => Ok(Mark { capture: it.id, last: it.members[place].last.clone() }),
            false => Err(INVALIDATED),
        })
    }

    /// What the host gets that asks about the event.
    pub fn refusal(&self) -> Error {
        let captured = Error(Status::CUDA_ERROR_CAPTURED_EVENT);
        forbid(captured, |it| it.id == self.capture).err().unwrap_or(Error::INVALID_VALUE)
    }

    /// Makes the stream wait for it, which draws the stream into the capture.
    pub fn make_wait(&self, stream: &Stream) -> Result {
        let mut captures = CAPTURES.lock();
        let ours = captures.iter().position(|it| it.id == self.capture);
        let theirs = captures.iter().position(|it| it.place_of(stream).is_some());
        let error = match (ours, theirs) {
            (None, _) => Error::INVALID_VALUE,
            (Some(ours), Some(theirs)) if ours != theirs => {
                Error(Status::CUDA_ERROR_STREAM_CAPTURE_MERGE)
            }
            _ if stream.queue.kind == Kind::Legacy => IMPLICIT,
            (Some(ours), _) if !captures[ours].is_valid => INVALIDATED,
            (Some(ours), _) => {
                let capture = &mut captures[ours];
                match capture.place_of(stream) {
                    Some(place) => capture.members[place].depend_on(&self.last),
                    None => capture.members.push(Member::new(stream, self.last.clone())),
                }
                return Ok(());
            }
        };
        ours.into_iter().chain(theirs).for_each(|it| captures[it].is_valid = false);
        Err(error)
    }
}
