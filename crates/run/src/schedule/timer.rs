//! Installs and removes a schedule: a systemd user timer where there is a user manager, else a crontab line.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Cron;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    Systemd,
    Cron,
}

impl Scheduler {
    pub fn available() -> Result<Self> {
        if call("systemctl", &["--user", "show-environment"], "").is_ok() {
            return Ok(Self::Systemd);
        }
        let crontab = crate::paths::find_program("crontab".as_ref(), &crate::paths::search_path());
        crontab
            .map(|_| Self::Cron)
            .context("there is neither a systemd user manager nor a `crontab` here; install cron")
    }

    pub(super) fn install(self, name: &str, cron: &Cron, script: &Path) -> Result<()> {
        let script = script.to_str().filter(|path| !path.contains(|c: char| c.is_control() || "%\\\"'$".contains(c)));
        let script = script.context("the path of sayso's state holds a character that a schedule cannot")?;
        if self == Self::Cron {
            return edit_crontab(name, Some(format!("{cron} /bin/sh '{script}'")));
        }
        let calendars: String = cron.calendars().iter().map(|calendar| format!("OnCalendar={calendar}\n")).collect();
        let unit = format!("[Unit]\nDescription=sayso's armed job {name}\n");
        let service = format!(
            "{unit}\n[Service]\nType=oneshot\nExecStart=/bin/sh \"{script}\"\nKillMode=mixed\nSuccessExitStatus=75 76\n"
        );
        let timer = format!("{unit}\n[Timer]\n{calendars}AccuracySec=1s\n\n[Install]\nWantedBy=timers.target\n");
        gate::write_atomically(&unit_file(name, "service")?, service.as_bytes())?;
        gate::write_atomically(&unit_file(name, "timer")?, timer.as_bytes())?;
        call("systemctl", &["--user", "daemon-reload"], "")?;
        call("systemctl", &["--user", "enable", "--now", &format!("sayso-{name}.timer")], "").map(drop)
    }

    pub(super) fn remove(self, name: &str) -> Result<()> {
        if self == Self::Cron {
            return edit_crontab(name, None);
        }
        let disabled = call("systemctl", &["--user", "disable", "--now", &format!("sayso-{name}.timer")], "");
        let existed = fs::remove_file(unit_file(name, "timer")?).is_ok();
        let _ = fs::remove_file(unit_file(name, "service")?);
        if existed { disabled.map(drop) } else { Ok(()) }
    }
}

fn unit_file(name: &str, kind: &str) -> Result<PathBuf> {
    let home = std::env::home_dir().context("there is no home folder; set HOME")?;
    Ok(crate::paths::in_home(&home, ".config/systemd/user").join(format!("sayso-{name}.{kind}")))
}

fn edit_crontab(name: &str, line: Option<String>) -> Result<()> {
    let table = match call("crontab", &["-l"], "") {
        // Any other failure must not be taken for an empty table, which would then replace the real one.
        Err(error) if ["no crontab", "No such file"].iter().any(|words| error.to_string().contains(words)) => {
            String::new()
        }
        table => table?,
    };
    let mark = format!(" # sayso {name}");
    let others = table.lines().filter(|line| !line.ends_with(&mark)).map(str::to_owned);
    let table: String = others.chain(line.map(|line| line + &mark)).map(|line| line + "\n").collect();
    call("crontab", &["-"], &table).map(drop)
}

fn call(program: &str, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes())).transpose()?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}
