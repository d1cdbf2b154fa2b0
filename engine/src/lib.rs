//! The refreshd decision engine.
