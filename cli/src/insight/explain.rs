//! `refreshd explain`: why an app was refreshed, or what became of an object's changes.

use std::{
    fmt::{self, Display},
    path::{Path, PathBuf},
};

use anyhow::bail;
use jiff::Timestamp;
use refreshd::terminal::{BOLD, counted, safe};
use refreshd_proto::v1::{ChangedField, ExplainRequest, ExplainResponse, ObjectRef, ObjectStory, PastDecision};

use super::{Layout, Source, describe_coverage, pair, refreshes};

/// For an app, how many of each object's refreshes the table shows.
const DECISIONS_PER_OBJECT: usize = 3;

/// Before a name, these ask what refreshed that app. `--object` asks about the Application as an object.
const APP_WORDS: [&str; 4] = ["app", "apps", "application", "applications"];

/// Shows what refreshed an app, an object's last decisions, or the decision between two versions of an object
#[derive(clap::Args, Debug)]
pub struct Args {
    /// An app; an object, as KIND/NAME or KIND NAME; or the files of an object's old and new version, in YAML or JSON
    #[arg(value_name = "SUBJECT", num_args = 1..=2, conflicts_with = "object", action = clap::ArgAction::Set)]
    #[arg(required_unless_present_any = ["app", "object"])]
    subject: Vec<PathBuf>,

    /// The namespace of the object or the Application [default: any]
    #[arg(long, short, default_value = "", hide_default_value = true)]
    namespace: String,

    /// An Application, as NAMESPACE/NAME or NAME; with two files, the app that tracks the object
    #[arg(long, value_name = "APP", conflicts_with = "object")]
    app: Option<String>,

    /// An object, as KIND/NAMESPACE/NAME or KIND/NAME; KIND may be KIND.GROUP
    #[arg(long, value_name = "OBJECT", value_parser = object)]
    object: Option<ExplainRequest>,

    #[command(flatten)]
    layout: Layout,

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

impl Args {
    /// Two words are a kind and a name if there is a recording to ask, or if neither is a file nor looks like a path.
    fn files(&self) -> Option<[&Path; 2]> {
        let [old, new] = &self.subject[..] else { return None };
        let is_path = |word: &Path| word.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json");
        let are_files = [old, new].iter().any(|word| word.exists() || is_path(word));
        (self.source.events.is_none() && are_files).then_some([old, new])
    }

    /// What is asked about, and what else it may mean: `A/B` is an object, or else an app with its namespace.
    fn requests(&self) -> anyhow::Result<(ExplainRequest, Option<ExplainRequest>)> {
        let complete =
            |request| ExplainRequest { cluster: self.source.cluster.clone(), limit: self.layout.limit, ..request };
        let app = |name: &str| {
            let is_whole = self.namespace.is_empty() || name.contains('/');
            let app = if is_whole { name.into() } else { format!("{}/{name}", self.namespace) };
            complete(ExplainRequest { app, ..ExplainRequest::default() })
        };
        let placed = |request: ExplainRequest| {
            let namespace = if request.namespace.is_empty() { &self.namespace } else { &request.namespace }.clone();
            complete(ExplainRequest { namespace, ..request })
        };
        let subject = self.subject.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join("/");
        Ok(match (&self.app, &self.object, subject.split_once('/')) {
            (Some(_), ..) if !subject.is_empty() => bail!("--app goes alone, or with two files"),
            (Some(name), ..) => (app(name), None),
            (_, Some(object), _) => (placed(object.clone()), None),
            (.., None) => (app(&subject), None),
            (.., Some((kind, name))) if APP_WORDS.contains(&&*kind.to_lowercase()) => (app(name), None),
            _ => (placed(object(&subject).map_err(anyhow::Error::msg)?), Some(app(&subject))),
        })
    }
}

fn ask(args: &Args) -> anyhow::Result<(ExplainResponse, usize)> {
    let (first, second) = args.requests()?;
    let retry = |answer: &ExplainResponse| second.as_ref().filter(|_| answer.objects.is_empty());
    let (request, answer) = args.source.ask(
        |summary| {
            let answer = summary.explain(&first)?;
            retry(&answer).map_or(Ok((&first, answer)), |second| Ok((second, summary.explain(second)?)))
        },
        async |mut client| {
            let answer = client.explain(first.clone()).await?;
            let Some(second) = retry(answer.get_ref()) else { return Ok(answer.map(|answer| (&first, answer))) };
            Ok(client.explain(second.clone()).await?.map(|answer| (second, answer)))
        },
    )?;
    let coverage = answer.coverage.unwrap_or_default();
    args.source.caution(&coverage);
    if answer.objects.is_empty() && first.app.is_empty() {
        let nor = second.as_ref().map(|second| format!(", nor an app {},", second.app)).unwrap_or_default();
        bail!("no {} named {}{nor} is among {}", first.kind, first.name, describe_coverage(&coverage));
    }
    Ok((answer, if request.app.is_empty() { usize::MAX } else { DECISIONS_PER_OBJECT }))
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<()> {
    let (answer, shown) = match args.files() {
        Some(files) => (pair::explain(files, args.app.as_deref(), &args.source)?, 1),
        None => ask(&args)?,
    };
    args.layout.print(&answer, Stories { answer: &answer, shown })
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
                write!(out, ": {} from {}", refreshes(*count), counted(*events, "event"))?;
            }
            writeln!(out)?;
            let mut later = None;
            for decision in decisions.iter().take(self.shown) {
                write_decision(out, decision, later.replace(decision))?;
            }
        }
        match more_objects {
            0 => Ok(()),
            more => writeln!(out, "\nAnd {}; see --limit.", counted((*more).into(), "more object")),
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
