use super::*;
use crate::component::testing::channel;
use crate::event::MessageId;

const FAST: Path = Path { network: NetworkId(1), medium: Medium::Infiniband, latency: Span::micros(1) };
const SLOW: Path = Path { network: NetworkId(0), medium: Medium::Ethernet, latency: Span::micros(20) };

/// A session, and a clock that jumps to its timer.
struct Sender {
    session: Session,
    now: Time,
}

fn packet(number: u32) -> Packet {
    Packet::Eager(MessageId(number))
}

impl Sender {
    fn open_with(frames: u32) -> Self {
        let session = Session::new([FAST, SLOW].into(), Planted::default());
        let mut sender = Self { session, now: Time::LAUNCH };
        (0..frames).for_each(|number| _ = sender.feed(Input::Send(packet(number), Bytes(8))));
        sender.answer_dial(Input::Connected);
        sender
    }

    fn feed(&mut self, input: Input) -> Vec<Command> {
        let settings = &Settings {
            channel: channel(),
            timeout: Span::millis(50),
            longest_pause: Span::secs(1),
            lease: Span::secs(60),
            pinned_per_queue_pair: Bytes::kib(64),
        };
        let mut out = Vec::new();
        self.session.handle(Env { settings, planted: Planted::default(), now: self.now }, input, &mut out);
        if let Some(&Command::Transmit { is_replay, .. }) = out.last() {
            self.feed(Input::Transmitted { due: self.now, is_replay });
        }
        out
    }

    fn run_timer(&mut self) -> Vec<Command> {
        self.now = self.session.timer.expect("a timer is set");
        self.feed(Input::Timer)
    }

    fn answer_dial(&mut self, answer: Input) -> Vec<Command> {
        assert!(matches!(self.run_timer()[..], [Command::Probe(_)]));
        self.feed(answer)
    }
}

#[test]
fn an_overdue_acknowledgement_moves_it_to_the_next_path_where_it_replays_what_is_left() {
    let mut sender = Sender::open_with(3);
    sender.feed(Input::Acknowledgement(Sequence(1)));
    let queue_pair = [(Resource::QueuePairs, 1), (Resource::Pinned, 64 << 10)];
    assert_eq!(sender.run_timer()[0], Command::Release(queue_pair));
    let commands = sender.answer_dial(Input::Connected);
    assert!(commands.contains(&Command::Acquire(Socket::RESOURCES)));
    assert_eq!(commands.last(), Some(&Command::Transmit { from: Sequence(1), is_replay: true }));
    assert_eq!(sender.session.frames(Sequence(1)).count(), 2);
}

#[test]
fn a_session_with_nothing_unacknowledged_sets_no_more_timers() {
    let mut sender = Sender::open_with(1);
    sender.feed(Input::Acknowledgement(Sequence(1)));
    assert_eq!((sender.run_timer(), sender.session.timer), (vec![], None));
}

#[test]
fn it_gives_up_only_after_a_whole_lease_and_names_what_it_lacked() {
    let mut sender = Sender::open_with(1);
    sender.run_timer();
    let since = sender.now;
    let mut commands = sender.answer_dial(Input::Refused(Some(Resource::Descriptors)));
    while sender.session.timer.is_some() {
        commands = sender.answer_dial(Input::Refused(None));
    }
    assert_eq!(commands.last(), Some(&Command::GiveUp(Some(Resource::Descriptors))));
    assert!((Span::secs(60)..Span::secs(62)).contains(&(sender.now - since)));
}

#[test]
fn frames_are_handed_over_once_and_in_order_and_each_is_acknowledged() {
    let mut sender = Sender::open_with(2);
    let mut arrive = |number| sender.feed(Input::Frame(Sequence(number)));
    assert_eq!(arrive(1), [Command::Acknowledge(Sequence(0))]);
    assert_eq!(arrive(0), [Command::Acknowledge(Sequence(1)), Command::HandOver(packet(0))]);
    assert_eq!(arrive(0), [Command::Acknowledge(Sequence(1))]);
    assert_eq!(arrive(1), [Command::Acknowledge(Sequence(2)), Command::HandOver(packet(1))]);
}

#[test]
fn after_a_reset_it_dials_the_same_path() {
    let mut sender = Sender::open_with(1);
    sender.feed(Input::Reset);
    assert!(!sender.session.is_open());
    assert_eq!(sender.session.path().map(|path| path.network), Some(FAST.network));
}

#[test]
fn with_no_path_in_common_it_gives_up_at_once() {
    let mut sender = Sender { session: Session::new(SmallVec::new(), Planted::default()), now: Time::LAUNCH };
    assert_eq!(sender.feed(Input::Send(packet(0), Bytes(8))).last(), Some(&Command::GiveUp(None)));
}
