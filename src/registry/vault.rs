//! Sealing providers' keys and webhooks' secrets, so that the log and its backups hold none in the clear.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};

use crate::api::ApiKey;
use crate::log::{Folder, random, write_private};
use crate::model::{Code, Digest, DocumentKind, Error, Provider, Result, encode};

const SECRET_BYTES: usize = 32;
const NONCE_BYTES: usize = 24;

pub struct Vault {
    cipher: XChaCha20Poly1305,
    for_digests: [u8; 32],
}

/// Whom a secret is sealed for. It opens for nobody else, and for a provider only at the address that it had.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    Provider(&'a str, &'a Provider),
    Webhook(&'a str),
}

impl Holder<'_> {
    fn binding(self) -> Vec<u8> {
        match self {
            Self::Provider(name, provider) => encode(&(name, provider.driver, &provider.base_url)),
            Self::Webhook(id) => encode(&(DocumentKind::Webhook, id)),
        }
    }
}

impl Vault {
    /// Makes the data folder's own key file if it is missing. A `given` one must exist: making it would hide
    /// a wrong path.
    pub fn open(folder: &Folder, given: Option<&Path>) -> Result<Self> {
        let own = folder.path().join(Folder::SECRET_KEY);
        if given.is_none() && !own.exists() {
            write_private(&own, format!("{}\n", hex::encode(random::<SECRET_BYTES>())).as_bytes())?;
        }
        let path = given.unwrap_or(&own);
        let invalid = |cause: String| {
            let error = Error::new(Code::InvalidSetting, format!("cannot use this secret key file: {cause}"));
            error.in_file(path.display()).hint("`openssl rand -hex 32` makes the content of a new one")
        };
        let secret = std::fs::read(path).map_err(|error| invalid(error.to_string()))?;
        if secret.len() < SECRET_BYTES {
            return Err(invalid(format!("it is shorter than {SECRET_BYTES} bytes")));
        }
        let derive = |purpose| blake3::derive_key(purpose, secret.trim_ascii());
        Ok(Self {
            cipher: XChaCha20Poly1305::new(&derive("promptd provider keys 1").into()),
            for_digests: derive("promptd request fingerprints 1"),
        })
    }

    pub fn seal(&self, holder: Holder, secret: &str) -> String {
        let nonce = random::<NONCE_BYTES>();
        let payload = Payload { msg: secret.as_bytes(), aad: &holder.binding() };
        let sealed = self.cipher.encrypt(&nonce.into(), payload).expect("a secret is far below the cipher's limit");
        STANDARD.encode([&nonce[..], &sealed].concat())
    }

    /// `None` if it was sealed for another holder, or under another key file.
    pub fn unseal(&self, holder: Holder, sealed: &str) -> Option<String> {
        let bytes = STANDARD.decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        String::from_utf8(self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: &holder.binding() }).ok()?).ok()
    }

    /// The provider's key, if it has one.
    pub fn key_of(&self, name: &str, provider: &Provider) -> Result<Option<ApiKey>> {
        let open = |sealed: &String| self.unseal(Holder::Provider(name, provider), sealed).map(ApiKey);
        let unreadable = || {
            Error::new(Code::KeyUnreadable, format!("the key of the provider `{name}` is under another key file"))
                .hint("start with that --secret-key-file, or set the provider's key again")
        };
        provider.sealed_key.as_ref().map(|sealed| open(sealed).ok_or_else(unreadable)).transpose()
    }

    /// For storing the digest of something that holds a key. A plain one would let its reader test guesses.
    pub fn keyed_digest(&self, digest: Digest) -> Digest {
        Digest(blake3::keyed_hash(&self.for_digests, &digest.0).into())
    }
}
