//! `refreshd top`: where the refreshes come from.

use std::fmt::{self, Display};

use indicatif::HumanCount;
use refreshd::terminal::{
    Column::{Left, Right},
    Table, safe,
};
use refreshd_proto::v1::{ProxiedRow, TopRequest, TopResponse, TopRow};

use super::{Layout, Source, describe_advice, describe_coverage};

/// Shows the noisiest objects, kinds, apps, fields and field managers
#[derive(clap::Args, Debug)]
pub struct Args {
    /// Show only these lists
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    by: Vec<List>,

    #[command(flatten)]
    layout: Layout,

    #[command(flatten)]
    source: Source,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum List {
    Object,
    Field,
    Kind,
    App,
    Manager,
    Cluster,
    Proxy,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<()> {
    let request = TopRequest { cluster: args.source.cluster.clone(), limit: args.layout.limit };
    let mut top =
        args.source.ask(|summary| Ok(summary.top(&request)), async |mut client| client.top(request.clone()).await)?;
    args.source.caution(&top.coverage.unwrap_or_default());
    let TopResponse { objects, fields, kinds, apps, managers, clusters, .. } = &mut top;
    let lists = [List::Object, List::Field, List::Kind, List::App, List::Manager, List::Cluster];
    for (list, rows) in lists.iter().zip([objects, fields, kinds, apps, managers, clusters]) {
        rows.retain(|_| args.by.is_empty() || args.by.contains(list));
    }
    top.proxied.retain(|_| args.by.is_empty() || args.by.contains(&List::Proxy));
    args.layout.print(&top, Tables(&top))
}

/// Shows an answer as a table for each list that has rows.
struct Tables<'a>(&'a TopResponse);

impl Display for Tables<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let top = self.0;
        writeln!(out, "{}.", describe_coverage(&top.coverage.unwrap_or_default()))?;
        let one_cluster =
            top.objects.iter().all(|row| row.cluster == top.objects[0].cluster) && top.clusters.len() <= 1;
        let object = |row: &TopRow| match one_cluster {
            true => row.name.clone(),
            false => format!("{} in {}", row.name, row.cluster()),
        };
        let name = |row: &TopRow| row.name.clone();
        table(out, &top.objects, ["OBJECT", "MOSTLY"], object, TopRow::cause)?;
        table(out, &top.fields, ["FIELD", "KIND"], name, TopRow::kind)?;
        let others =
            [(&top.kinds, "KIND"), (&top.apps, "APP"), (&top.managers, "FIELD MANAGER"), (&top.clusters, "CLUSTER")];
        others.iter().try_for_each(|(rows, heading)| table(out, rows, [heading, ""], name, |_| ""))?;
        proxied(out, &top.proxied)?;
        if top.fields.iter().chain(&top.managers).any(|row| row.estimated) {
            writeln!(out, "\n~ is scaled up from the events whose versions were compared.")?;
        }
        top.advice.iter().try_for_each(|advice| writeln!(out, "\n{}", safe(&describe_advice(advice))))
    }
}

fn table(
    out: &mut fmt::Formatter<'_>,
    rows: &[TopRow],
    [first, second]: [&'static str; 2],
    name: impl Fn(&TopRow) -> String,
    detail: impl Fn(&TopRow) -> &str,
) -> fmt::Result {
    let mut table = Table::new([Right("REFRESHES"), Right("PER MIN"), Right("EVENTS"), Left(first), Left(second)]);
    for row in rows {
        let count = |count| format!("{}{}", if row.estimated { "~" } else { "" }, HumanCount(count));
        let rate = row.refreshes_per_minute.map_or("-".into(), |rate| format!("{rate:.1}"));
        table.row([&count(row.refreshes), &rate, &count(row.events), &name(row), &detail(row)]);
    }
    if table.is_empty() { Ok(()) } else { write!(out, "\n{table}") }
}

fn proxied(out: &mut fmt::Formatter<'_>, rows: &[ProxiedRow]) -> fmt::Result {
    let mut table =
        Table::new([Right("PASSED"), Right("WITHHELD"), Right("HIDDEN"), Left("BY PROXY"), Left("CLUSTER")]);
    for ProxiedRow { name, cluster, passed, withheld, hidden } in rows {
        table.row([&HumanCount(*passed), &HumanCount(*withheld), &HumanCount(*hidden), name, cluster]);
    }
    if table.is_empty() { Ok(()) } else { write!(out, "\n{table}") }
}
