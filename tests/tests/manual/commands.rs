//! The commands in the manual and in the help.

use std::{env, fs, path::Path, process::Command};

use refreshd_tests::{
    Process,
    kubernetes::{ADMIN, Kubernetes},
    refreshd, succeed, wait_until,
};
use tempfile::TempDir;

use crate::pages::{ROOT, pages};

/// Has `refreshd` parse each of its command lines in a script, up to a `--help` that keeps it from running.
fn parse(script: &str) -> usize {
    let script = script.replace("\\\n", " ");
    let lines = script.lines().filter(|line| line.contains("refreshd ")).filter_map(shlex::split);
    let mut parsed = 0;
    for words in lines {
        for command in words.split(|word| word == "|") {
            if let Some(("refreshd", arguments)) = command.split_first().map(|(first, rest)| (first.as_str(), rest)) {
                let arguments = arguments.iter().take_while(|word| !word.starts_with(['>', '<', '&']) && *word != "--");
                succeed(refreshd().args(arguments).arg("--help"));
                parsed += 1;
            }
        }
    }
    parsed
}

#[test]
fn refreshd_knows_the_flags_of_the_commands_that_cannot_be_run() {
    assert!(pages().iter().flat_map(|page| page.blocks("sh")).map(parse).sum::<usize>() > 10);
}

#[test]
fn every_subcommand_has_completion_and_examples_that_fit_a_terminal() {
    let help = succeed(refreshd().arg("--help").env("COLUMNS", "500"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(names.len() > 10);
    let completion = succeed(refreshd().args(["completions", "bash"]));
    let offer = format!(
        "{completion}\nCOMP_WORDS=(refreshd ''); COMP_CWORD=1; _refreshd refreshd '' refreshd; echo \"${{COMPREPLY[*]}}\""
    );
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, offer).unwrap();
    let offered = succeed(Command::new("bash").arg(script.path()));

    for name in names {
        assert!(offered.split_whitespace().any(|word| word == name), "{name} is not among {offered}");
        let examples = |columns| {
            let help = succeed(refreshd().args([name, "--help"]).env("COLUMNS", columns));
            help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("{name} has no examples")).1.to_owned()
        };
        assert_eq!(examples("80"), examples("500"));
        assert!(parse(&examples("80")) > 0, "{name}");
    }
}

/// A folder with the files that the manual takes for granted.
fn working_folder() -> TempDir {
    let (folder, files) = (TempDir::new().unwrap(), "cp -R \"$0\"/examples . && mkdir rules tmp");
    let files =
        format!("{files} && cp examples/policy/rules.yaml rules && cp examples/lab/events.jsonl.zst events.zst");
    succeed(Command::new("bash").args(["-c", &files, ROOT]).current_dir(&folder));
    folder
}

/// Runs a script until it ends, or until a server that it starts is listening.
fn run(script: &str, folder: &Path, cluster: &Kubernetes) -> String {
    assert!(!script.contains("://") && !script.contains("listen"), "a block that is run names no address:\n{script}");
    let script = script.replace("/tmp/", &format!("{}/tmp/", folder.display()));
    let binary = Path::new(refreshd().get_program()).with_file_name("");
    let mut bash = Command::new("bash");
    bash.args([
        "-euo",
        "pipefail",
        "-c",
        &format!("trap 'echo \"ended with $?\"' EXIT; trap 'echo >&2' DEBUG\n{script}"),
    ])
    .current_dir(folder);
    bash.env_clear().env("PATH", format!("{}:{}", binary.display(), env::var("PATH").unwrap())).env("HOME", folder);
    bash.env("KUBECONFIG", cluster.kubeconfig(ADMIN)).env("REFRESHD_LISTEN", "127.0.0.1:0");
    let process = Process::spawn(&mut bash);
    let has = |text| process.output().contains(text);
    let is_done = || has("ended with ") || has("\"listening\"");
    // Each command starts with a line of output, and so gets a deadline of its own.
    while !is_done() {
        let printed = process.output().len();
        wait_until(&script, || is_done() || process.output().len() > printed);
    }
    assert!(has("ended with 0\n") || !has("ended with "), "{script}");
    process.output()
}

#[tokio::test]
async fn the_commands_that_can_be_run_succeed_and_print_what_their_page_shows() {
    let cluster = Kubernetes::with_argo_cd_kinds().await;
    run("kubectl create --filename examples/lab/config.yaml", working_folder().path(), &cluster);
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut shown = 0;
    for page in pages() {
        let folder = working_folder();
        let output: String = page.blocks("sh run").map(|script| run(script, folder.path(), &cluster)).collect();
        let printed: Vec<_> = output.lines().map(words).collect();
        for line in page.blocks("text output").flat_map(str::lines).map(words).filter(|line| line != "...") {
            assert!(line.is_empty() || printed.contains(&line), "{page} shows\n{line}\nwhich is not in\n{output}");
            shown += 1;
        }
    }
    assert!(shown > 0);
}
