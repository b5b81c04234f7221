//! The mock keeps CANN's rules towards raw callers: it forgives nothing that a card would not.

mod runtime;
