//! The data of messages. It waits here while the simulator moves its size, and is handed over when that arrives.

use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::rc::Rc;

use rankfall_models::{Envelope, Rank, Token};

use crate::program::guard::misuse;

pub struct Payload {
    from: Rank,
    items: Rc<dyn Any>,
    type_name: &'static str,
}

impl Payload {
    pub fn new<T: Copy + 'static>(from: Rank, items: &[T]) -> Self {
        Self { from, items: Rc::new(items.to_vec()), type_name: type_name::<T>() }
    }

    pub fn items<T: 'static>(&self) -> Rc<Vec<T>> {
        let Self { from, items, type_name: sent } = self;
        let mismatch =
            |_| misuse(format!("expected items of type {}, but rank {from} sent {sent}", type_name::<T>()));
        items.clone().downcast().unwrap_or_else(mismatch)
    }
}

#[derive(Default)]
pub struct Mail {
    last: Token,
    /// By the token of the send, and then by that of the receive.
    sent: BTreeMap<Token, Payload>,
    arrived: BTreeMap<Token, (Envelope, Payload)>,
}

impl Mail {
    pub fn token(&mut self) -> Token {
        self.last = Token(self.last.0.checked_add(1).unwrap_or(1));
        self.last
    }

    pub fn post(&mut self, send: Token, payload: Payload) {
        self.sent.insert(send, payload);
    }

    pub fn arrive(&mut self, receive: Token, envelope: &Envelope) {
        if let Some(payload) = self.sent.remove(&envelope.payload) {
            self.arrived.insert(receive, (*envelope, payload));
        }
    }

    pub fn has_arrived(&self, receive: Token) -> bool {
        self.arrived.contains_key(&receive)
    }

    pub fn collect(&mut self, receive: Token) -> Option<(Envelope, Payload)> {
        self.arrived.remove(&receive)
    }
}
