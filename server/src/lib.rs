//! The refreshd decision service.

pub mod source;
