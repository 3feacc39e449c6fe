//! Why a sandbox could not be made here. In a container each attempt costs a rebuild, so all causes are named at once.

use std::fs;
use std::path::Path;

use super::sys;
use super::view::mount_points;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    Seccomp,
    AppArmor,
    MaskedProc,
    PowerlessRoot,
    RestrictedByAppArmor,
    /// A kernel setting, and the value that turns user namespaces on.
    TurnedOff(&'static str),
}

/// How each kind of engine is told to lift an obstacle. `None` means that it needs nothing.
struct Flags {
    docker: &'static str,
    podman: Option<&'static str>,
    /// A key of `devcontainer.json`, and an item of its list.
    devcontainer: (&'static str, &'static str),
}

/// What this process sees of its own surroundings.
#[derive(Default)]
struct Surroundings {
    is_container: bool,
    has_seccomp_filter: bool,
    apparmor_profile: String,
    is_proc_masked: bool,
    has_signal_scope: bool,
    is_powerless_root: bool,
    /// The kernel's settings for user namespaces, in the order of [`SETTINGS`].
    settings: [String; 3],
}

const SETTINGS: [&str; 3] =
    ["kernel/apparmor_restrict_unprivileged_userns", "kernel/unprivileged_userns_clone", "user/max_user_namespaces"];

/// The kernel keeps these folders empty, so a mount on one hides nothing.
pub(super) fn is_proc_masked() -> bool {
    let hides_nothing =
        ["/proc", "/proc/sys/fs/binfmt_misc", "/proc/fs/nfsd", "/proc/xen", "/proc/openprom"].map(Path::new);
    mount_points()
        .unwrap_or_default()
        .iter()
        .any(|point| point.starts_with("/proc") && !hides_nothing.contains(&&**point))
}

impl Surroundings {
    fn here() -> Self {
        let read = |file: &str| fs::read_to_string(file).unwrap_or_default().trim().to_owned();
        let status = read("/proc/self/status");
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
        let may_map_root = u64::from_str_radix(field("CapEff:"), 16).is_ok_and(|set| set >> 31 & 1 == 1);
        let version: Vec<u32> =
            read("/proc/sys/kernel/osrelease").split('.').map_while(|part| part.parse().ok()).collect();
        let is_proc_masked = is_proc_masked();
        Self {
            is_container: is_proc_masked
                || ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists()),
            has_seccomp_filter: field("Seccomp:") == "2",
            apparmor_profile: read("/proc/self/attr/current"),
            is_proc_masked,
            // An old profile refuses Landlock's calls along with the rest.
            has_signal_scope: sys::signal_scope()
                .map_or_else(|error| error.raw_os_error() == Some(libc::EPERM) && version >= vec![6, 12], |_| true),
            is_powerless_root: rustix::process::geteuid().is_root() && !may_map_root,
            settings: SETTINGS.map(|name| read(&format!("/proc/sys/{name}"))),
        }
    }

    /// `errno` is what the attempt failed with. Only that tells a filter that refuses from one that does not.
    fn obstacles(&self, errno: Option<i32>) -> Vec<Obstacle> {
        let [restricted, may_clone, most] = self.settings.each_ref().map(String::as_str);
        let is_refused = matches!(errno, Some(libc::EPERM | libc::ENOSYS | libc::EACCES));
        let is_unprofiled = self.apparmor_profile == "unconfined";
        let has_engines_profile =
            self.apparmor_profile.ends_with("(enforce)") && !self.apparmor_profile.starts_with("sayso");
        let all = [
            (
                Obstacle::Seccomp,
                self.is_container && self.has_seccomp_filter && is_refused && errno != Some(libc::EACCES),
            ),
            (Obstacle::AppArmor, self.is_container && (has_engines_profile || (restricted == "1" && is_unprofiled))),
            (Obstacle::MaskedProc, self.is_proc_masked && !self.has_signal_scope),
            (Obstacle::PowerlessRoot, self.is_powerless_root),
            (Obstacle::RestrictedByAppArmor, !self.is_container && restricted == "1" && is_unprofiled && is_refused),
            (Obstacle::TurnedOff("kernel.unprivileged_userns_clone=1"), may_clone == "0"),
            (Obstacle::TurnedOff("user.max_user_namespaces=15000"), most == "0"),
        ];
        all.into_iter().filter(|(_, applies)| *applies).map(|(obstacle, _)| obstacle).collect()
    }
}

impl Obstacle {
    fn sentence(self) -> String {
        match self {
            Self::Seccomp => "The container's seccomp profile forbids namespaces. Save sayso's, on the host:\n    \
                sayso run --container-profile seccomp > sayso-seccomp.json"
                .into(),
            Self::AppArmor => "The container's AppArmor profile forbids mounts. Load sayso's, on the host:\n    \
                sayso run --container-profile apparmor | sudo apparmor_parser -r"
                .into(),
            Self::MaskedProc => "Parts of /proc are masked, which needs Linux 6.12 or later with Landlock. Unmasked, the \
                container's root can change the host's kernel settings."
                .into(),
            Self::PowerlessRoot => "Root cannot make a user namespace without CAP_SETFCAP. Any other user can.".into(),
            Self::RestrictedByAppArmor => "AppArmor restricts user namespaces here. Install sayso's profile:\n    \
                sayso run --apparmor-profile | sudo tee /etc/apparmor.d/sayso && sudo apparmor_parser -r /etc/apparmor.d/sayso"
                .into(),
            Self::TurnedOff(setting) => format!("User namespaces are off. Turn them on, on the host: sudo sysctl {setting}"),
        }
    }

    fn flags(self) -> Option<Flags> {
        let same = |flag, devcontainer| Flags { docker: flag, podman: Some(flag), devcontainer };
        Some(match self {
            // A devcontainer has no good place for a profile's file.
            Self::Seccomp => Flags {
                docker: "--security-opt seccomp=sayso-seccomp.json",
                podman: None,
                devcontainer: ("securityOpt", "seccomp=unconfined"),
            },
            Self::AppArmor => {
                same("--security-opt apparmor=sayso-container", ("securityOpt", "apparmor=sayso-container"))
            }
            Self::MaskedProc => Flags {
                docker: "--security-opt systempaths=unconfined",
                podman: Some("--security-opt 'unmask=/proc/*'"),
                devcontainer: ("securityOpt", "systempaths=unconfined"),
            },
            Self::PowerlessRoot => same("--cap-add SETFCAP", ("capAdd", "SETFCAP")),
            Self::RestrictedByAppArmor | Self::TurnedOff(_) => return None,
        })
    }
}

/// Whole lines, or nothing if no cause is known.
pub(crate) fn remedies(errno: Option<i32>) -> String {
    explain(&Surroundings::here().obstacles(errno))
}

fn explain(obstacles: &[Obstacle]) -> String {
    let mut lines: Vec<_> = obstacles.iter().map(|obstacle| format!("- {}", obstacle.sentence())).collect();
    let flags: Vec<_> = obstacles.iter().filter_map(|obstacle| obstacle.flags()).collect();
    if !flags.is_empty() {
        let podman: Vec<_> = flags.iter().filter_map(|flags| flags.podman).collect();
        let list = |key| {
            let items: Vec<_> =
                flags.iter().filter(|flags| flags.devcontainer.0 == key).map(|it| it.devcontainer.1).collect();
            (!items.is_empty()).then(|| format!("{key:?}: {items:?}"))
        };
        lines.extend([
            "Then start the container with:".into(),
            format!("  Docker             {}", flags.iter().map(|flags| flags.docker).collect::<Vec<_>>().join(" ")),
            format!(
                "  Podman             {}",
                if podman.is_empty() { "its default profile".into() } else { podman.join(" ") }
            ),
            format!(
                "  devcontainer.json  {}",
                ["securityOpt", "capAdd"].into_iter().filter_map(list).collect::<Vec<_>>().join(", ")
            ),
        ]);
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_refusal_names_every_obstacle_of_a_container() {
        let docker = Surroundings {
            is_container: true,
            has_seccomp_filter: true,
            apparmor_profile: "docker-default (enforce)".into(),
            is_proc_masked: true,
            settings: ["1", "", ""].map(Into::into),
            ..Surroundings::default()
        };
        let said = explain(&docker.obstacles(Some(libc::EPERM)));
        let lines = r#"["seccomp=unconfined", "apparmor=sayso-container", "systempaths=unconfined"]"#;
        assert!(
            said.contains(lines) && said.contains("unmask=/proc/*") && !said.contains("--apparmor-profile"),
            "{said}"
        );
        let podman = Surroundings { apparmor_profile: String::new(), ..docker };
        assert_eq!(podman.obstacles(None), [Obstacle::MaskedProc]);
    }

    #[test]
    fn the_remedy_fits_the_kernels_setting() {
        for (settings, remedy) in [
            (["1", "", ""], "tee /etc/apparmor.d/sayso"),
            (["", "0", ""], "unprivileged_userns_clone=1"),
            (["", "", "0"], "max_user_namespaces=15000"),
        ] {
            let host = Surroundings {
                apparmor_profile: "unconfined".into(),
                settings: settings.map(Into::into),
                ..Default::default()
            };
            assert!(explain(&host.obstacles(Some(libc::EPERM))).contains(remedy), "{remedy}");
        }
    }
}
