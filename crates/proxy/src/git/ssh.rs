//! git over ssh. Inside, git starts a stand-in for ssh, which asks the proxy. The proxy runs the owner's real ssh, with
//! their keys, for git's two services alone, and reads a push just as it does over HTTPS.

use std::io::{self, BufRead, Read, Write};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, Command};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::protocol::{FLUSH, Push, TOO_LONG};
use super::{Allowed, REFUSED_PACK_TIME};
use crate::address::{clean_host, looks_private};
use crate::body::MOST_READ;
use crate::refusal::Rejection;
use crate::upstream::Stream;
use crate::{Origin, Proxy, locked};

pub(crate) const RELAY_HOST: &str = "ssh.sayso.invalid";
pub(crate) const FORGES: [&str; 6] =
    ["github.com", "ssh.github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"];
const SSH_FAILED: u8 = 255;

// The proxy answers in frames: one of these, four bytes of length, and the data.
const OUTPUT: u8 = 1;
const ERRORS: u8 = 2;
const STATUS: u8 = 3;
type Frames = mpsc::Sender<(u8, Vec<u8>)>;

/// The stand-in for ssh. Gives ssh's exit status.
pub fn relay_from_inside(proxy: &str, arguments: &[String]) -> io::Result<u8> {
    let mut socket = std::net::TcpStream::connect(proxy)?;
    socket.set_nodelay(true)?;
    write!(socket, "CONNECT {RELAY_HOST}:22 HTTP/1.1\r\n\r\n{}\n", serde_json::to_string(arguments)?)?;
    let mut replies = io::BufReader::new(socket.try_clone()?);
    while replies.read_line(&mut String::new())? > 2 {}
    std::thread::spawn(move || {
        let (mut input, mut buffer) = (io::stdin(), vec![0; 64 * 1024]);
        while input.read(&mut buffer).is_ok_and(|length| length > 0 && socket.write_all(&buffer[..length]).is_ok()) {}
        socket.shutdown(std::net::Shutdown::Write)
    });
    loop {
        let mut head = [0; 5];
        replies.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let mut data = vec![0; u32::from_be_bytes(length) as usize];
        replies.read_exact(&mut data)?;
        match kind {
            OUTPUT => io::stdout().write_all(&data).and_then(|()| io::stdout().flush())?,
            ERRORS => io::stderr().write_all(&data)?,
            _ => return Ok(data.first().copied().unwrap_or(SSH_FAILED)),
        }
    }
}

/// What git asked of ssh, rebuilt from plain parts so that nothing else reaches the real one.
#[derive(Debug, PartialEq, Eq)]
struct Call {
    user: Option<String>,
    host: String,
    port: Option<u16>,
    is_push: bool,
    path: String,
}

impl Call {
    fn parse(arguments: &[String]) -> Option<Self> {
        let [options @ .., destination, command] = arguments else { return None };
        let port = options.iter().skip_while(|word| *word != "-p").nth(1).map(|port| port.parse()).transpose().ok()?;
        let (user, host) =
            destination.split_once('@').map_or((None, destination.as_str()), |(user, host)| (Some(user), host));
        let (service, path) = command.split_once(' ')?;
        let path = path.strip_prefix('\'')?.strip_suffix('\'')?;
        let is_plain = |word: &str, also: &str| {
            !word.is_empty()
                && !word.starts_with('-')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c) || also.contains(c))
        };
        let is_git = matches!(service, "git-upload-pack" | "git-receive-pack");
        (is_git && is_plain(path, "/~+") && !path.contains("..") && user.is_none_or(|user| is_plain(user, "")))
            .then_some(())?;
        Some(Self {
            user: user.map(str::to_owned),
            host: clean_host(host)?,
            port,
            is_push: service == "git-receive-pack",
            path: path.to_owned(),
        })
    }

    fn destination(&self) -> String {
        self.user.as_ref().map_or(self.host.clone(), |user| format!("{user}@{}", self.host))
    }

    fn url(&self) -> String {
        let port = self.port.map(|port| format!(":{port}"));
        match (port, self.path.strip_prefix('/')) {
            (None, None) => format!("{}:{}", self.destination(), self.path),
            (port, absolute) => {
                format!("ssh://{}{}/{}", self.destination(), port.unwrap_or_default(), absolute.unwrap_or(&self.path))
            }
        }
    }

    fn command(&self) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args([
            "-T",
            "-a",
            "-x",
            "-o",
            "BatchMode=yes",
            "-o",
            "ClearAllForwardings=yes",
            "-o",
            "SendEnv=GIT_PROTOCOL",
        ]);
        if let Some(port) = self.port {
            ssh.args(["-p", &port.to_string()]);
        }
        let (service, version) = if self.is_push { ("receive", "version=0") } else { ("upload", "version=2") };
        ssh.env("GIT_PROTOCOL", version).arg(self.destination()).arg(format!("git-{service}-pack '{}'", self.path));
        ssh.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        ssh
    }
}

impl Proxy {
    pub(crate) async fn relay_ssh(&self, stream: impl Stream) {
        static AT_ONCE: Semaphore = Semaphore::const_new(8);
        let _turn = AT_ONCE.acquire().await;
        let (input, mut output) = tokio::io::split(stream);
        let (frames, mut queue) = mpsc::channel(4);
        let mut input = BufReader::new(input);
        let work = async move {
            let status = match self.run_ssh(&mut input, &frames).await {
                Ok(status) => status,
                Err(rejection) => {
                    let _ = frames.send((ERRORS, format!("{}\n", rejection.message).into_bytes())).await;
                    SSH_FAILED
                }
            };
            let _ = frames.send((STATUS, vec![status])).await;
            drop(frames);
            // Closing with unread input would reset the connection, and lose the last frames.
            let _ = timeout(Duration::from_secs(3), tokio::io::copy(&mut input, &mut tokio::io::sink())).await;
        };
        let deliver = async move {
            while let Some((kind, data)) = queue.recv().await {
                let _ = output.write_all(&[&[kind][..], &(data.len() as u32).to_be_bytes(), &data].concat()).await;
            }
        };
        tokio::join!(work, deliver);
    }

    async fn run_ssh(&self, input: &mut BufReader<impl AsyncRead + Unpin>, frames: &Frames) -> Result<u8, Rejection> {
        let mut line = String::new();
        let _ = timeout(Duration::from_secs(30), (&mut *input).take(8192).read_line(&mut line)).await;
        let call = serde_json::from_str::<Vec<String>>(&line).ok().and_then(|arguments| Call::parse(&arguments));
        let call = call.ok_or(Rejection::malformed("inside a run, git's ssh can only fetch and push"))?;
        self.supervisor.may_reach(&call.host)?;
        if !call.is_push {
            self.supervisor.may_read(&call.host)?;
        }
        // The owner's key may open far more than git on a host that is not known to be a forge.
        let is_known = self.settings.git_hosts.contains(&call.host) || FORGES.contains(&call.host.as_str());
        let is_alias = !call.host.contains(['.', ':']) && call.host != "localhost";
        if !is_known || (looks_private(&call.host) && !is_alias) {
            self.connect(&Origin { tls: false, host: call.host.clone(), port: call.port.unwrap_or(22) }).await?;
        }
        self.supervisor.credential_used(&format!("the ssh key for {}", call.host));
        let mut ssh = call.command().spawn().map_err(|error| Rejection::unreachable(&call.host, &error.into()))?;
        let (Some(to_server), Some(from_server), Some(errors)) =
            (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
        else {
            return Ok(SSH_FAILED);
        };

        let _writing = self.writing.read().await;
        let (report, mut decided) = (std::sync::Mutex::new(Vec::new()), None);
        let replies = async {
            let keep = |data: &[u8]| {
                let mut report = locked(&report);
                if call.is_push && report.len() < MOST_READ {
                    report.extend_from_slice(data);
                }
            };
            tokio::join!(pass_on(from_server, OUTPUT, frames, keep), pass_on(errors, ERRORS, frames, |_| ()));
        };
        let requests = async {
            if call.is_push {
                return self
                    .send_push(&call, input, to_server, frames, |push, allowed| {
                        locked(&report).clear();
                        decided = Some((push, allowed));
                    })
                    .await;
            }
            let _ = tokio::io::copy_buf(input, &mut { to_server }).await;
            std::future::pending().await
        };
        tokio::select! {
            () = replies => {}
            refused = requests => return refused,
        }
        if let Some((push, allowed)) = decided {
            let report = std::mem::take(&mut *locked(&report));
            self.finish_push(allowed, &push, &report).await;
        }
        Ok(ssh.wait().await.ok().and_then(|status| status.code()).map_or(SSH_FAILED, |code| code as u8))
    }

    /// Returns only if the push is not passed on.
    async fn send_push(
        &self,
        call: &Call,
        input: &mut BufReader<impl AsyncRead + Unpin>,
        mut server: ChildStdin,
        frames: &Frames,
        on_allowed: impl FnOnce(Push, Allowed),
    ) -> Result<u8, Rejection> {
        let mut head = Vec::new();
        let push = loop {
            if let Some(push) = Push::parse(&head).map_err(Rejection::malformed)? {
                break push;
            }
            if head.len() > MOST_READ || !input.read_buf(&mut head).await.is_ok_and(|length| length > 0) {
                return Err(Rejection::malformed(TOO_LONG));
            }
        };
        if push.updates.is_empty() {
            let _ = server.write_all(FLUSH).await;
        } else {
            match self.decide_push(&call.url(), &call.host, &push).await {
                Ok(allowed) => on_allowed(push, allowed),
                Err(rejection) => {
                    let _ = frames.send((OUTPUT, push.refusal(&rejection.message))).await;
                    let _ = timeout(REFUSED_PACK_TIME, tokio::io::copy_buf(input, &mut tokio::io::sink())).await;
                    return Ok(0);
                }
            }
            let _ = tokio::io::copy(&mut AsyncReadExt::chain(&head[..], input), &mut server).await;
        }
        drop(server);
        std::future::pending().await
    }
}

async fn pass_on(mut source: impl AsyncRead + Unpin, kind: u8, frames: &Frames, see: impl Fn(&[u8])) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(length @ 1..) = source.read(&mut buffer).await {
        see(&buffer[..length]);
        let _ = frames.send((kind, buffer[..length].to_vec())).await;
    }
}

#[cfg(test)]
mod tests {
    use super::Call;

    fn url(words: &[&str]) -> Option<String> {
        Call::parse(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>()).map(|call| call.url())
    }

    #[test]
    fn only_a_fetch_or_a_push_reaches_ssh() {
        assert_eq!(
            url(&["-o", "X=y", "git@GitHub.com", "git-receive-pack 'a/b.git'"]).unwrap(),
            "git@github.com:a/b.git"
        );
        assert_eq!(
            url(&["-p", "2222", "host.example", "git-upload-pack '/srv/b'"]).unwrap(),
            "ssh://host.example:2222/srv/b"
        );
        for command in [
            "ls",
            "git-lfs-authenticate 'a/b'",
            "git-upload-pack 'a' 'b'",
            "git-upload-pack '--help'",
            "git-upload-pack '$x'",
        ] {
            assert_eq!(url(&["git@github.com", command]), None, "{command}");
        }
        assert_eq!(url(&["-V", "git-upload-pack 'a'"]), None);
    }
}
