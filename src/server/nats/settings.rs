//! Where the server is, and how to log in to it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use async_nats::rustls::pki_types::pem::PemObject;
use async_nats::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use async_nats::{ConnectOptions, ServerAddr};
use clap::builder::BoolishValueParser;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use crate::model::{Code, Error, Result};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "messaging")]
pub struct Settings {
    /// Publish events to this server: nats://HOST:PORT or tls://HOST:PORT, or several joined by commas
    #[arg(long, env = "PROMPTD_NATS", hide_env_values = true, value_name = "URL")]
    nats: Option<SecretString>,
    /// Also answer resolve and render requests. Whoever may subscribe to their subjects sees the tokens in them
    #[arg(long, env = "PROMPTD_NATS_API", value_parser = BoolishValueParser::new())]
    nats_api: bool,
    /// The first token of every subject; in capitals, also the start of the stream's name
    #[arg(long, env = "PROMPTD_NATS_PREFIX", default_value = "promptd", value_name = "WORD")]
    pub(super) nats_prefix: String,
    /// Log in as this user
    #[arg(long, env = "PROMPTD_NATS_USER", value_name = "NAME", requires = "nats_password")]
    nats_user: Option<String>,
    /// The user's password. Prefer the variable: other users of the machine can see flags
    #[arg(long, env = "PROMPTD_NATS_PASSWORD", hide_env_values = true, value_name = "SECRET", requires = "nats_user")]
    nats_password: Option<SecretString>,
    /// Log in with this token. Prefer the variable here too
    #[arg(long, env = "PROMPTD_NATS_TOKEN", hide_env_values = true, value_name = "SECRET")]
    nats_token: Option<SecretString>,
    /// Log in with the JWT and seed in this .creds file
    #[arg(long, env = "PROMPTD_NATS_CREDS", hide_env_values = true, value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// Log in with the nkey seed in this file
    #[arg(long, env = "PROMPTD_NATS_NKEY", hide_env_values = true, value_name = "FILE")]
    nats_nkey: Option<PathBuf>,
    /// Require TLS, and trust the authorities in this PEM file instead of the system's
    #[arg(long, env = "PROMPTD_NATS_CA", value_name = "FILE")]
    nats_ca: Option<PathBuf>,
    /// Require TLS, and present the client certificate in this PEM file
    #[arg(long, env = "PROMPTD_NATS_CERT", value_name = "FILE", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// The PEM file with that certificate's private key
    #[arg(long, env = "PROMPTD_NATS_KEY", hide_env_values = true, value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
}

#[derive(PartialEq)]
enum Login {
    Password(String, String),
    Token(String),
    Creds(PathBuf),
    Nkey(PathBuf),
}

/// Settings that have been checked.
pub struct NatsEndpoint {
    /// Without credentials, since the client library logs them.
    pub servers: Vec<ServerAddr>,
    pub answers_requests: bool,
    login: Option<Login>,
    authorities: Option<PathBuf>,
    certificate: Option<(PathBuf, PathBuf)>,
}

/// Never repeats the value: a secret is easily given where the name of its file belongs.
fn invalid(flag: &str, cause: impl Display) -> Error {
    Error::new(Code::InvalidSetting, format!("{flag}: {cause}"))
}

impl Settings {
    /// `None` if NATS is off.
    pub(super) fn target(&self) -> Result<Option<NatsEndpoint>> {
        let Some(urls) = self.nats.as_ref().map(ExposeSecret::expose_secret).filter(|urls| !urls.is_empty()) else {
            return if self.nats_api { Err(invalid("--nats-api", "it needs --nats URL")) } else { Ok(None) };
        };
        if self.nats_api && tracing::enabled!(target: "async_nats::connection", tracing::Level::TRACE) {
            let cause = "at the level `trace` the NATS client would log each request, with its token";
            return Err(invalid("--log", cause).hint("add `,async_nats=debug` to the filter"));
        }
        let (servers, mut logins): (Vec<_>, Vec<_>) = urls.split(',').map(split_url).collect::<Result<_>>()?;
        let exposed = |secret: &SecretString| secret.expose_secret().to_owned();
        let password = self.nats_user.clone().zip(self.nats_password.as_ref().map(exposed));
        logins.extend([
            password.map(|(user, password)| Login::Password(user, password)),
            self.nats_token.as_ref().map(exposed).map(Login::Token),
            self.nats_creds.clone().map(Login::Creds),
            self.nats_nkey.clone().map(Login::Nkey),
        ]);
        let mut logins = logins.into_iter().flatten();
        let login = logins.next();
        if logins.any(|other| Some(other) != login) {
            return Err(invalid("--nats", "give one way to log in: a password, a token, a creds file or an nkey"));
        }
        let target = NatsEndpoint {
            servers,
            answers_requests: self.nats_api,
            login,
            authorities: self.nats_ca.clone(),
            certificate: self.nats_cert.clone().zip(self.nats_key.clone()),
        };
        target.options()?;
        Ok(Some(target))
    }
}

/// The address, and the `user:password@` or `token@` that it held.
fn split_url(url: &str) -> Result<(ServerAddr, Option<Login>)> {
    let wrong = || invalid("--nats", "an address is nats://HOST:PORT or tls://HOST:PORT");
    let server: ServerAddr = url.trim().parse().map_err(|_| wrong())?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = server.username().map(|user| match server.password() {
        Some(password) => Login::Password(decoded(user), decoded(password)),
        None => Login::Token(decoded(user)),
    });
    let mut url = server.into_inner();
    url.set_username("").and(url.set_password(None)).map_err(|()| wrong())?;
    // An unescaped `/`, `?` or `#` in a password leaves the rest of it after the host.
    let is_bare = matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none();
    let server = ServerAddr::from_url(url).ok().filter(|server| is_bare && !server.is_websocket());
    Ok((server.ok_or_else(wrong)?, login))
}

impl NatsEndpoint {
    /// Reads the files anew, so that a renewed credential is used from the next connection.
    pub fn options(&self) -> Result<ConnectOptions> {
        let read = |flag, path| {
            std::fs::read_to_string(path).map_err(|error| invalid(flag, format!("cannot read the file: {error}")))
        };
        let mut options = match &self.login {
            None => ConnectOptions::new(),
            Some(Login::Password(user, password)) => {
                ConnectOptions::with_user_and_password(user.clone(), password.clone())
            }
            Some(Login::Token(token)) => ConnectOptions::with_token(token.clone()),
            Some(Login::Creds(path)) => ConnectOptions::with_credentials(&read("--nats-creds", path)?)
                .map_err(|_| invalid("--nats-creds", "the file does not hold a user's JWT and seed"))?,
            Some(Login::Nkey(path)) => {
                let text = read("--nats-nkey", path)?;
                let seed = text.lines().map(str::trim).find(|line| line.starts_with("SU"));
                let seed =
                    seed.ok_or_else(|| invalid("--nats-nkey", "the file has no user seed, which starts `SU`"))?;
                ConnectOptions::with_nkey(seed.into())
            }
        };
        // Either of these also makes the client refuse a server without TLS.
        if let Some(path) = &self.authorities {
            check_pem::<CertificateDer>("--nats-ca", path)?;
            options = options.add_root_certificates(path.clone());
        }
        if let Some((certificate, key)) = &self.certificate {
            check_pem::<CertificateDer>("--nats-cert", certificate)?;
            check_pem::<PrivateKeyDer>("--nats-key", key)?;
            options = options.add_client_certificate(certificate.clone(), key.clone());
        }
        Ok(options)
    }
}

fn check_pem<T: PemObject>(flag: &str, path: &Path) -> Result<()> {
    T::from_pem_file(path).map(drop).map_err(|error| invalid(flag, format!("cannot read the PEM file: {error}")))
}
