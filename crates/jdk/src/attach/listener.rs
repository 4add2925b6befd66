//! The socket that tools connect to. Each connection has a thread of its own and carries one request, so neither a slow
//! client nor a long command holds up another.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::protocol::{Reply, Request};

const NAME: &str = "Attach Listener";
const MOST_CONNECTIONS: usize = 32;
const TIME_FOR_REQUEST: Duration = Duration::from_secs(10);

/// It stops listening when it is dropped.
pub struct Listener(Arc<UnixListener>);

impl Listener {
    pub fn start(path: &Path, answer: fn(Request) -> Reply) -> io::Result<Self> {
        let socket = Arc::new(os::socket::listen_in_private(path)?);
        let listener = Self(socket.clone());
        std::thread::Builder::new().name(NAME.into()).spawn(move || accept_all(&socket, answer))?;
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        os::socket::stop_listening(&self.0);
    }
}

/// The user who runs the VM, and root, may attach.
pub fn is_trusted(user: u32) -> bool {
    user == 0 || user == os::process::effective_user_id()
}

fn accept_all(socket: &UnixListener, answer: fn(Request) -> Reply) {
    // Each connection that is being served holds a clone.
    let served = Arc::new(());
    loop {
        let stream = match socket.accept() {
            Ok((stream, _)) => Arc::new(stream),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            // The process may be out of descriptors for now.
            Err(_) => {
                std::thread::sleep(Duration::from_millis(200));
                continue;
            }
        };
        let refusal = if !os::socket::peer_user_id(&stream).is_ok_and(is_trusted) {
            "Only the user who runs the VM may attach to it"
        } else if Arc::strong_count(&served) > MOST_CONNECTIONS {
            "Too many tools are attached"
        } else {
            let (stream, held) = (stream.clone(), served.clone());
            match std::thread::Builder::new().name(NAME.into()).spawn(move || serve(&stream, answer, held)) {
                Ok(_) => continue,
                Err(_) => "The VM cannot start a thread for the request",
            }
        };
        send(&stream, &Reply::failed(refusal));
    }
}

fn serve(stream: &UnixStream, answer: fn(Request) -> Reply, _held: Arc<()>) {
    let input = BufReader::new(Until { stream, deadline: Instant::now() + TIME_FOR_REQUEST });
    send(stream, &Request::read(input).map_or_else(|refusal| refusal, answer));
}

/// A client that has left is no error.
fn send(mut stream: &UnixStream, Reply { status, text }: &Reply) {
    _ = writeln!(stream, "{}", *status as i32).and_then(|()| stream.write_all(text.as_bytes()));
    // Closing with input unread would give the client an error in place of the reply's end. No more can come now.
    if stream.shutdown(Shutdown::Both).is_ok() {
        _ = io::copy(&mut stream, &mut io::sink());
    }
}

/// Reads until a deadline, however slowly the bytes come.
struct Until<'a> {
    stream: &'a UnixStream,
    deadline: Instant,
}

impl Read for Until<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        self.stream.set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
        self.stream.read(into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_request_ends_at_its_deadline() {
        let (mut client, stream) = UnixStream::pair().unwrap();
        client.write_all(b"1\0jcm").unwrap();
        let input = BufReader::new(Until { stream: &stream, deadline: Instant::now() + Duration::from_millis(20) });
        assert_eq!(Request::read(input), Err(Reply::failed("The request did not arrive in time")));
    }
}
