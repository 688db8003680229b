//! Free loopback ports.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
};

use parking_lot::Mutex;

use crate::Error;

/// Picks a TCP port that is free on 127.0.0.1, and that this process has not been given before.
///
/// Another process can still take the port before the caller binds it.
pub fn free_port() -> Result<u16, Error> {
    static HANDED_OUT: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

    // Repeats stay bound until the end, so that the kernel must offer something else.
    let mut repeats = Vec::new();
    loop {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(Error::io("find a free port"))?;
        let port = listener
            .local_addr()
            .map_err(Error::io("find a free port"))?
            .port();
        if HANDED_OUT.lock().insert(port) {
            return Ok(port);
        }
        repeats.push(listener);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_port_is_handed_out_twice() {
        let ports: BTreeSet<u16> = (0..1000).map(|_| free_port().unwrap()).collect();
        assert_eq!(ports.len(), 1000);
    }
}
