//! What could not be followed is a result of its own: a model's reply, or the way from a trigger to an agent.

pub(super) mod calls;
pub(super) mod roots;
