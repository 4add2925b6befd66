//! Unix domain sockets: who is at the other end, and listening in private.

use std::fs::Permissions;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

/// The effective user of the process that connected, as the kernel recorded it.
pub fn peer_user_id(stream: &UnixStream) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: !0, gid: !0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the call is told the size of the place for its answer.
    let status = unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut length)
    };
    if status == 0 { Ok(peer.uid) } else { Err(io::Error::last_os_error()) }
}

/// Listens at `path`, in place of whatever was there. The socket appears by a rename, when it is ready and only its
/// owner can use it.
pub fn listen_in_private(path: &Path) -> io::Result<UnixListener> {
    let draft = path.with_added_extension("tmp");
    _ = std::fs::remove_file(&draft);
    let listener = UnixListener::bind(&draft)?;
    // In a folder with the set-group-id bit, a new file has the folder's group.
    // SAFETY: the call has no precondition.
    let own_group = std::os::unix::fs::lchown(&draft, None, Some(unsafe { libc::getegid() }));
    let published = own_group
        .and_then(|()| std::fs::set_permissions(&draft, Permissions::from_mode(0o600)))
        .and_then(|()| std::fs::rename(&draft, path));
    published.inspect_err(|_| _ = std::fs::remove_file(&draft)).map(|()| listener)
}

/// Makes `accept` fail with `InvalidInput` from now on, also in a thread that waits in it.
pub fn stop_listening(listener: &UnixListener) {
    // SAFETY: the descriptor is open.
    unsafe { libc::shutdown(listener.as_raw_fd(), libc::SHUT_RDWR) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_socket_knows_its_peer_and_can_be_stopped() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        std::fs::write(&path, "stale").unwrap();
        let listener = listen_in_private(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let _client = UnixStream::connect(&path).unwrap();
        assert_eq!(peer_user_id(&listener.accept().unwrap().0).unwrap(), crate::process::effective_user_id());
        stop_listening(&listener);
        assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}
