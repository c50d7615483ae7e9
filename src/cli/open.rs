//! `promptd open`.

use std::process::{Command, ExitCode, Stdio};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::json;

use super::Session;
use crate::api::console::SignInCode;
use crate::model::{Name, Result};

#[derive(clap::Args)]
pub struct Open {
    /// Go straight to this prompt
    name: Option<Name>,
    /// Only print the link, as for a browser on another machine
    #[arg(long)]
    print: bool,
}

impl Open {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let remote = session.remote()?;
        let SignInCode { code, expires } = remote.fetch(remote.request(Method::POST, &["v1", "sign-in-codes"])).await?;
        let mut url = remote.address();
        let view = self
            .name
            .map_or("?".into(), |name| format!("prompt?name={}&", utf8_percent_encode(&name, NON_ALPHANUMERIC)));
        // A fragment is sent to no server, so the code reaches no proxy's log.
        url.set_fragment(Some(&format!("/{view}code={code}")));
        session.print(&json!({"url": url.as_str(), "expires": expires}), |_| url.to_string());
        if !session.json {
            let opened = !self.print && launch(url.as_str());
            let lead = if opened { "If no browser opens, use the link above" } else { "Open the link in a browser" };
            eprintln!("{lead}. It signs in once, within two minutes.");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Does not wait: the program may be the browser itself.
fn launch(url: &str) -> bool {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = Command::new(std::env::var_os("BROWSER").filter(|it| !it.is_empty()).unwrap_or(usual.into()));
    command.arg(url).env_remove("PROMPTD_TOKEN").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().is_ok()
}
