//! The daemon's certificate: loading it, following its renewals, and shaking hands with it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use prometheus_client::metrics::counter::Counter;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::model::{Code, Error, Result};

/// Reading two small files works however they are replaced: in place, by a rename, or by a swap of links.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The first byte of every TLS connection, and of no HTTP request.
const HANDSHAKE_RECORD: u8 = 22;

#[derive(Clone)]
pub struct Tls(Arc<Identity>);

struct Identity {
    files: Files,
    at_start: Contents,
    config: ArcSwap<ServerConfig>,
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
}

/// Of the certificate's file and the key's.
type Contents = Result<[Vec<u8>; 2]>;

pub enum Greeting {
    Secure(Box<TlsStream<TcpStream>>),
    /// The caller does not speak TLS. Nothing has been read yet.
    Plain(TcpStream),
}

impl Tls {
    pub fn load(certificate: PathBuf, key: PathBuf) -> Result<Self> {
        let files = Files { certificate, key };
        let at_start = files.read();
        let config = ArcSwap::from_pointee(files.configure(&at_start)?);
        Ok(Self(Arc::new(Identity { files, at_start, config })))
    }

    pub async fn greet(&self, stream: TcpStream) -> io::Result<Greeting> {
        let mut first = [HANDSHAKE_RECORD];
        stream.peek(&mut first).await?;
        if first != [HANDSHAKE_RECORD] {
            return Ok(Greeting::Plain(stream));
        }
        let stream = TlsAcceptor::from(self.0.config.load_full()).accept(stream).await?;
        Ok(Greeting::Secure(Box::new(stream)))
    }

    /// Gives new connections each renewed certificate. One that cannot be used is reported, and the old one stays.
    pub fn follow_files(&self, failures: Counter) -> impl Future<Output = ()> + use<> {
        let identity = self.0.clone();
        async move {
            let mut tried = identity.at_start.clone();
            let mut seen = identity.at_start.clone();
            loop {
                tokio::time::sleep(CHECK_EVERY).await;
                let reader = identity.clone();
                let Ok(now) = tokio::task::spawn_blocking(move || reader.files.read()).await else { return };
                // The two files are not replaced in one step, so a change must first stand still.
                if now == seen && now != tried {
                    match identity.files.configure(&now) {
                        Ok(config) => {
                            identity.config.store(Arc::new(config));
                            tracing::info!("loaded the renewed TLS certificate");
                        }
                        Err(error) => {
                            tracing::error!(%error, "the old TLS certificate is still in use");
                            failures.inc();
                        }
                    }
                    tried = now.clone();
                }
                seen = now;
            }
        }
    }
}

impl Files {
    fn read(&self) -> Contents {
        let read = |flag, path: &Path| {
            std::fs::read(path).map_err(|error| invalid(flag, path, &format!("cannot be read: {error}")))
        };
        Ok([read("--tls-cert", &self.certificate)?, read("--tls-key", &self.key)?])
    }

    /// No error quotes a file, which could be the key.
    fn configure(&self, contents: &Contents) -> Result<ServerConfig> {
        let [chain, key] = contents.as_ref().map_err(Error::clone)?;
        let bad_chain = |why: &str| invalid("--tls-cert", &self.certificate, why);
        let bad_key = |why: &str| invalid("--tls-key", &self.key, why);

        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|_| bad_chain("is not valid PEM"))?;
        if chain.is_empty() {
            return Err(bad_chain("holds no PEM certificate"));
        }
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| bad_key("holds no PEM private key").hint("the key must not have a passphrase"))?;

        #[expect(deprecated, reason = "async-nats is built on ring too, and the other provider needs cmake")]
        let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().expect("ring serves TLS 1.2 and 1.3");
        let mut config = builder.with_no_client_auth().with_single_cert(chain, key).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                bad_key(&format!("is not the key of the first certificate in {}", self.certificate.display()))
            }
            rustls::Error::InvalidCertificate(cause) => bad_chain(&format!("is no X.509 v3 certificate: {cause}")),
            _ => bad_key("cannot be used").hint("use RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519"),
        })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }
}

fn invalid(flag: &str, path: &Path, why: &str) -> Error {
    Error::new(Code::InvalidSetting, format!("{flag}: {} {why}", path.display()))
}
