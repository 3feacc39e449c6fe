//! Messages, with open files attached, between the supervisor and the helper.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Ending, Layout, Program};

/// The kernel's limit for one message.
const MOST_FILES: usize = 253;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    Build(Layout),
    /// Follows a layout that has awaited folders.
    Finish(Layout),
    Start(Program),
    /// For the program's own process group.
    Signal(i32),
    /// For every process of the run.
    SignalAll(i32),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    /// Comes with the sockets, the terminal if there is one, and the layers in memory if there is a scratch folder.
    Built {
        terminal: bool,
        scratch: Option<std::path::PathBuf>,
    },
    Failed {
        cause: String,
        errno: Option<i32>,
    },
    /// The program was stopped by this signal.
    Paused(i32),
    /// Nothing of the run is left alive.
    Ended(Ending),
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[BorrowedFd]) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(|_| io::ErrorKind::InvalidData)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() && !attached.push(SendAncillaryMessage::ScmRights(files)) {
        return Err(io::Error::other("too many forwarded ports"));
    }
    let length = body.len().to_ne_bytes();
    retry_on_intr(|| sendmsg(socket, &[IoSlice::new(&length)], &mut attached, SendFlags::empty()))?;
    socket.write_all(&body)
}

pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::WAITALL;
    #[cfg(target_os = "linux")]
    let flags = flags | RecvFlags::CMSG_CLOEXEC;
    let received = retry_on_intr(|| recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut attached, flags))?;
    if received.bytes < length.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut files = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            files.extend(rights);
        }
    }
    #[cfg(not(target_os = "linux"))]
    files.iter().try_for_each(|file| rustix::io::fcntl_setfd(file, rustix::io::FdFlags::CLOEXEC))?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, files))
}
