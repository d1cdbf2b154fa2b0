//! Lets the conformance suite drive the Rust SDK. `tests/conformance/driver.rs` describes its arguments and lines.

use std::{env, fmt::Write, time::Duration};

use anyhow::{Context, Result};
use refreshd_client::{
    Answer, Cluster, ConnectOptions, Connection, DeltaType, Event, Fallback, Handler, Level, Mode, Object, Options,
    Refresher,
};
use tokio::io::{self, AsyncBufReadExt, BufReader};

struct Printer;

impl Handler for Printer {
    fn refresh(&mut self, app: &str, level: Level) {
        println!("refresh {app} {}", level.as_str_name());
    }

    fn rediscover(&mut self) {
        println!("rediscover");
    }

    fn fallback(&mut self, event: Fallback) {
        println!("fallback {} {}", event.identity.name, event.reason.as_str_name());
    }
}

fn print_decision(Answer { tag, decision }: Answer<String>) {
    let mut line = format!("{tag} {} {}", decision.verdict().as_str_name(), decision.reason().as_str_name());
    for app in &decision.apps {
        let _ = write!(line, " {} {}", app.name, app.level().as_str_name());
    }
    let flag = |set, name| if set { name } else { "" };
    println!("{line}{}{}", flag(decision.incomplete, " incomplete"), flag(decision.rediscover, " rediscover"));
}

async fn read_events(mut send: impl FnMut(Event)) -> Result<()> {
    let mut lines = BufReader::new(io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let (change, rest) = line.split_once(' ').context("no previous version")?;
        let (previous, json) = rest.split_once(' ').context("no object")?;
        let change = DeltaType::from_str_name(&format!("DELTA_TYPE_{change}")).context("unknown type")?;
        send(Event::new(change, Object::from_json(json.to_owned()), previous));
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [url, mode, timeout, queue_events] = &arguments[..] else { anyhow::bail!("expected four arguments") };
    let connection = Connection::new(ConnectOptions { url: url.clone(), ..ConnectOptions::default() })?;
    let cluster = Cluster { name: "in-cluster".into(), ..Cluster::default() };
    let timeout = Duration::from_millis(timeout.parse()?);
    let options = Options { timeout, queue_events: queue_events.parse()?, ..Options::default() };

    if mode == "decisions" {
        let (sender, mut answers) = connection.stream(cluster, options);
        let printing = tokio::spawn(async move {
            while let Some(answer) = answers.next().await {
                print_decision(answer);
            }
        });
        read_events(move |event| {
            let name = event.object().name().into_owned();
            sender.try_send(event, name).unwrap_or_else(|answer| print_decision(*answer));
        })
        .await?;
        printing.await?;
    } else {
        let mode = if mode == "shadow" { Mode::Shadow } else { Mode::Active };
        let refresher = Refresher::new(&connection, cluster, options, mode, Printer);
        read_events(|event| refresher.send(event)).await?;
        refresher.shutdown().await;
    }
    Ok(())
}
