//! Plans, kept for the shapes and attributes that come again.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use super::{Executor, Plan, Results, Signature};
use crate::tensor::{Layout, View};
use crate::{Dispatch, Result};

type Composite<S, A, R> =
    dyn Fn(&Executor, <S as Signature>::Arguments<'_>, &A) -> Result<R> + Send + Sync;

/// A composite operator that records a [`Plan`] for each kind of call, and keeps the most recent.
///
/// A plan is found by the device, the arguments' shapes, strides and formats, and the attributes `A`:
/// the numbers and choices that the composite depends on. The element types, and which arguments are
/// written, are fixed by the signature `S`. Arguments that are only read may alias in any way; one that
/// is written may alias nothing, and each run checks that.
///
/// The composite is given once and borrows nothing, so what changes from call to call reaches it as
/// an argument or an attribute. Host data is a [`HostTensor`](crate::HostTensor), which each run
/// copies anew. It must not read other state that changes, such as a `Mutex` or a file.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::PlanCache;
/// use ascend::kernel::In;
///
/// # let stream = Device::mock()?.stream()?;
/// let softmax = PlanCache::<In<f32>, usize, _>::new(16, |on, x, &dim| ops::softmax(on, x, dim));
/// let x = Tensor::zeros(&stream, &[2, 4])?;
/// assert_eq!(softmax.run(&stream, &x, 0)?.to_vec(&stream)?, [0.5; 8]);
/// assert_eq!(softmax.run(&stream, &x, 1)?.to_vec(&stream)?, [0.25; 8]);
/// assert_eq!(softmax.len(), 2);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct PlanCache<S: Signature, A, R> {
    composite: Box<Composite<S, A, R>>,
    capacity: usize,
    kept: Mutex<Kept<A, Arc<Plan<S, R>>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key<A> {
    /// The address of the device's state, which the plan keeps alive.
    device: usize,
    layouts: SmallVec<[Layout; 4]>,
    attributes: A,
}

struct Kept<A, P> {
    /// Each plan, and when it was last used.
    plans: HashMap<Arc<Key<A>>, (P, u64)>,
    /// Each key, by a time when it was used. A use leaves this alone, and an eviction catches up.
    queue: BTreeMap<u64, Arc<Key<A>>>,
    clock: u64,
}

impl<S: Signature, A: Eq + Hash, R: Results> PlanCache<S, A, R> {
    /// A cache of at most `capacity` plans. The one that was used longest ago makes room for a new one.
    pub fn new(
        capacity: usize,
        composite: impl Fn(&Executor, S::Arguments<'_>, &A) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let (composite, plans) = (Box::new(composite), HashMap::new());
        let kept = Mutex::new(Kept {
            plans,
            queue: BTreeMap::new(),
            clock: 0,
        });
        Self {
            composite,
            capacity,
            kept,
        }
    }

    /// Runs the plan for these arguments and attributes, and records it first if there is none.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [`Executor::plan`] and [`Plan::run`]. A recording that fails is not kept.
    #[track_caller]
    pub fn run(&self, on: &impl Dispatch, arguments: S::Arguments<'_>, attributes: A) -> Result<R> {
        let mut views = SmallVec::<[&View; 8]>::new();
        S::views(arguments, &mut views)?;
        let key = Key {
            device: Arc::as_ptr(&on.device().0).addr(),
            layouts: views.iter().map(|view| view.layout.at_start()).collect(),
            attributes,
        };
        let found = self.lock().find(&key);
        let plan = match found {
            Some(plan) => plan,
            None => {
                let plan = Executor::plan_for(on.device(), &key.layouts, |on, arguments| {
                    (self.composite)(on, arguments, &key.attributes)
                });
                let plan = Arc::new(plan?);
                let evicted = self.lock().insert(key, plan.clone(), self.capacity);
                // Dropping a plan frees its tensors, which need not hold up other threads.
                drop(evicted);
                plan
            }
        };
        plan.run_on(on, &views, None)
    }

    /// How many plans it holds.
    pub fn len(&self) -> usize {
        self.lock().plans.len()
    }

    /// Whether it holds no plan.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn lock(&self) -> MutexGuard<'_, Kept<A, Arc<Plan<S, R>>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<A: Eq + Hash, P: Clone> Kept<A, P> {
    fn find(&mut self, key: &Key<A>) -> Option<P> {
        let (plan, used) = self.plans.get_mut(key)?;
        self.clock += 1;
        *used = self.clock;
        Some(plan.clone())
    }

    /// Gives the plan that had to leave. Over many calls, each takes logarithmic time.
    fn insert(&mut self, key: Key<A>, plan: P, capacity: usize) -> Option<P> {
        // Another thread may have recorded the same plan meanwhile.
        let Entry::Vacant(place) = self.plans.entry(Arc::new(key)) else {
            return Some(plan);
        };
        self.clock += 1;
        self.queue.insert(self.clock, place.key().clone());
        place.insert((plan, self.clock));
        while self.plans.len() > capacity {
            let (queued, key) = self.queue.pop_first()?;
            match self.plans.get(&key) {
                Some(&(_, used)) if used != queued => self.queue.insert(used, key),
                _ => return self.plans.remove(&key).map(|(plan, _)| plan),
            };
        }
        None
    }
}

impl<S: Signature, A: Eq + Hash, R: Results> fmt::Debug for PlanCache<S, A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cache with {} of at most {} plans",
            self.len(),
            self.capacity
        )
    }
}
