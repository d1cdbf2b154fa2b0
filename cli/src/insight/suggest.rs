//! `refreshd suggest`: prints rules for the noise that is left.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
};

use refreshd::terminal;
use refreshd_proto::v1::{SuggestRequest, SuggestResponse, SuggestedRule};

use super::{Source, describe_advice, describe_coverage, refreshes};

/// Prints rules for the noise that is left, with the refreshes that each would save
#[derive(clap::Args, Debug)]
pub struct Args {
    /// How to print
    #[arg(long, short = 'o', value_enum, default_value_t)]
    format: Format,

    /// A field is noise once it has been seen to change this often on one object
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u32).range(3..))]
    min_changes: u32,

    #[command(flatten)]
    source: Source,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default)]
enum Format {
    /// A rules file for refreshd
    #[default]
    #[value(alias = "yaml")]
    Rules,
    /// What stock Argo CD can use of it
    ArgocdCm,
    /// For programs
    Json,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<()> {
    let request = SuggestRequest { cluster: args.source.cluster.clone(), min_changes: args.min_changes };
    let mut answer = args.source.ask(
        |summary| {
            let mut answer = summary.suggest(&request);
            // A recording's name for its one cluster need not be Argo CD's.
            if summary.cluster_count() == 1 {
                answer.rules.iter_mut().for_each(|rule| rule.clusters.clear());
            }
            Ok(answer)
        },
        async |mut client| client.suggest(request.clone()).await,
    )?;
    args.source.caution(answer.coverage.get_or_insert_default());
    Ok(match args.format {
        Format::Rules => terminal::print(RulesFile(&answer)),
        Format::ArgocdCm => terminal::print(ArgocdCm(&answer)),
        Format::Json => terminal::print_json(&answer),
    }?)
}

/// A YAML string in printable ASCII, which can neither end early nor steer a terminal.
fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.into(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Writes one line of comment, likewise.
fn comment(out: &mut fmt::Formatter<'_>, indent: &str, text: &str) -> fmt::Result {
    let escape = |character: char| match character {
        ' '..='~' => character.to_string(),
        _ => character.escape_default().to_string(),
    };
    writeln!(out, "{indent}# {}", text.chars().map(escape).collect::<String>())
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", "))
}

/// The glob that matches this text and no other.
fn literal(text: &str) -> String {
    let escape = |character: char| r"*?[]{}\!".contains(character).then_some('\\').into_iter().chain([character]);
    text.chars().flat_map(escape).collect()
}

fn saving(rule: &SuggestedRule) -> String {
    format!("{}{}", if rule.estimated { "about " } else { "" }, refreshes(rule.saves))
}

fn cautions(rule: &SuggestedRule) -> impl Iterator<Item = &'static str> {
    let lists = rule.whole_lists.then_some("Items come and go here, so it ignores a whole list.");
    lists
        .into_iter()
        .chain(rule.positional.then_some("It finds an item by its position; review it if the list changes."))
}

fn heading<'a>(
    out: &mut fmt::Formatter<'_>,
    answer: &SuggestResponse,
    rules: impl Iterator<Item = &'a SuggestedRule>,
) -> fmt::Result {
    let (coverage, saves) =
        (describe_coverage(&answer.coverage.unwrap_or_default()), rules.map(|rule| rule.saves).sum());
    comment(out, "", &format!("Of {coverage}, these rules would have saved {}.", indicatif::HumanCount(saves)))?;
    answer.advice.iter().try_for_each(|advice| comment(out, "", &describe_advice(advice)))
}

struct RulesFile<'a>(&'a SuggestResponse);

impl Display for RulesFile<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules = &self.0.rules;
        heading(out, self.0, rules.iter())?;
        writeln!(out, "apiVersion: refreshd/v1\nkind: Rules\nrules:{}", if rules.is_empty() { " []" } else { "" })?;
        for rule in rules {
            comment(out, "  ", &format!("Saves {}.", saving(rule)))?;
            cautions(rule).try_for_each(|caution| comment(out, "  ", caution))?;
            writeln!(out, "  - name: {}\n    match:", quoted(&rule.name))?;
            let [group, kind, namespace] = [&rule.group, &rule.kind, &rule.namespace].map(std::slice::from_ref);
            let matched = [
                ("clusters", &rule.clusters[..]),
                ("apiGroups", group),
                ("kinds", kind),
                ("namespaces", namespace),
                ("names", &rule.names),
            ];
            for (key, texts) in matched.into_iter().filter(|(_, texts)| !texts.is_empty()) {
                writeln!(out, "      {key}: {}", list(texts.iter().map(|text| literal(text))))?;
            }
            writeln!(out, "    ignore:")?;
            for (key, pointers) in [("jsonPointers", &rule.json_pointers), ("listOrder", &rule.list_order)] {
                if !pointers.is_empty() {
                    writeln!(out, "      {key}: {}", list(pointers))?;
                }
            }
        }
        Ok(())
    }
}

struct ArgocdCm<'a>(&'a SuggestResponse);

impl Display for ArgocdCm<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut by_target, mut left_out) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for rule in &self.0.rules {
            match target(rule) {
                Ok(target) => by_target.entry(target).or_default().push(rule),
                Err(why) => left_out.push(format!("Argo CD cannot use {} ({}): {why}.", rule.name, saving(rule))),
            }
        }
        heading(out, self.0, by_target.values().flatten().copied())?;
        left_out.iter().try_for_each(|line| comment(out, "", line))?;
        comment(out, "", "Add these keys to argocd-cm. Where it has one of them already, join the two lists.")?;
        writeln!(out, "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: argocd-cm")?;
        writeln!(out, "data:{}", if by_target.is_empty() { " {}" } else { "" })?;
        for (target, rules) in by_target {
            writeln!(out, "  resource.customizations.ignoreResourceUpdates.{target}: |\n    jqPathExpressions:")?;
            for rule in rules {
                comment(out, "    ", &format!("{} saves {}.", rule.name, saving(rule)))?;
                let limits = [
                    (!rule.tracked, UNTRACKED),
                    (!rule.clusters.is_empty(), "Argo CD cannot limit it to a cluster, so it holds in all."),
                    (!rule.list_order.is_empty(), "Argo CD cannot ignore a list's order, so it saves fewer."),
                ];
                let limits = limits.into_iter().filter_map(|(applies, text)| applies.then_some(text));
                limits.chain(cautions(rule)).try_for_each(|text| comment(out, "    ", text))?;
                writeln!(out, "    - {}", single_quoted(&expression(rule)))?;
            }
        }
        Ok(())
    }
}

const UNTRACKED: &str = "Argo CD cannot apply it to an untracked object, \
    until that has the annotation argocd.argoproj.io/ignore-resource-updates: \"true\".";

/// The end of the key for the rule's kind, or why Argo CD cannot use the rule.
fn target(rule: &SuggestedRule) -> Result<String, &'static str> {
    let fits_a_key = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    if rule.jq_paths.is_empty() {
        Err("it has no way to ignore only the order of a list")
    } else if !fits_a_key(&rule.group) || !fits_a_key(&rule.kind) {
        Err("its kind does not fit in a key")
    } else {
        // `_ConfigMap` leaves the stock key `ConfigMap` in force.
        Ok(format!("{}_{}", rule.group, rule.kind))
    }
}

/// Argo CD's keys name whole kinds, so the expression picks the objects.
fn expression(rule: &SuggestedRule) -> String {
    let is = |field: &str, text: &String| format!(".metadata.{field} == {}", serde_json::Value::from(text.as_str()));
    let names = rule.names.iter().map(|name| is("name", name)).collect::<Vec<_>>().join(" or ");
    let namespace = if rule.namespace.is_empty() {
        String::new()
    } else {
        format!("select({}) | ", is("namespace", &rule.namespace))
    };
    format!("{namespace}select({names}) | ({})", rule.jq_paths.join(", "))
}

/// Its odd characters are all inside jq strings, which take JSON's escapes, though not always in pairs.
fn single_quoted(expression: &str) -> String {
    let escape = |character: char| match character {
        '\'' => "''".into(),
        '\x7f'..='\u{ffff}' => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("'{}'", expression.chars().map(escape).collect::<String>())
}
