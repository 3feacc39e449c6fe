//! The servers that a model call has its provider use. What the model does there never passes this machine.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::url::host_of;

/// The parts of a call that can name one, in the formats of Anthropic, OpenAI, Gemini and Vercel's gateway. The rest
/// is skipped, and a key that is given twice is an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Part<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(alias = "server_url", alias = "serverUrl", borrow)]
    url: Option<&'a RawValue>,
    #[serde(alias = "connectorId", borrow)]
    connector_id: Option<&'a RawValue>,
    #[serde(alias = "mcpServers", borrow)]
    mcp_servers: Option<Vec<Part<'a>>>,
    #[serde(borrow)]
    tools: Option<Vec<Part<'a>>>,
    /// Its items can add tools.
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    #[serde(borrow)]
    request: Option<Box<Part<'a>>>,
    #[serde(rename = "providerOptions", borrow)]
    options: Option<Box<Part<'a>>>,
    #[serde(borrow)]
    anthropic: Option<Box<Part<'a>>>,
    #[serde(borrow)]
    args: Option<Box<Part<'a>>>,
}

fn text(value: Option<&RawValue>) -> Option<String> {
    serde_json::from_str(value?.get()).ok()
}

impl Part<'_> {
    /// By its host, and not by the label that the caller gives it.
    fn server(&self) -> Option<String> {
        text(self.url).map(|url| host_of(&url)).or(text(self.connector_id)).or_else(|| self.args.as_ref()?.server())
    }

    fn gather(&self, servers: &mut Vec<Option<String>>) {
        let is_mcp = |name: Option<&RawValue>| text(name).is_some_and(|name| name == "mcp" || name.ends_with(".mcp"));
        servers.extend((is_mcp(self.kind) || is_mcp(self.id)).then(|| self.server()));
        servers.extend(self.mcp_servers.iter().flatten().map(Part::server));
        let inner = [&self.request, &self.options, &self.anthropic].into_iter().flatten().map(Box::as_ref);
        self.tools.iter().flatten().chain(inner).for_each(|part| part.gather(servers));
    }
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    tools: Option<Vec<Part<'a>>>,
}

/// `None` stands for a server that is not known, as in a call that cannot be read.
pub(super) fn servers(body: &[u8]) -> Vec<Option<String>> {
    let read = || -> serde_json::Result<_> {
        let (call, mut servers) = (serde_json::from_slice::<Part<'_>>(body)?, Vec::new());
        call.gather(&mut servers);
        let items = call.input.map(RawValue::get).filter(|input| input.starts_with('['));
        for item in items.map(serde_json::from_str::<Vec<&RawValue>>).transpose()?.into_iter().flatten() {
            if item.get().starts_with('{') {
                let Item { kind, tools } = serde_json::from_str(item.get())?;
                let is_listing = text(kind).is_some_and(|kind| kind == "mcp_list_tools");
                tools.iter().flatten().filter(|_| !is_listing).for_each(|tool| tool.gather(&mut servers));
            }
        }
        servers.sort();
        servers.dedup();
        Ok(servers)
    };
    if body.is_empty() { Vec::new() } else { read().unwrap_or(vec![None]) }
}
