//! The requests of the attach API. A request is a list of texts in UTF-8, each ended by a zero byte:
//!
//! | Version | Texts |
//! |---|---|
//! | 1 | `1`, the operation, and three arguments |
//! | 2 | `2`, the bytes of the rest, the operation with its options after a space, and any number of arguments |
//!
//! A reply is a line with a status, and then text up to the end of the connection.

use std::io::{self, BufRead, Read};

pub const LATEST_VERSION: u32 = 2;
const MOST_BYTES: usize = 256 << 10;

/// The status of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Failed = -1,
    UnknownVersion = 101,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: Status,
    pub text: String,
}

impl Reply {
    pub fn failed(reason: impl std::fmt::Display) -> Self {
        Self { status: Status::Failed, text: format!("{reason}\n") }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub operation: String,
    arguments: Vec<String>,
}

impl Request {
    pub fn read(input: impl BufRead) -> Result<Self, Reply> {
        let mut input = input.take(MOST_BYTES as u64);
        let mut texts = match read_text(&mut input)?.as_str() {
            "1" => (0..4).map(|_| read_text(&mut input)).collect::<Result<Vec<_>, _>>()?,
            "2" => {
                let size = read_text(&mut input)?.parse().ok().filter(|&size| size > 0);
                let size: u64 = size.ok_or_else(|| Reply::failed("The request's size is not a positive number"))?;
                if size > input.limit() {
                    return Err(too_large());
                }
                let mut body = input.take(size);
                std::iter::from_fn(|| (body.limit() > 0).then(|| read_text(&mut body))).collect::<Result<_, _>>()?
            }
            _ => {
                return Err(Reply { status: Status::UnknownVersion, text: "Unknown version of the protocol\n".into() });
            }
        };
        // No option has an effect: a reply is always sent whole.
        let operation = texts.remove(0).split(' ').next().unwrap_or_default().into();
        Ok(Self { operation, arguments: texts })
    }

    /// The protocol does not tell an empty argument from a missing one.
    pub fn argument(&self, index: usize) -> Option<&str> {
        self.arguments.get(index).map(String::as_str).filter(|text| !text.is_empty())
    }
}

fn too_large() -> Reply {
    Reply::failed(format_args!("The request is too large: the limit is {} KiB", MOST_BYTES >> 10))
}

fn read_text(input: &mut io::Take<impl BufRead>) -> Result<String, Reply> {
    let mut bytes = Vec::new();
    input.read_until(0, &mut bytes).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Reply::failed("The request did not arrive in time"),
        _ => Reply::failed(format_args!("The request cannot be read: {error}")),
    })?;
    if bytes.pop() != Some(0) {
        return Err(match input.limit() {
            0 => {
                Reply::failed(format_args!("A text goes on past the request's size, or past {} KiB", MOST_BYTES >> 10))
            }
            _ => Reply::failed("The request is incomplete"),
        });
    }
    String::from_utf8(bytes).map_err(|_| Reply::failed("The request is not in UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_give_the_same_request() {
        for bytes in ["1\0jcmd\0é\0\0\0", "2\x0020\0jcmd streaming=1\0é\0"] {
            let request = Request::read(bytes.as_bytes()).unwrap();
            assert_eq!((&*request.operation, request.argument(0), request.argument(1)), ("jcmd", Some("é"), None));
        }
    }

    #[test]
    fn a_bad_request_is_told_why() {
        let endless = [b"1\0".as_slice(), &[b'a'; MOST_BYTES]].concat();
        for (bytes, status, part) in [
            (&b""[..], Status::Failed, "incomplete"),
            (b"3\0", Status::UnknownVersion, "version"),
            (b"1\0jcmd\0", Status::Failed, "incomplete"),
            (b"1\0\xff\0\0\0\0", Status::Failed, "UTF-8"),
            (b"2\x000\0", Status::Failed, "positive"),
            (b"2\0-4\0", Status::Failed, "positive"),
            (b"2\x00999999999999\0", Status::Failed, "too large"),
            (b"2\x003\0jcmd\0", Status::Failed, "past the request's size"),
            (b"2\x009\0jcmd\0", Status::Failed, "incomplete"),
            (&endless, Status::Failed, "256 KiB"),
        ] {
            let reply = Request::read(bytes).unwrap_err();
            assert!(reply.status == status && reply.text.contains(part), "{reply:?}");
        }
    }
}
