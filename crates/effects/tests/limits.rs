//! No text panics, overflows the stack or runs without end, and text past a limit is never free.

mod common;

use common::{Project, quoted, runner};
use consent::Capability;
use proptest::prelude::*;
use sayso_effects::{Classifier, Request, shell};

fn has(project: &Project, command: &str, capability: Capability) -> bool {
    project.shell(command).effects.iter().any(|effect| effect.capability == capability)
}

#[test]
fn text_past_a_limit_is_opaque() {
    let project = Project::new();
    let nested =
        ["(", "$(", "${a:-", "{ ", "\"$(", "if a; then ", "<(", "$((", "a=(", "f() ", "eval ", "sudo ", "xargs env "];
    let mut texts: Vec<String> = nested.iter().map(|opener| opener.repeat(3000) + "x").collect();
    texts.push("#".repeat(shell::MAX_BYTES + 1));
    texts.push("a ".repeat(shell::MAX_WORDS + 1));
    texts.push(format!("a=xx; {}", "a=$a$a; b=$a; ".repeat(64) + "$a"));
    texts.push(format!("{}:{}", "for a in {1..200}; do ".repeat(6), "; done".repeat(6)));
    texts.push((0..40).map(|at| format!("f{at}() {{ f{0}; f{0}; }}; ", at + 1)).collect::<String>() + "f0");
    let wide = [("echo ", "$a", ""), ("echo ", "{,}{,}{,}{,}{,}{,}{,}{,}{,} ", ""), ("echo ", "{a,b}''", "")];
    let inner = [("psql -c '", "drop a;", "'"), ("psql -c 'with ", "(alter ", "'"), ("node -e '", "exec(", "'")];
    let others = [("mongosh --eval '", ".a", "'"), ("make -f - <<<'", "a:a\n", "'"), ("find ", "a ", "-delete")];
    for (start, unit, end) in [wide, inner, others].concat() {
        texts.push(format!("{start}{}{end}", unit.repeat(500_000 / unit.len())));
    }
    for text in texts {
        assert!(has(&project, &text, Capability::Opaque), "{}", &text[..40]);
    }
}

#[test]
fn a_long_document_is_only_data() {
    let text = format!("cat > notes <<'E'\n{}E\n", "git push --force $(rm -rf ~) (((\n".repeat(20_000));
    assert_eq!(Project::new().shell(&text).effects, []);
}

#[test]
fn any_mix_of_syntax_is_survived() {
    let project = Project::new();
    let pieces = r#"' " ` $ $( ${ $(( ) )) } { ( ; ;; & && | || < > << <<- E \ # é 𐀀 = a a= ~ * [ ] [[ ]] , .. : - -c -e -- % / @ ! \0 \x $'
        if then fi for in do done while case esac function eval echo printf cd rm git push psql python3 make just find xargs curl gh api"#;
    let pieces: Vec<&str> = pieces.split_whitespace().chain([" "; 24]).chain(["\n", "\0", "\u{100000}"]).collect();
    let texts = prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat());
    let check = |text: String| {
        let quoted = quoted(&text);
        ["Makefile", "justfile", "Taskfile.yml"]
            .iter()
            .for_each(|file| project.write(file, &format!("{text}\na:\n\t{text}")));
        project.shell(&text);
        project.shell(&format!("psql -c {quoted}; mysql -e {quoted}; node -e {quoted}; make a; just a; task a"));
        let body = serde_json::json!({"query": format!("mutation {{{text}")}).to_string();
        Classifier::new(&project).http(&Request {
            method: "POST",
            url: "api.github.com/graphql",
            body: Some(body.as_bytes()),
        });
        Classifier::new(&project).http(&Request { method: "POST", url: &text, body: Some(text.as_bytes()) });
        // Whatever it says, quoted text is data.
        prop_assert_eq!(project.shell(&format!("git commit -m {quoted}")).effects, []);
        Ok(())
    };
    runner(600).run(&texts, check).unwrap();
}

#[test]
fn no_nesting_of_wrappers_hides_a_push() {
    let project = Project::new();
    let wrappers = vec![
        "( % )",
        "{ %; }",
        "echo \"$( % )\"",
        "cat <( % )",
        "if x; then %; fi",
        "x || { %; }",
        "for i in 1; do %; done",
        "f() { %; }; f",
        "case $x in a) %;; esac",
        "while x; do %; done",
        "x | { %; }",
        ": ${u:-$( % )}",
        "bash -c @",
        "eval @",
        "echo @ | sh",
        "env A=1 timeout 5 sh -ec @",
        "find . -exec sh -c @ \\;",
        "trap @ EXIT",
        "sh <<< @",
        "ls | xargs -I^ bash -c @",
    ];
    let check = |chosen: Vec<&str>| {
        let wrap = |inner: String, wrapper: &&str| match wrapper.contains('@') {
            true => wrapper.replace('@', &quoted(&inner)),
            false => wrapper.replace('%', &inner),
        };
        let text = chosen.iter().fold("git push".to_owned(), wrap);
        prop_assert!(has(&project, &text, Capability::GitPush) || has(&project, &text, Capability::Opaque), "{text}");
        Ok(())
    };
    runner(500).run(&prop::collection::vec(prop::sample::select(wrappers), 1..5), check).unwrap();
}
