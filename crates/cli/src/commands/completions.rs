//! Completions for shells, and for kubectl, which asks a program named `kubectl_complete-tributary`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::output;

pub const KUBECTL_COMPLETER: &str = "kubectl_complete-tributary";

pub fn for_shell(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tributary", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}

/// The last of `words` is the one being typed. The answer ends with a directive, which is 0 for "else offer files".
pub fn for_kubectl(words: &[String]) -> String {
    let (typed, earlier) = words.split_last().map_or(("", words), |(last, earlier)| (last, earlier));
    let mut root = Arguments::command();
    root.build();
    let command = earlier.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let shown = command.get_arguments().filter(|argument| !argument.is_hide_set());
    let candidates: Vec<String> = if typed.starts_with('-') {
        shown.filter_map(|argument| Some(format!("--{}", argument.get_long()?))).collect()
    } else {
        let values = shown.filter(|it| it.is_positional()).flat_map(|it| it.get_possible_values());
        let commands = command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name().to_owned());
        commands.chain(values.map(|value| value.get_name().to_owned())).collect()
    };
    candidates.iter().filter(|it| it.starts_with(typed)).map(|it| format!("{it}\n")).chain([":0\n".into()]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn offers_commands_flags_and_values() {
        let complete = |line: &str| super::for_kubectl(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(complete("-n lake su"), "suspend\n:0\n");
        assert_eq!(complete("resume web --ap"), "--apply\n:0\n");
        assert_eq!(complete("maintain trips cl"), "cluster\nclean\n:0\n");
    }
}
