//! Forwards TCP connections, and cuts them on a signal.

use std::net::SocketAddr;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

pub struct Backend {
    pub address: SocketAddr,
    /// A change ends the connection.
    pub cut: watch::Receiver<()>,
}

/// Passes each connection to the first of `backends` that accepts it, or else closes it.
pub async fn forward(listener: TcpListener, backends: impl Fn() -> Vec<Backend>) {
    let mut connections = JoinSet::new();
    while let Ok((caller, _)) = listener.accept().await {
        connections.spawn(relay(caller, backends()));
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(mut caller: TcpStream, backends: Vec<Backend>) -> std::io::Result<()> {
    for mut backend in backends {
        let Ok(mut callee) = TcpStream::connect(backend.address).await else {
            continue;
        };
        caller.set_nodelay(true)?;
        callee.set_nodelay(true)?;
        tokio::select! {
            _ = copy_bidirectional(&mut caller, &mut callee) => {}
            _ = backend.cut.changed() => {}
        }
        break;
    }
    Ok(())
}
