//! The `[audit]` table of `sayso.toml`.

use crate::project::{Project, summary};
use crate::samples::{GATE, UNGATED};

#[test]
fn excluded_paths_are_not_audited_and_other_tables_are_left_to_the_gate() {
    let settings = "\u{feff}[[never]]\r\ncapability = 'deploy'\r\n[audit]\r\nexclude = ['demos/'] # not shipped\r\n";
    let project = Project::new(&[("sayso.toml", settings), ("demos/fix.sh", UNGATED), ("fix.sh", UNGATED)]);
    assert_eq!(summary(&project.report(&[])), [format!("fix.sh:2 fail {GATE}")]);
}

#[test]
fn a_fault_names_its_line() {
    for (settings, cause) in [
        ("[audit]\n\nexlude = []\n", "unknown field `exlude`"),
        ("[audit]\n\ngates = 'check'\n", "expected a sequence"),
        ("[audit]\n\ngates = = 3\n", ""),
    ] {
        let output = Project::new(&[("sayso.toml", settings)]).audit(&[]);
        assert_eq!((output.status, output.stdout.as_str()), (2, ""));
        assert!(output.stderr.contains("sayso.toml:3: ") && output.stderr.contains(cause), "{}", output.stderr);
    }
}
