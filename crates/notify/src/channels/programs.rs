//! The desktop, and the owner's own command. No shell is involved.

use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::message::Notification;

const DESKTOP_BYTES: usize = 600;
const APPLESCRIPT: &str = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";

pub(super) async fn desktop(message: &Notification, folder: &Path) -> Result<()> {
    let (title, text) = (message.title.as_str(), message.text(DESKTOP_BYTES));
    if cfg!(target_os = "macos") {
        return run("osascript", &["-e", APPLESCRIPT, title, &text], folder, String::new()).await;
    }
    // notify-send reads backslash escapes in the body, and the desktop reads markup there.
    let text = text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    run("notify-send", &["--app-name=sayso", "--", title, &text], folder, String::new()).await
}

pub(super) async fn run(program: &str, arguments: &[impl AsRef<str>], folder: &Path, input: String) -> Result<()> {
    // With files in place of pipes, the program need not read its input, and may leave a child running.
    let (mut stdin, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind())?;
    let mut command = tokio::process::Command::new(program);
    command.args(arguments.iter().map(AsRef::as_ref)).current_dir(folder).kill_on_drop(true);
    command.stdin(stdin).stdout(Stdio::null()).stderr(stderr.try_clone()?);
    let status = command.status().await.with_context(|| format!("{program} cannot be started"))?;
    let mut said = Vec::new();
    stderr.rewind().and_then(|()| stderr.take(1000).read_to_end(&mut said))?;
    ensure!(status.success(), "{program} failed ({status}) {}", String::from_utf8_lossy(&said));
    Ok(())
}
