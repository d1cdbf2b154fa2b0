//! `refreshd explain`: why an app was refreshed, or what became of an object's changes.

use std::{
    fmt::{self, Display},
    path::PathBuf,
};

use anyhow::bail;
use jiff::Timestamp;
use refreshd_proto::v1::{ChangedField, ExplainRequest, ExplainResponse, ObjectRef, ObjectStory, PastDecision};

use super::{Format, Source, counted, describe_coverage, json, pair, refreshes};
use crate::terminal::{self, BOLD, safe};

/// For an app, how many of each object's refreshes the table shows.
const DECISIONS_PER_OBJECT: usize = 3;

/// Shows what refreshed an app, an object's last decisions, or the decision between two versions of an object
#[derive(clap::Args, Debug)]
pub struct Args {
    /// The old and the new version of an object, in YAML or JSON
    #[arg(value_names = ["OLD", "NEW"], num_args = 2, conflicts_with_all = ["events", "object"])]
    #[arg(action = clap::ArgAction::Set)]
    files: Vec<PathBuf>,

    /// An Application, as NAMESPACE/NAME or NAME; with two files, the app that tracks the object
    #[arg(long, value_name = "APP", conflicts_with = "object", required_unless_present_any = ["files", "object"])]
    app: Option<String>,

    /// An object, as KIND/NAMESPACE/NAME or KIND/NAME; KIND may be KIND.GROUP
    #[arg(long, value_name = "OBJECT", value_parser = object)]
    object: Option<ExplainRequest>,

    /// How many objects to show
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,

    /// How to print
    #[arg(long, short = 'o', value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    source: Source,
}

fn object(text: &str) -> Result<ExplainRequest, &'static str> {
    let (kind, namespace, name) = match text.splitn(3, '/').collect::<Vec<_>>()[..] {
        [kind, name] => (kind, "", name),
        [kind, namespace, name] => (kind, namespace, name),
        _ => ("", "", ""),
    };
    if kind.is_empty() || name.is_empty() {
        return Err("write it as KIND/NAMESPACE/NAME or KIND/NAME, such as Deployment/prod/shop");
    }
    Ok(ExplainRequest {
        kind: kind.into(),
        namespace: namespace.into(),
        name: name.into(),
        ..ExplainRequest::default()
    })
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { source, .. } = &args;
    let (answer, shown) = if let [old, new] = &args.files[..] {
        (pair::explain([old, new], args.app.as_deref(), source)?, 1)
    } else {
        let (cluster, app) = (source.cluster.clone(), args.app.clone().unwrap_or_default());
        let request = ExplainRequest { cluster, app, limit: args.limit, ..args.object.clone().unwrap_or_default() };
        let answer = source
            .ask(|summary| summary.explain(&request), async |mut client| client.explain(request.clone()).await)?;
        let coverage = answer.coverage.unwrap_or_default();
        source.caution(&coverage);
        if answer.objects.is_empty() && args.app.is_none() {
            bail!("no {} named {} is among {}", request.kind, request.name, describe_coverage(&coverage));
        }
        (answer, if args.app.is_some() { DECISIONS_PER_OBJECT } else { usize::MAX })
    };
    Ok(match args.format {
        Format::Table => terminal::print(Stories { answer: &answer, shown }),
        Format::Json => terminal::print(json(&answer)?),
    }?)
}

struct Stories<'a> {
    answer: &'a ExplainResponse,
    /// How many decisions of each object.
    shown: usize,
}

impl Display for Stories<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ExplainResponse { coverage, objects, more_objects } = self.answer;
        if objects.is_empty() {
            let coverage = describe_coverage(&coverage.unwrap_or_default());
            return writeln!(out, "No app of that name is among {coverage}.");
        }
        for (position, ObjectStory { object, events, refreshes: count, decisions }) in objects.iter().enumerate() {
            let (object, gap) = (object.clone().unwrap_or_default(), if position > 0 { "\n" } else { "" });
            write!(out, "{gap}{BOLD}{}{BOLD:#} in {}", safe(&name(&object)), safe(&object.cluster))?;
            if coverage.is_some() {
                write!(out, ": {} from {}", refreshes(*count), counted(*events, "event", "events"))?;
            }
            writeln!(out)?;
            let mut later = None;
            for decision in decisions.iter().take(self.shown) {
                write_decision(out, decision, later.replace(decision))?;
            }
        }
        match more_objects {
            0 => Ok(()),
            more => writeln!(out, "\nAnd {}; see --limit.", counted((*more).into(), "more object", "more objects")),
        }
    }
}

fn name(object: &ObjectRef) -> String {
    match (&*object.name, &*object.namespace) {
        ("", _) => "(not seen by this history)".into(),
        (name, "") => format!("{} {name}", object.kind),
        (name, namespace) => format!("{} {namespace}/{name}", object.kind),
    }
}

/// The role, owners and rules are left out where they are those of the decision `above`.
fn write_decision(out: &mut fmt::Formatter<'_>, decision: &PastDecision, above: Option<&PastDecision>) -> fmt::Result {
    let time = Timestamp::from_millisecond(decision.unix_ms).ok().filter(|_| decision.unix_ms != 0);
    let time = time.map(|time| format!("{time:.0}  ")).unwrap_or_default();
    let apps = decision.apps.iter().map(|app| format!("{} at {}", app.name, app.level)).collect::<Vec<_>>().join(", ");
    let heading = format!("{time}{}  {} ({})  {apps}", decision.r#type, decision.verdict, decision.reason);
    writeln!(out, "  {}", safe(heading.trim_end()))?;

    let mut line = |label: &str, text: &str| writeln!(out, "    {label:8} {}", safe(text));
    match decision.fate.as_deref() {
        None => {}
        Some("pass") => line("proxy", "passed")?,
        Some("withhold") => line("proxy", "withheld")?,
        Some("hide") => line("proxy", "hidden")?,
        Some(_) => line("proxy", "passed, since Argo CD may compare it with Git")?,
    }
    if let Some(fields) = &decision.fields {
        fields.changed.iter().try_for_each(|field| line("changed", &describe_field(field)))?;
        fields.ignored.iter().try_for_each(|field| line("ignored", &describe_field(field)))?;
        if fields.truncated {
            line("", "and more fields")?;
        } else if fields.changed.is_empty() && fields.ignored.is_empty() {
            line("changed", "nothing but resourceVersion, generation or managedFields")?;
        }
        if !fields.manager.is_empty() {
            line("writer", &fields.manager)?;
        }
    }
    if above.is_none_or(|above| (&above.role, &above.owners) != (&decision.role, &decision.owners)) {
        line("role", &decision.role)?;
        if !decision.owners.is_empty() {
            line("owners", &decision.owners.iter().map(name).collect::<Vec<_>>().join(" > "))?;
        }
    }
    if above.is_none_or(|above| above.rules != decision.rules) {
        decision.rules.iter().try_for_each(|rule| line("rule", &format!("{}, from {}", rule.name, rule.origin)))?;
    }
    Ok(())
}

fn describe_field(field: &ChangedField) -> String {
    let rule = field.rule.as_ref().map(|rule| format!(", by {rule}")).unwrap_or_default();
    format!("{}{}{rule}", field.field, if field.order_only { " (only its order)" } else { "" })
}
