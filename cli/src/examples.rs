//! The examples that end each subcommand's help.

use clap::Command;

/// A subcommand, and for each example what it is for and what to type. Lines fit 80 columns, since help is wrapped.
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    (
        "watch",
        &[
            ("A live report on the current context's cluster", "refreshd watch"),
            (
                "Five minutes of one namespace, kept for later",
                "refreshd watch -n shop --duration 5m --record events.zst",
            ),
        ],
    ),
    (
        "replay",
        &[
            ("What would be skipped under Argo CD's settings", "refreshd replay events.zst --config argocd.yaml"),
            (
                "What new rules would change",
                "refreshd replay events.zst --config argocd.yaml \\\n    --against argocd.yaml rules.yaml",
            ),
        ],
    ),
    (
        "top",
        &[
            ("In a recording", "refreshd top --events events.zst --config argocd.yaml"),
            ("In a running service, by field", "refreshd top --server http://127.0.0.1:9090 --by field"),
        ],
    ),
    (
        "explain",
        &[
            ("What keeps refreshing an app", "refreshd explain --events events.zst --config argocd.yaml --app shop"),
            ("One object's last decisions", "refreshd explain --server http://127.0.0.1:9090 --object Pod/shop/web-0"),
            ("Whether an edit would refresh", "refreshd explain old.yaml new.yaml --config argocd.yaml"),
        ],
    ),
    (
        "suggest",
        &[
            ("As a rules file", "refreshd suggest --events events.zst --config argocd.yaml > rules.yaml"),
            ("As keys for argocd-cm", "refreshd suggest --server http://127.0.0.1:9090 --format argocd-cm"),
        ],
    ),
    (
        "check",
        &[
            ("In CI, failing on warnings too", "refreshd check --config argocd.yaml rules.yaml --strict"),
            ("With policy tests", "refreshd check --config rules.yaml --cases cases.yaml"),
        ],
    ),
    (
        "serve",
        &[
            ("On loopback, with a policy from files", "refreshd serve --config argocd.yaml rules.yaml"),
            (
                "As one of several replicas, following Argo CD's own objects",
                "refreshd serve --kube --redis redis://redis:6379 --listen 0.0.0.0:9090 \\\n    \
             --tls-cert tls.crt --tls-key tls.key --identities identities.yaml",
            ),
        ],
    ),
    (
        "proxy",
        &[
            (
                "For the kubeconfig's clusters, only counting",
                "refreshd proxy --ca ca/ --config argocd.yaml --observe-only",
            ),
            (
                "In a pod, for all of Argo CD's clusters",
                "refreshd proxy --kube --cluster-secrets --ca ca/ \\\n    --listen 0.0.0.0:9443 --password-file password",
            ),
        ],
    ),
    (
        "proxy-secret",
        &[(
            "For the cluster Secret named eu",
            "kubectl -n argocd get secret eu -o yaml |\n    \
         refreshd proxy-secret - --url http://refreshd-proxy:9443 --ca ca/ \\\n    \
         --password-file password",
        )],
    ),
    (
        "create-secrets",
        &[(
            "A certificate and a token",
            "refreshd create-secrets -n argocd --tls refreshd-tls \\\n    --dns-name refreshd.argocd.svc --token eu-token",
        )],
    ),
    ("schema", &[("For an editor's YAML plug-in", "refreshd schema > rules.schema.json")]),
    (
        "completions",
        &[
            ("In ~/.bashrc", r#"eval "$(refreshd completions bash)""#),
            ("For zsh, in a folder of $fpath", "refreshd completions zsh > ~/.zfunc/_refreshd"),
        ],
    ),
];

/// Adds them, and lists the subcommands in the order above, which is that of a first use.
pub fn add_to(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    EXAMPLES.iter().enumerate().fold(command, |command, (place, (name, examples))| {
        let examples: Vec<_> = examples.iter().map(|(purpose, line)| format!("  # {purpose}\n  {line}")).collect();
        let help = format!("{heading}Examples:{heading:#}\n{}", examples.join("\n\n"));
        command.mut_subcommand(name, |subcommand| subcommand.display_order(place).after_help(help))
    })
}
