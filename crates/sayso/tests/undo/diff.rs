//! `sayso diff`.

use crate::common::SAYSO;
use crate::rig::ignoring;

#[test]
fn a_runs_patch_makes_the_same_change_again() {
    let scratch = ignoring(".env");
    scratch
        .sh("printf 'a\\r\\nb' > 'two words'; echo K=1 > .env; echo x > gone; echo x > tool; echo x > link; : > empty");
    let script =
        "echo more >> README.md; printf 'a\\r\\nc' > 'two words'; echo K=2 > .env; rm gone empty; chmod +x tool
        ln -sf README.md link; mkdir new; echo 1 > new/$'caf\\351\\t\"'; git config user.name Run";
    scratch.inside(script).ok();
    let after = scratch.everything();
    scratch
        .run("diff n-1 README.md")
        .ok()
        .says("--- a/README.md\n+++ b/README.md\n@@ -1 +1,2 @@\n widgets\n+more\n")
        .never_says(".env");
    scratch.sh(&format!("{SAYSO} diff n-1 > ../patch; {SAYSO} undo n-1 --yes; git apply ../patch"));
    assert_eq!(scratch.everything(), after);
}

#[test]
fn an_items_patch_names_what_it_cannot_show() {
    let scratch = ignoring("");
    scratch.sh("printf '\\0' > binary; truncate -s 600M large; echo work > README.md");
    scratch.act("rm binary large; git checkout -q .");
    let shown = scratch.run("diff a-1").ok().says("-work\n+widgets").says("Binary files a/binary and /dev/null differ");
    shown.says("Files a/large and /dev/null differ, and are too large to show");
    scratch.run("diff a-1 binery").ok().says("no files there");
    scratch.run("undo a-1 binery --yes").ok().says("nothing to put back there").never_says("as it was");
    scratch.run("diff a-9").fails("a-9");
}
