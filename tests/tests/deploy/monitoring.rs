//! The alerts under promtool, and the dashboard against a real Prometheus.

use std::{collections::BTreeSet, fs, net::SocketAddr};

use refreshd_tests::{Process, free_port, http_get, succeed, wait_for_port, wait_until};
use serde_json::{Value, json};

use crate::tools::{CHART, ROOT, Tools, items, objects, text};

fn alerts() -> Vec<Value> {
    let file = objects(&fs::read_to_string(format!("{CHART}/monitoring/alerts.yaml")).unwrap());
    items(&file[0]["groups"]).iter().flat_map(|group| items(&group["rules"])).cloned().collect()
}

#[test]
fn each_alert_passes_its_promtool_test_and_has_its_paragraph() {
    let cases = format!("{ROOT}/tests/tests/deploy/alerts.test.yaml");
    succeed(Tools::new().command("promtool test rules").arg(&cases));
    let (cases, manual) =
        (fs::read_to_string(cases).unwrap(), fs::read_to_string(format!("{ROOT}/docs/alerts.md")).unwrap());
    let alerts = alerts();
    let names: Vec<_> = alerts.iter().map(|alert| text(&alert["alert"])).collect();
    assert_eq!(manual.lines().filter_map(|line| line.strip_prefix("## ")).collect::<Vec<_>>(), names);
    assert!(names.iter().all(|name| cases.contains(&format!("alertname: {name}\n"))));
}

/// A Prometheus that scrapes some admin ports, and labels them as the chart's PodMonitor would.
pub struct Prometheus {
    address: SocketAddr,
    _process: Process,
}

impl Prometheus {
    pub fn start(tools: &Tools, ports: &[u16]) -> Self {
        let targets: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let targets = json!([{"targets": targets, "labels": {"namespace": "argocd"}}]);
        let scrape = json!({"job_name": "refreshd", "scrape_interval": "1s", "static_configs": targets});
        tools.write("prometheus.yml", json!({"scrape_configs": [scrape]}).to_string());
        let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
        let process = Process::spawn(&mut tools.command(&format!("prometheus --web.listen-address={address}")));
        wait_for_port(address.port());
        wait_until("Prometheus to be ready", || http_get(address, "/-/ready").0 == 200);
        Self { address, _process: process }
    }

    /// Waits until a query gives numbers, and returns the labels of the first.
    #[track_caller]
    pub fn wait_for_data(&self, query: &str) -> Value {
        let path = form_urlencoded::Serializer::for_suffix("/api/v1/query?".to_owned(), 14)
            .append_pair("query", query)
            .finish();
        refreshd_tests::wait_for(&format!("data for {query}"), || {
            let answer: Value = serde_json::from_str(&http_get(self.address, &path).1).unwrap();
            assert_eq!(answer["status"], "success", "{query}: {answer}");
            let series = items(&answer["data"]["result"]).iter().find(|series| series["value"][1] != "NaN")?;
            Some(series["metric"].clone())
        })
    }

    /// Every query of the dashboard has data, with the labels that its legend names. So has every metric of an alert.
    pub fn assert_feeds_the_dashboard_and_the_alerts(&self) {
        let dashboard = fs::read_to_string(format!("{CHART}/monitoring/dashboard.json")).unwrap();
        let variables = [("$namespace", "argocd"), ("$cluster", ".*"), ("$__rate_interval", "5m"), ("$__range", "1h")];
        let dashboard = variables.iter().fold(dashboard, |text, (name, value)| text.replace(name, value));
        let dashboard: Value = serde_json::from_str(&dashboard).unwrap();

        let targets: Vec<_> = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])).collect();
        assert!(targets.len() > 20);
        for target in targets {
            let labels = self.wait_for_data(text(&target["expr"]));
            for rest in text(&target["legendFormat"]).split("{{").skip(1) {
                assert!(labels.get(rest.split_once("}}").unwrap().0).is_some(), "{target}");
            }
        }
        for variable in items(&dashboard["templating"]["list"]).iter().filter(|variable| variable["type"] == "query") {
            let arguments = text(&variable["query"]).strip_prefix("label_values(").unwrap().trim_end_matches(')');
            let (query, label) = arguments.rsplit_once(", ").unwrap();
            assert!(self.wait_for_data(query).get(label).is_some(), "{variable}");
        }

        let expressions: String = alerts().iter().map(|alert| format!("{} ", text(&alert["expr"]))).collect();
        let words = expressions.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
        for metric in words.filter(|word| word.starts_with("refreshd_")).collect::<BTreeSet<_>>() {
            self.wait_for_data(metric);
        }
    }
}
