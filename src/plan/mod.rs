//! The planners, and PDDL. They know nothing of what their actions mean.

pub mod partial;
pub mod pddl;
pub mod states;
