//! The one thread that asks CANN on behalf of all futures.
//!
//! CANN could call back instead, but not once a stream is aborted or stopped or the device is lost, and
//! a future must end then too. The thread sleeps while no future waits.

use std::sync::{Arc, Condvar, LazyLock, Mutex, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::sync::lock;
use crate::{Error, Result};

/// The pause between two rounds starts at the first, and doubles up to the second while nothing ends.
const PAUSES: [Duration; 2] = [Duration::from_micros(5), Duration::from_micros(250)];

/// Tells, without blocking, whether a wait is over.
pub(super) type Question = Box<dyn Fn() -> Result<bool> + Send + Sync>;

pub(super) struct Waiting {
    question: Question,
    /// The answer once there is one, and whom to wake.
    pub(super) state: Mutex<(Option<Result<()>>, Option<Waker>)>,
}

static NEWCOMERS: Mutex<Vec<Weak<Waiting>>> = Mutex::new(Vec::new());
static BELL: Condvar = Condvar::new();

impl Waiting {
    pub(super) fn new(question: Question) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { question, state })
    }

    /// The answer, or `None` if it is not yet time.
    pub(super) fn ask(&self) -> Option<Result<()>> {
        (self.question)()
            .map(|is_over| is_over.then_some(()))
            .transpose()
    }

    /// Has the reactor ask until there is an answer, or until the future is dropped.
    pub(super) fn watch(self: &Arc<Self>) -> Result<()> {
        static STARTED: LazyLock<std::io::Result<()>> = LazyLock::new(|| {
            std::thread::Builder::new()
                .name("ascend-reactor".into())
                .spawn(run)
                .map(drop)
        });
        if let Err(error) = &*STARTED {
            return Err(Error::Backend(format!(
                "cannot start the thread that serves futures: {error}"
            )));
        }
        lock(&NEWCOMERS).push(Arc::downgrade(self));
        BELL.notify_one();
        Ok(())
    }

    /// Returns whether the wait is over.
    fn serve(&self) -> bool {
        let Some(answer) = self.ask() else {
            return false;
        };
        let mut state = lock(&self.state);
        state.0 = Some(answer);
        let waker = state.1.take();
        drop(state);
        // An executor's waker that panics must not end the other futures.
        drop(std::panic::catch_unwind(|| waker.map(Waker::wake)));
        true
    }
}

fn run() {
    let (mut watched, mut pause) = (Vec::<Weak<Waiting>>::new(), Duration::ZERO);
    loop {
        let newcomers = lock(&NEWCOMERS);
        let limit = if watched.is_empty() {
            Duration::MAX
        } else {
            pause
        };
        let (mut newcomers, _) = BELL
            .wait_timeout_while(newcomers, limit, |list| list.is_empty())
            .unwrap_or_else(|e| e.into_inner());
        let (has_news, start) = (!newcomers.is_empty(), Instant::now());
        watched.append(&mut newcomers);
        drop(newcomers);

        let before = watched.len();
        watched.retain(|waiting| waiting.upgrade().is_some_and(|waiting| !waiting.serve()));
        pause = match has_news || watched.len() < before {
            true => PAUSES[0],
            // With very many futures, asking takes a fifth of a core at most.
            false => (pause * 2).min(PAUSES[1]).max(start.elapsed() * 4),
        };
    }
}
