//! `sayso login`.

use anyhow::Result;
use gate::Gate;
use serde_json::json;
use server::{InboxAddress, Link};

use crate::terminal::{Format, dim, remark, say};

const USUAL_PORT: u16 = 7296;

#[derive(clap::Args)]
pub(crate) struct AddressArg {
    /// Where your browser reaches `sayso serve`. It is remembered [default: port 7296, at a random name under
    /// localhost]
    #[arg(long, value_name = "ADDRESS")]
    url: Option<InboxAddress>,
}

impl AddressArg {
    /// Notices link to it from then on.
    pub(super) fn settle(&self, gate: &Gate) -> Result<InboxAddress> {
        let address = match (self.url.clone(), notify::inbox_address(gate.home())) {
            (Some(given), _) => given,
            (None, Some(remembered)) => remembered.parse().map_err(anyhow::Error::msg)?,
            (None, None) => InboxAddress::unshared(USUAL_PORT)?,
        };
        notify::set_inbox_address(gate.home(), address.origin())?;
        // A browser that cannot find the name shows none of sayso's pages, so this is the only place to say it.
        if let Some((_, port)) = address.origin().split_once(".localhost:") {
            remark!(dim(format!(
                "If Safari cannot find this address, use Firefox or Chrome. Failing that, add `--url \
                 http://localhost:{port}`, where other servers on this machine can see your login."
            )));
        }
        Ok(address)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "A login can read, answer, deny, stop, revoke and restore files. A yes needs `sayso passkey add`."
)]
pub(crate) struct LoginArgs {
    #[command(flatten)]
    address: AddressArg,
    /// Instead, end every login and link
    #[arg(long, conflicts_with = "url")]
    end_all: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn login(args: &LoginArgs) -> Result<()> {
    args.format.begin();
    let gate = super::open_gate()?;
    if args.end_all {
        owner::logins::end_all(&gate)?;
        say!("Every browser is logged out.");
        return args.format.finish(json!({ "url": null }));
    }
    let link = Link::to_log_in(&gate, &args.address.settle(&gate)?)?;
    say!(&link.url);
    remark!(dim("It works once, within ten minutes, while `sayso serve` runs."));
    args.format.finish(json!({ "url": link.url }))
}
