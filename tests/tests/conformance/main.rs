//! Runs one list of scenarios through the Rust and the Go SDK, against the real server.

mod driver;
mod example;
mod relay;
mod scenarios;

use refreshd_tests::Replica;

use crate::{
    driver::{Driver, Sdk, Settings},
    relay::Relay,
};

const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/policy.yaml");

/// A server of its own for one scenario, and the SDK to try.
struct Bench {
    sdk: Sdk,
    relay: Relay,
    server: Option<Replica>,
}

impl Bench {
    fn new(sdk: Sdk) -> Self {
        let mut bench = Self { sdk, relay: Relay::start(), server: None };
        bench.start_server();
        bench
    }

    fn driver(&self, settings: Settings) -> Driver {
        Driver::start(self.sdk, &self.relay.url, settings)
    }

    /// New connections go to a new server. Returns the one before, still running.
    fn start_server(&mut self) -> Option<Replica> {
        let server = Replica::start(["--config", POLICY]);
        self.relay.route_to(Some(server.address));
        self.server.replace(server)
    }

    fn kill_server(&mut self) {
        self.relay.route_to(None);
        self.server = None;
    }
}

macro_rules! for_each_sdk {
    ($($scenario:ident,)*) => {$(
        mod $scenario {
            #[test]
            fn rust() {
                crate::scenarios::$scenario(crate::Bench::new(crate::Sdk::Rust));
            }

            #[test]
            fn go() {
                crate::scenarios::$scenario(crate::Bench::new(crate::Sdk::Go));
            }
        }
    )*};
}

for_each_sdk! {
    answers_come_in_order,
    a_new_caller_skips_a_listing_that_has_been_seen,
    a_lost_reply_is_resent_and_never_becomes_a_skip,
    a_full_queue_answers_at_once_and_tells_the_service,
    a_dead_server_leaves_everything_to_the_fallback,
    a_slow_server_is_answered_for_and_its_late_skip_ignored,
    a_restarted_server_costs_one_refresh,
    a_draining_server_hands_over_without_a_resend,
    an_oversized_or_broken_object_spoils_only_itself,
    a_secrets_values_stay_in_the_process_yet_their_changes_count,
    delayed_refreshes_are_merged_and_fired_at_shutdown,
    shadow_mode_asks_but_refreshes_as_the_caller_would,
}
