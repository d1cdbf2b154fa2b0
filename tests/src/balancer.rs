//! A real nginx, in front of replicas.

use std::{fs, net::SocketAddr, process::Command};

use tempfile::TempDir;

use crate::{Process, free_port, wait_for_port};

/// Hands each gRPC call to the next replica that takes it.
#[derive(Debug)]
pub struct Balancer {
    port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Balancer {
    /// Starts one on a free loopback port.
    pub fn start(replicas: impl IntoIterator<Item = SocketAddr>) -> Self {
        let (folder, port) = (TempDir::new().expect("a folder"), free_port());
        let servers: String = replicas.into_iter().map(|address| format!("server {address} max_fails=0; ")).collect();
        let scratch =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|use_| format!("{use_}_temp_path {use_};"));
        // Only root heeds `user`, whose default names a group that many systems lack.
        let configuration = format!(
            "daemon off; master_process off; user root root; pid nginx.pid; error_log stderr;
             events {{}}
             http {{
               access_log off; {}
               upstream refreshd {{ {servers} }}
               server {{
                 listen 127.0.0.1:{port}; http2 on;
                 client_max_body_size 0;
                 location / {{ grpc_pass grpc://refreshd; }}
               }}
             }}",
            scratch.join(" ")
        );
        fs::write(folder.path().join("nginx.conf"), configuration).expect("the configuration is written");
        let process =
            Process::spawn(Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()));
        wait_for_port(port);
        Self { port, _process: process, _folder: folder }
    }

    /// For `--server`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}
