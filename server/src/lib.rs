//! The refreshd decision service.
