//! Three replicas that share a Redis, behind nginx.

use refreshd_tests::{Balancer, Replica, free_port};

pub struct Fleet {
    pub replicas: Vec<Replica>,
    flags: Vec<String>,
    balancer: Balancer,
}

impl Fleet {
    pub fn start(redis_url: &str, flags: &[&str]) -> Self {
        let flags: Vec<String> = ["--redis", redis_url].iter().chain(flags).map(|flag| flag.to_string()).collect();
        let replicas: Vec<_> = (0..3).map(|_| replica(free_port(), &flags)).collect();
        Self { balancer: Balancer::start(replicas.iter().map(|replica| replica.address)), replicas, flags }
    }

    pub fn url(&self) -> String {
        self.balancer.url()
    }

    /// Starts a new replica in the place of one that has ended.
    pub fn replace(&mut self, number: usize) {
        self.replicas[number] = replica(self.replicas[number].address.port(), &self.flags);
    }
}

fn replica(port: u16, flags: &[String]) -> Replica {
    Replica::start([format!("--listen=127.0.0.1:{port}")].iter().chain(flags))
}
