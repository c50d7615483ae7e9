//! etcd, and enough of its gRPC API to put and to watch.

use axum::http::Request;
use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};

use crate::Result;
use crate::servers::{Core, Server, command, folder, free_address};

pub struct Etcd {
    pub server: Server,
    address: String,
}

impl Etcd {
    pub async fn start() -> Result<Self> {
        let address = free_address()?;
        let peer = format!("http://{}", free_address()?);
        let url = format!("http://{address}");
        let mut command = command("etcd", Core::Any)?;
        command.args(["--name", "n", "--data-dir", "data", "--initial-cluster", &format!("n={peer}")]);
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
        command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
        Ok(Self { server: Server::start(command, folder()?, format!("{url}/health")).await?, address })
    }

    pub async fn connect(&self) -> Result<Client> {
        let socket = tokio::net::TcpStream::connect(&self.address).await?;
        socket.set_nodelay(true)?;
        let (requests, connection) = h2::client::handshake(socket).await?;
        tokio::spawn(connection);
        Ok(Client { requests, address: self.address.clone() })
    }
}

/// A protobuf field of bytes.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let mut encoded = vec![number << 3 | 2];
    let mut length = bytes.len();
    while length >= 0x80 {
        encoded.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&encoded, &[length as u8][..], bytes].concat()
}

/// One connection.
pub struct Client {
    requests: SendRequest<Bytes>,
    address: String,
}

impl Client {
    async fn call(&self, method: &str, message: &[u8], is_last: bool) -> Result<(ResponseFuture, SendStream<Bytes>)> {
        let request = Request::post(format!("http://{}/etcdserverpb.{method}", self.address));
        let request = request.header("content-type", "application/grpc").header("te", "trailers").body(())?;
        let (response, mut body) = self.requests.clone().ready().await?.send_request(request, false)?;
        body.send_data([&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into(), is_last)?;
        Ok((response, body))
    }

    pub async fn put(&self, key: &str, value: &str) -> Result<()> {
        let message = [field(1, key.as_bytes()), field(2, value.as_bytes())].concat();
        let mut answer = self.call("KV/Put", &message, true).await?.0.await?.into_body();
        receive(&mut answer).await?;
        match answer.trailers().await? {
            Some(trailers) if trailers.get("grpc-status").is_some_and(|status| status == "0") => Ok(()),
            trailers => Err(format!("etcd refused a put: {trailers:?}").into()),
        }
    }

    /// A watch that etcd has confirmed. It lasts as long as both halves do.
    pub async fn watch(&self, key: &str) -> Result<(RecvStream, SendStream<Bytes>)> {
        let (response, requests) = self.call("Watch/Watch", &field(1, &field(1, key.as_bytes())), false).await?;
        let mut changes = response.await?.into_body();
        receive(&mut changes).await.map(|()| (changes, requests))
    }
}

/// Waits for one whole message. No caller has a second one under way.
pub async fn receive(stream: &mut RecvStream) -> Result<()> {
    let mut message = Vec::new();
    while message
        .first_chunk()
        .is_none_or(|&[_, a, b, c, d]| message.len() < 5 + u32::from_be_bytes([a, b, c, d]) as usize)
    {
        let piece = stream.data().await.ok_or("etcd ended a call with no answer")??;
        stream.flow_control().release_capacity(piece.len())?;
        message.extend(piece);
    }
    Ok(())
}
