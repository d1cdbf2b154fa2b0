//! What the tests against real programs share.
