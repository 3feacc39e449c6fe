//! However SQL or GraphQL is laid out, what it changes is found, and what it only quotes is not.

mod common;

use common::{Project, quoted, runner};
use consent::Capability;
use proptest::prelude::*;
use proptest::sample::select;
use sayso_effects::{Request, github};

#[test]
fn sql_has_the_effects_of_its_statements_and_no_others() {
    let project = Project::new();
    let statements = vec![
        ("SELECT~'it''s; DROP TABLE t'", None),
        ("select~\"delete\"~from~t~for~update", None),
        ("SELECT~$x$ '; TRUNCATE t; $x$", None),
        ("SELECT~E'\\'; DROP TABLE t'", None),
        ("EXPLAIN~DELETE~FROM~t", None),
        ("drop~TABLE~t", Some(Capability::DbDestroy)),
        ("WITH~a~AS~(~DELETE~FROM~t~RETURNING~*)~SELECT~1", Some(Capability::DbDestroy)),
        ("ALTER~TABLE~t~ADD~c~int", Some(Capability::DbMigrate)),
        ("Update~t~SET~a~=~';'", Some(Capability::DbWrite)),
        ("GRANT~DELETE~ON~t~TO~u", Some(Capability::AccessChange)),
    ];
    let gaps = vec![" ", "\n", "\r\n\t", "/* it's; */", " -- drop table t; '\n", "/* /* ' */ ; */"];
    let scripts = prop::collection::vec((select(statements), select(gaps)), 1..6);
    let check = |script: Vec<((&str, Option<Capability>), &str)>| {
        let text: String = script.iter().map(|((words, _), gap)| format!("~{words}~;").replace('~', gap)).collect();
        let wanted: std::collections::BTreeSet<_> = script.iter().filter_map(|((_, effect), _)| *effect).collect();
        let report = project.shell(&format!("psql -c {}", quoted(&text)));
        prop_assert_eq!(wanted, report.effects.iter().map(|effect| effect.capability).collect(), "{}", text);
        Ok(())
    };
    runner(400).run(&scripts, check).unwrap();
}

#[test]
fn graphql_has_its_mutations_and_no_others() {
    let operations = vec![
        ("query~Q~{~mutation:~viewer~{~login~}~}", None),
        ("{~search(query:~\"} mutation { x \\\" }\")~{~issueCount~}~}", None),
        ("fragment~F~on~Issue~{~closeIssue:~id~}", None),
        ("mutation~{~closeIssue(input:~{issueId:~\"I\"})~{~issue~{~id~}~}~}", Some("closeIssue")),
        (
            "mutation~M($a:~In~=~{b:~1})~{~viewer:~mergePullRequest(input:~$a)~@skip(if:~false)~}",
            Some("mergePullRequest"),
        ),
        ("mutation~{~addComment(input:~{body:~\"\"\"\" } ) \"\"\"})~}", Some("addComment")),
    ];
    let gaps = vec![" ", ",", "\r\n", "# mutation { \"\n", "#}\r", "\u{feff}"];
    let documents = prop::collection::vec((select(operations), select(gaps)), 1..5);
    let check = |document: Vec<((&str, Option<&str>), &str)>| {
        let text: String = document.iter().map(|((words, _), gap)| format!("{words}~").replace('~', gap)).collect();
        let body = serde_json::json!({"query": text, "variables": {"a": {"pullRequestId": "P"}}}).to_string();
        let request = Request { method: "POST", url: "https://api.github.com/graphql", body: Some(body.as_bytes()) };
        let found: Vec<_> = github::calls(&request).unwrap().into_iter().map(|call| call.mutation).collect();
        let wanted: Vec<_> =
            document.iter().filter_map(|((_, field), _)| *field).map(|field| Some(field.into())).collect();
        prop_assert_eq!(found, wanted, "{}", text);
        Ok(())
    };
    runner(400).run(&documents, check).unwrap();
}
