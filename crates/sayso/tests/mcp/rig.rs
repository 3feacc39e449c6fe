//! The fixture server of `tests/mcp`, and clients that reach it through the door.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::common::{SAYSO, Scratch};

pub const NODE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/hosts/node/bin/node");
pub const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/mcp/node_modules/@modelcontextprotocol");
pub const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/mcp/server.mjs");
pub const STATELESS: &str = "2026-07-28";

/// What carries messages before the door, and behind it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Stdio,
    StdioToHttp,
    Http,
}

/// Each way, for each generation of the protocol.
pub fn every_way() -> impl Iterator<Item = (Way, bool)> {
    [Way::Stdio, Way::StdioToHttp, Way::Http].into_iter().flat_map(|way| [(way, false), (way, true)])
}

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The last word of the first line.
fn address_from(output: impl Read) -> String {
    let line = BufReader::new(output).lines().next().unwrap().unwrap();
    assert!(line.contains("http://"), "{line}");
    line.rsplit(' ').next().unwrap().to_owned()
}

pub struct Rig {
    pub scratch: Scratch,
    way: Way,
    is_stateless: bool,
    /// How `sayso mcp` and `sayso trust` are told of the server.
    pub server: Vec<String>,
    _process: Option<Running>,
}

impl Rig {
    pub fn new(way: Way, is_stateless: bool) -> Self {
        println!("{way:?}, stateless: {is_stateless}");
        let (scratch, generations) = (Scratch::new(), if is_stateless { "both" } else { "handshake" });
        let mut server = ["--", NODE, FIXTURE, "stdio", generations, "received"].map(String::from).to_vec();
        let process = (way != Way::Stdio).then(|| {
            let mut child = scratch.command(NODE).args([FIXTURE, "http", generations, "received"]).spawn().unwrap();
            server = vec!["--url".into(), address_from(child.stdout.take().unwrap())];
            Running(child)
        });
        Self { scratch, way, is_stateless, server, _process: process }
    }

    pub fn sayso(&self, arguments: &str) -> Command {
        let mut command = self.scratch.command(SAYSO);
        command.args(arguments.split(' ')).args(&self.server);
        command
    }

    pub fn client(&self) -> Client {
        self.client_of(&mut self.sayso(if self.way == Way::Http { "mcp --listen 127.0.0.1:0" } else { "mcp" }))
    }

    pub fn client_of(&self, door: &mut Command) -> Client {
        let mut child = door.stdin(Stdio::piped()).spawn().unwrap();
        let url = (self.way == Way::Http).then(|| address_from(child.stderr.take().unwrap()));
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut client = Client { door: Running(child), output, url, session: None, is_stateless: self.is_stateless };
        if !self.is_stateless {
            let me = json!({ "name": "tests", "version": "1" });
            client.request(
                "initialize",
                json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me }),
            );
        }
        client
    }

    /// Each `tools/call` that reached the server, as it arrived.
    pub fn received(&self) -> Vec<String> {
        let log = self.scratch.read("received").unwrap_or_default();
        log.lines().filter(|line| line.to_lowercase().contains("tools/call")).map(String::from).collect()
    }

    /// What the first grant's limit has counted.
    pub fn charged(&self) -> u64 {
        let listing = self.scratch.run("grants --json").json();
        listing["grants"][0]["used"][0].as_u64().unwrap_or_else(|| panic!("{listing:#}"))
    }
}

pub struct Client {
    pub door: Running,
    output: BufReader<std::process::ChildStdout>,
    pub url: Option<String>,
    session: Option<String>,
    is_stateless: bool,
}

impl Client {
    /// The text of the result.
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.call_with(json!({ "name": tool, "arguments": arguments }))
    }

    pub fn call_with(&mut self, params: Value) -> String {
        let reply = self.request("tools/call", params);
        assert_eq!(reply["result"]["resultType"].is_string(), self.is_stateless, "{reply}");
        reply["result"]["content"][0]["text"].as_str().map_or_else(|| reply.to_string(), String::from)
    }

    pub fn request(&mut self, method: &str, mut params: Value) -> Value {
        let mut headers = String::new();
        if self.is_stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            headers = format!("MCP-Protocol-Version: {STATELESS}\r\nMcp-Method: {method}\r\n");
            headers.extend(params["name"].as_str().map(|name| format!("Mcp-Name: {name}\r\n")));
        }
        let id = gate::unique_id();
        let reply =
            self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string(), &headers);
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    /// Returns the response, passing over notifications. Only HTTP has `headers`.
    pub fn send(&mut self, message: &str, headers: &str) -> Value {
        if self.url.is_none() {
            self.write(message);
            return std::iter::repeat_with(|| self.read()).find(|reply| reply.get("method").is_none()).unwrap();
        }
        let session = self.session.as_ref().map(|id| format!("Mcp-Session-Id: {id}\r\n")).unwrap_or_default();
        let response = self.http("POST", &format!("Content-Type: application/json\r\n{session}{headers}"), message);
        let session = response.lines().find_map(|line| line.strip_prefix("mcp-session-id: "));
        self.session = session.map(String::from).or(self.session.take());
        let last = response.lines().rev().find_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok());
        last.unwrap_or_else(|| panic!("{response}"))
    }

    /// The whole response.
    pub fn http(&self, method: &str, headers: &str, body: &str) -> String {
        let address = self.url.as_ref().unwrap().split('/').nth(2).unwrap();
        let mut stream = TcpStream::connect(address).unwrap();
        let length = if headers.contains("Content-Length") {
            String::new()
        } else {
            format!("Content-Length: {}\r\n", body.len())
        };
        stream
            .write_all(format!("{method} /mcp HTTP/1.0\r\nHost: {address}\r\n{headers}{length}\r\n{body}").as_bytes())
            .unwrap();
        std::io::read_to_string(stream).unwrap()
    }

    pub fn write(&mut self, line: &str) {
        writeln!(self.door.0.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn read(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("the door said {line:?}"))
    }
}

#[track_caller]
pub fn assert_denied(text: &str, code: &str) {
    assert!(text.starts_with(&format!("sayso [{code}]")) && text.contains("This call was not made."), "{text}");
}
