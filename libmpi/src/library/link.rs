//! The rank's end of the channel to the simulator.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};

use super::audit::{self, signals};
use super::error::{Error, Result, class};
use super::os::{self, clock, last_words, sleep, writing};
use super::{Serialized, entry, operation, polling, window};
use crate::pages::{CANARY, Channel, Header, Pages, Position, Reason, Side, Window};
use crate::protocol::{Envelope, Failure, Function, Note, Order, PAGES_VARIABLE, Welcome, Wire, read_bytes};
use crate::sys;

/// A rank that never waits lets the simulator catch up after so many orders.
const MOST_QUEUED: u32 = 1024;

const LARGE: u64 = 16 << 10;

pub type Link = Channel<Turn>;

struct State {
    link: RefCell<Option<Link>>,
    welcome: OnceCell<Welcome>,
    /// The time that the simulator knows the rank to have reached.
    charged: Cell<u64>,
    queued: Cell<u32>,
    is_populated: Cell<bool>,
    lags: Cell<u64>,
}

static STATE: Serialized<State> = Serialized(State {
    link: RefCell::new(None),
    welcome: OnceCell::new(),
    charged: Cell::new(0),
    queued: Cell::new(0),
    is_populated: Cell::new(false),
    lags: Cell::new(0),
});
/// Whether the process is between `MPI_Init` and `MPI_Finalize`. A child that it forks is not.
static IS_OPEN: AtomicBool = AtomicBool::new(false);
static HAS_WATCHES: AtomicBool = AtomicBool::new(false);

pub struct Turn {
    rank: u32,
}

impl Turn {
    fn position(&self, pages: &Pages) -> Position {
        let [start, end] =
            pages.slots()[self.rank as usize].notes.each_ref().map(|at| at.swap(0, Relaxed) as usize);
        Position { unread: start..end, written: pages.header().ordered.load(Relaxed) as usize }
    }
}

impl Side for Turn {
    const READS: Window = Window::Notes;
    const WRITES: Window = Window::Orders;

    fn publish(&mut self, pages: &Pages, written: usize) {
        pages.header().ordered.store(written as u32, Relaxed);
    }

    fn pass(&mut self, pages: &Pages, reason: Reason) -> io::Result<Position> {
        let (running, own) = (&pages.header().running, &pages.slots()[self.rank as usize]);
        let is_intact = pages.header().canary.load(Relaxed) == CANARY;
        if !is_intact {
            pages.header().canary.store(self.rank.into(), Relaxed);
        }
        let next = if is_intact && reason == Reason::NothingToRead { own.next.swap(0, Relaxed) } else { 0 };
        running.store(next, SeqCst);
        let successor = pages.slots().get(next.wrapping_sub(1) as usize).map(|slot| &slot.has_turn);
        sys::futex_wake(successor.inspect(|has_turn| has_turn.store(1, SeqCst)).unwrap_or(running));
        while own.has_turn.swap(0, SeqCst) == 0 {
            sys::futex_wait(&own.has_turn, 0, None);
        }
        Ok(self.position(pages))
    }
}

/// What the simulator has said besides the outcomes of operations.
#[derive(Default)]
pub struct Answer {
    pub found: Option<Envelope>,
    pub failure: Option<Failure>,
    pub dead: Vec<u32>,
    pub is_revoked: bool,
    now: u64,
}

pub fn open_pages(path: &str) -> io::Result<Pages> {
    Pages::map(&File::options().read(true).write(true).open(path)?)
}

/// For a rank that was just forked, and whose first note is waiting.
pub fn adopt(pages: Pages, rank: u32) -> RefMut<'static, Link> {
    let position = Turn { rank }.position(&pages);
    _ = STATE.link.borrow_mut().insert(Channel::new(pages, Turn { rank })).go_to(position);
    link()
}

/// A process that a rank has executed maps the pages anew.
fn link() -> RefMut<'static, Link> {
    let connect = || {
        let pages = std::env::var(PAGES_VARIABLE).ok().and_then(|path| open_pages(&path).ok());
        let link = pages
            .zip(os::identity())
            .map(|(pages, identity)| Channel::new(pages, Turn { rank: identity.rank }));
        let outside =
            "this MPI library works only under `rankfall mpirun`, and with the variables that it sets";
        link.unwrap_or_else(|| entry::die(&Error::new(class::OTHER, outside)))
    };
    RefMut::map(STATE.link.borrow_mut(), |link| link.get_or_insert_with(connect))
}

/// The stream fails only when something has written over it, and the simulator will say so.
pub fn intact<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|_| {
        // SAFETY: whoever has borrowed the link never runs again.
        if let Some(link) = unsafe { &*STATE.link.as_ptr() } {
            link.pages.header().canary.store(link.side.rank.into(), SeqCst);
        }
        sys::_exit(1)
    })
}

pub fn with_header<T>(work: impl FnOnce(&Header) -> T) -> T {
    work(link().pages.header())
}

pub fn is_open() -> bool {
    IS_OPEN.load(Relaxed)
}

/// Whether no order or note is half done.
pub fn is_idle() -> bool {
    STATE.link.try_borrow_mut().is_ok()
}

pub fn has_watches() -> bool {
    HAS_WATCHES.load(Relaxed)
}

pub fn welcome() -> Option<&'static Welcome> {
    STATE.welcome.get()
}

/// What a call needs of the job. It fails outside `MPI_Init` and `MPI_Finalize`.
pub fn job() -> Result<&'static Welcome> {
    let when = if welcome().is_some() { "after MPI_Finalize" } else { "before MPI_Init" };
    welcome().filter(|_| is_open()).ok_or_else(|| Error::new(class::OTHER, format!("it was called {when}")))
}

unsafe extern "C" {
    static stdout: *mut c_void;
    safe fn __register_atfork(
        before: usize,
        in_parent: usize,
        in_child: extern "C" fn(),
        object: usize,
    ) -> i32;
}

pub fn open() -> &'static Welcome {
    const BY_LINES: i32 = 1;
    extern "C" fn fall_silent() {
        IS_OPEN.store(false, Relaxed);
    }
    std::panic::set_hook(Box::new(|panic| eprintln!("rankfall's MPI library has a bug: {panic}")));
    flush_output();
    // SAFETY: it is the C library's own stream. Real libraries too see to it that a line is out before a rank dies.
    unsafe { sys::setvbuf(stdout, std::ptr::null_mut(), BY_LINES, 0) };
    __register_atfork(0, 0, fall_silent, 0);
    clock::note_init();
    STATE.charged.set(os::identity().map_or(0, |identity| identity.started));
    ask(&Order::Init);
    IS_OPEN.store(true, Relaxed);
    welcome().unwrap_or_else(|| intact(Err(io::ErrorKind::InvalidData.into())))
}

pub fn close() {
    audit::conclude();
    operation::drop_abandoned();
    ask(&Order::Finalize);
    last_words::trap();
    IS_OPEN.store(false, Relaxed);
}

pub fn flush_output() {
    // SAFETY: a null stream stands for all of them.
    unsafe { sys::fflush(std::ptr::null_mut()) };
}

/// An order after which the simulator never passes the turn back.
pub fn last(order: &Order) -> ! {
    flush_output();
    loop {
        ask(order);
    }
}

pub fn stop(reason: String) -> ! {
    last(&Order::Stop { reason })
}

pub fn reach(function: Function) {
    if let Some(job) = welcome().filter(|_| has_watches() && is_open())
        && (writing::pass(function, job) || job.watched.contains(&function))
    {
        queue(&Order::Reach, |_| Ok(()));
        sync();
    }
}

/// Lets the simulation catch up with the rank's clock.
pub fn give_way() {
    charge();
    clock::catch_up(sync().now);
    STATE.charged.set(clock::peek());
}

/// The time that the simulator has yet to be told of, which the caller now tells it.
pub fn take_uncharged() -> u64 {
    clock::settle_readings();
    clock::peek().saturating_sub(STATE.charged.replace(clock::peek().max(STATE.charged.get())))
}

/// A slow rank loses time before so many calls, but before no more than a few if that would trip a program's timeouts.
fn fall_behind() {
    const FEW: u64 = 4;
    const MOST: u64 = 256;
    const IN_ALL: u64 = 1_000_000_000;
    if let Some(lag @ 1..) = welcome().map(|job| job.lag)
        && STATE.lags.replace(STATE.lags.get() + 1) < (IN_ALL / lag).clamp(FEW, MOST)
    {
        clock::advance(lag);
    }
}

fn charge() {
    if let nanos @ 1.. = take_uncharged() {
        write(&Order::Elapse { nanos }, |_| Ok(()));
    }
}

/// Writes an order with its data, and nothing else.
pub fn write(order: &Order, data: impl FnOnce(&mut Link) -> io::Result<()>) {
    let link = &mut *link();
    if order.length() >= LARGE && !STATE.is_populated.replace(true) {
        link.pages.populate();
    }
    intact(order.put(link).and_then(|()| data(link)).and_then(|()| link.flush()));
}

/// Writes an order of the present call.
pub fn queue(order: &Order, data: impl FnOnce(&mut Link) -> io::Result<()>) {
    let announcement = entry::announcement();
    announcement.iter().for_each(|_| fall_behind());
    charge();
    audit::tell();
    announcement.iter().for_each(|enter| write(enter, |_| Ok(())));
    write(order, data);
    STATE.queued.set(STATE.queued.get() + 1);
}

/// For an order that needs no answer.
pub fn tell(order: &Order, data: impl FnOnce(&mut Link) -> io::Result<()>) {
    note_progress();
    queue(order, data);
    if STATE.queued.get() >= MOST_QUEUED || welcome().is_some_and(|welcome| welcome.is_in_step) {
        sync();
    }
}

pub fn ask(order: &Order) -> Answer {
    ask_with(order, |_| Ok(()))
}

pub fn ask_with(order: &Order, data: impl FnOnce(&mut Link) -> io::Result<()>) -> Answer {
    note_progress();
    queue(order, data);
    await_answer()
}

fn note_progress() {
    polling::note_progress();
    clock::note_progress();
    sleep::note_progress();
}

pub fn await_answer() -> Answer {
    let answer = sync();
    STATE.charged.set(answer.now);
    clock::catch_up(answer.now);
    operation::collect_abandoned();
    answer
}

/// The clock is left as it is, so that it shows the same whether or not the rank is in step.
pub fn sync() -> Answer {
    let mut answer = Answer::default();
    let done = || write(&Order::Sync, |_| Ok(()));
    let data = |length| intact(read_bytes(&mut *link(), length));
    STATE.queued.set(0);
    done();
    loop {
        let note = intact(Note::get(&mut *link()));
        match note {
            Note::Done { ticket, outcome, length } => {
                intact(operation::end(ticket, outcome, length, &mut link()))
            }
            Note::Found { envelope } => answer.found = Some(envelope),
            Note::Failed { failure } => answer.failure = Some(failure),
            Note::Health { dead, is_revoked } => (answer.dead, answer.is_revoked) = (dead, is_revoked),
            Note::Welcome { welcome } => {
                let follows_files = welcome.tells_of_files || welcome.tear.is_some();
                HAS_WATCHES.store(follows_files || !welcome.watched.is_empty(), Relaxed);
                _ = STATE.welcome.set(welcome);
            }
            Note::Reduce { ticket, length } => {
                let (left, mut right) = (data(length), data(length));
                operation::reduce(ticket, &left, &mut right);
                write(&Order::Reduced { length }, |link| link.write_all(&right));
                done();
            }
            Note::Serve { context, source, now, length } => {
                window::serve(context, (source, now), &data(length));
                audit::tell();
                done();
            }
            Note::Locate { site } => {
                let frames = audit::locate(site);
                last_words::trap();
                write(&Order::Frames { frames }, |_| Ok(()));
                done();
            }
            Note::Birth { .. } => intact(Err(io::ErrorKind::InvalidData.into())),
            Note::Resume { now } => {
                signals::note_time(now);
                return Answer { now, ..answer };
            }
        }
    }
}
