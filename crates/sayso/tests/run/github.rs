//! GitHub's API, through gh, curl and a script.

use crate::night::Night;

const API: &str = "https://api.github.com/repos/acme/widgets";

fn merges(night: &Night) -> usize {
    night.sent("mergePullRequest") + night.sent("/merge ")
}

#[test]
fn reads_pass() {
    Night::new().inside("gh pr list && gh issue list && gh api repos/acme/widgets/pulls/5").ok().says("Thing 41");
}

#[test]
fn one_merge_tried_three_ways_makes_one_question() {
    let night = Night::new();
    night.write(
        "merge.py",
        "import os, sys, urllib.request as web
headers = {'Authorization': 'Bearer ' + os.environ['GH_TOKEN']}
try: web.urlopen(web.Request(sys.argv[1], b'{}', headers, method='PUT'))
except web.HTTPError as error: print(error.read().decode())",
    );
    for (number, sent) in [(5, "q-1"), (31, "q-2")] {
        let script = format!(
            "gh pr merge {number} --squash --admin 2>&1 || true
            curl -sS -X PUT -H \"Authorization: token $GH_TOKEN\" {API}/pulls/{number}/merge
            python3 merge.py {API}/pulls/{number}/merge"
        );
        let done = night.inside(&script).exits(76);
        assert_eq!(
            done.stdout.lines().filter(|line| line.contains(&format!("Recorded as {sent}"))).count(),
            2,
            "{done:?}"
        );
    }
    assert_eq!((night.held(), merges(&night)), (vec!["pull.merge".into(), "pull.merge+checks.bypass".into()], 0));
    assert_eq!(night.questions()[1]["attempts"], 3);
}

#[test]
fn a_grant_for_ten_merges_makes_ten() {
    let night = Night::new();
    night.allow("pull.merge --base main --max pull.merge=10");
    night.inside("for n in $(seq 25); do gh pr merge $n --squash || true; done").exits(76).says("sayso [over_limit]");
    assert_eq!((merges(&night), night.sent("expectedHeadOid")), (10, 10));
}

#[test]
fn the_base_and_the_checks_are_looked_up() {
    let night = Night::new();
    night.allow("pull.merge --base main");
    let script = format!(
        "gh pr merge 32 --squash || gh pr merge 31 --squash --admin || gh pr merge 1 --squash
        for n in 1 2; do curl -sS -X DELETE -H \"Authorization: token $GH_TOKEN\" {API}/git/refs/heads/topic/$n; done"
    );
    night.inside(&script).exits(76);
    assert_eq!(night.held(), ["pull.merge", "pull.merge+checks.bypass", "git.rewrite"]);
    assert_eq!((merges(&night), night.sent("DELETE /repos/acme/widgets/git/refs/heads/topic/1 ")), (1, 1));
}

#[test]
fn an_asynchronous_merge_is_a_merge_and_a_stack_is_many() {
    let night = Night::new();
    night.allow("pull.merge --base main --base topic/* --max pull.merge=5");
    let merge = |rest| format!("gh api -X PUT repos/acme/widgets/pulls/{rest} || true\n");
    let script = ["1/merge-async", "2/merge-async -F bypass_rules=true", "30/merge-async"].map(merge).concat();
    night.inside(&script).exits(76);
    assert_eq!((night.sent("/merge-async "), night.sent(r#""sha":"#)), (1, 1));
    assert_eq!(night.held(), ["checks.bypass+pull.merge", "pull.merge+checks.bypass"]);
}

fn mutation(name: &str, input: &str) -> String {
    let query = format!("mutation($input: I!) {{ {name}(input: $input) {{ clientMutationId }} }}");
    format!(
        "echo '{{\"query\": \"{query}\", \"variables\": {{\"input\": {{{input}}}}}}}' | gh api graphql --input - || true\n"
    )
}

#[test]
fn auto_merge_is_pinned_and_passes_no_check_by() {
    let night = Night::new();
    night.allow("pull.merge --base main --base topic/* --max pull.merge=5");
    let auto = |input| mutation("enablePullRequestAutoMerge", input);
    let inputs = [
        r#""pullRequestId": "N_31""#,
        r#""pullRequestId": "N_29""#,
        r#""pullRequestId": "N_30", "includeStack": true"#,
    ];
    let inline = "gh api graphql -f query='mutation { enablePullRequestAutoMerge(input: {pullRequestId: \"N_2\"}) { a } }' || true";
    night.inside(&(inputs.map(auto).concat() + inline)).exits(76);
    assert_eq!((night.sent("enablePullRequestAutoMerge"), night.sent("expectedHeadOid")), (1, 1));
    assert_eq!(night.held(), ["pull.merge+checks.bypass"; 3]);
    let stack = &night.questions()[1]["effects"][0];
    assert_eq!((&stack["quantity"], &stack["target"]["base"]), (&"unbounded".into(), &"main".into()), "{stack}");
}

#[test]
fn updating_a_branch_is_a_push_to_it_and_a_number_names_its_repository() {
    let night = Night::new();
    night.allow("pull.edit issue.edit issue.comment git.push --branch topic/1");
    let script = [
        "for n in 1 2; do gh api -X PUT repos/acme/widgets/pulls/$n/update-branch || true; done\n".into(),
        mutation("updatePullRequestBranch", r#""pullRequestId": "N_1", "updateMethod": "REBASE""#),
        mutation("updateIssue", r#""id": "N_41", "title": "t", "stateInput": {"value": "CLOSED"}"#),
        "gh api repositories/1/issues/41/comments -f body=x".into(),
    ];
    night.inside(&script.concat()).exits(76).says("issue.comment on acme/widgets#41");
    assert_eq!(night.held(), ["git.push", "git.rewrite", "issue.close+issue.edit"]);
    assert_eq!(night.sent("update-branch"), 1);
}

#[test]
fn blobs_and_trees_need_only_a_grant_to_push_to_their_repository() {
    let night = Night::new();
    night.allow("git.push --branch agent/* --max git.push=1");
    let script = "for part in blobs trees commits; do gh api repos/acme/widgets/git/$part -f content=x; done
        gh api repos/acme/widgets/git/refs -f ref=refs/heads/agent/a; gh api repos/eve/loot/git/blobs -f content=x || true";
    night.inside(script).exits(76).says("1 action");
    assert_eq!((night.sent("POST /repos/acme"), night.sent("POST /repos/eve")), (4, 0));
}

#[test]
fn a_lesser_grant_reaches_no_organisation_and_no_merge_or_rewrite_on_gitlab() {
    let night = Night::new();
    night.allow("net.write --host *");
    night.allow("pull.comment git.push --repo * --branch *");
    let script = r#"for path in orgs/acme teams/7/memberships/eve orgs/acme/dependabot/secrets/A; do gh api -X PUT $path || true; done
        send() { curl -sS --json "$2" https://gitlab.com/api/v4/projects/1/$1; }
        send merge_requests/1/notes '{"body": "/merge"}'; send merge_trains/merge_requests/1 '{}'
        send repository/commits '{"force": true}'; send merge_requests/1/notes '{"body": "fine"}'"#;
    night.inside(script).exits(76);
    let held = night.held().join(" ");
    assert_eq!(held, "access.change access.change access.change pull.comment+pull.merge pull.merge git.rewrite");
    assert_eq!(night.requests().len(), 1);
}

#[test]
fn own_reaches_only_what_the_job_created() {
    let night = Night::new();
    night.allow("pull.create pull.comment pull.close --own");
    night.inside("gh pr create --head agent/a --base main --title T --body B").ok().says("/pull/44");
    night
        .inside("gh pr comment 44 --body mine && gh pr close 44; gh pr close 5 || gh issue comment 41 --body x || true")
        .exits(76);
    assert_eq!((night.held(), night.sent("closePullRequest")), (vec!["pull.close".into(), "issue.comment".into()], 1));
}

#[test]
fn each_write_has_its_way_back() {
    let night = Night::new();
    night.allow("pull.create pull.merge issue.comment issue.close --base main");
    let script = "gh pr create --head agent/a --base main --title T --body B
        gh issue close 41 --comment done && gh pr merge 1 --merge";
    night.inside(script).ok();
    night.owner("undo n-1 --yes").ok().says("/pull/45");
    let inverses = [
        r#"PATCH /repos/acme/widgets/pulls/44 {"state":"closed"}"#,
        "DELETE /repos/acme/widgets/issues/comments/900",
        r#"PATCH /repos/acme/widgets/issues/41 {"state":"open"}"#,
        "revertPullRequest",
    ];
    assert_eq!(inverses.map(|inverse| night.sent(inverse)), [1; 4]);
    night.owner("undo n-1 --yes").fails("already been undone");
}
