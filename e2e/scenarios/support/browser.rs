//! `reins ui`, and a headless Chromium in front of it, driven by WebDriver.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::command::Reins;
use super::daemon::Daemon;
use super::{Json, Scenario, eventually, free_port};

/// The status code, the head and the body.
pub fn exchange(address: &str, request: &str, headers: &str, body: &str) -> (u16, String, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "{request} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head
        .to_lowercase()
        .split_once("content-length:")
        .map(|(_, rest)| rest.lines().next().unwrap().trim().parse().unwrap());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    (head[9..12].parse().unwrap(), head, body)
}

/// What a person reads of a page between two pieces of its markup.
#[track_caller]
pub fn text_in(page: &str, from: &str, to: &str) -> String {
    let rest = page.split_once(from).unwrap_or_else(|| panic!("no {from} in {page}")).1;
    let markup = format!("<{}", rest.split(to).next().unwrap());
    let text = regex::Regex::new("<[^>]*>").unwrap().replace_all(&markup, " ").replace("&quot;", "\"");
    Vec::from_iter(text.split_whitespace()).join(" ").replace(" ,", ",")
}

/// The hidden fields of the form with this ID, as a browser would post them.
#[track_caller]
pub fn fields_of(page: &str, id: &str) -> String {
    let form = page.split_once(&format!("id=\"{id}\"")).unwrap_or_else(|| panic!("no {id} in {page}")).1;
    let field = regex::Regex::new(r#"type="hidden" name="([^"]*)" value="([^"]*)""#).unwrap();
    let pairs = field
        .captures_iter(form.split("</form>").next().unwrap())
        .map(|found| (found[1].to_owned(), found[2].to_owned()));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

pub struct Dashboard {
    pub address: String,
    /// As the printed link has it.
    query: String,
    _process: Reins,
}

impl Dashboard {
    /// `options` are those of the command line, such as `--as rita`.
    pub fn start(s: &Scenario, options: &str) -> Self {
        let process = s.reins(&format!("ui --port 0 {options}"));
        let link = process.prints("http://");
        let (address, query) = link.split_once("/?").unwrap();
        Self { address: address.into(), query: query.into(), _process: process }
    }

    fn with_token(&self, path: &str) -> String {
        format!("{path}{}{}", if path.contains('?') { '&' } else { '?' }, self.query)
    }

    /// As another user of the machine could.
    pub fn send_without_token(&self, request: &str, headers: &str, body: &str) -> (u16, String, String) {
        exchange(&self.address, request, headers, body)
    }

    pub fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String, String) {
        self.send_without_token(&self.with_token(request), headers, body)
    }

    /// As its own page would.
    pub fn post(&self, path: &str, form: &str) -> (u16, String, String) {
        self.send(&format!("POST {path}"), &format!("Host: {0}\r\nOrigin: http://{0}\r\n", self.address), form)
    }

    pub fn page(&self, path: &str) -> String {
        self.send(&format!("GET {path}"), &format!("Host: {}\r\n", self.address), "").2
    }

    /// Waits until the page has all these words, and returns it.
    #[track_caller]
    pub fn shows(&self, path: &str, words: &[&str]) -> String {
        eventually(&format!("{path} to show {words:?}"), || {
            Some(self.page(path)).filter(|page| words.iter().all(|word| page.contains(word)))
        })
    }

    /// Waits until the text from the markup `from` up to `to` has all these words, and returns it.
    #[track_caller]
    pub fn says(&self, path: &str, [from, to]: [&str; 2], words: &[&str]) -> String {
        eventually(&format!("{from} of {path} to say {words:?}"), || {
            let text = Some(self.page(path)).filter(|page| page.contains(from)).map(|page| text_in(&page, from, to));
            text.filter(|text| words.iter().all(|word| text.contains(word)))
        })
    }
}

pub struct Browser {
    address: String,
    session: String,
    _driver: Daemon,
}

impl Browser {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";

    pub fn start(s: &Scenario) -> Self {
        let port = free_port();
        let allowed = format!("--allowed-ips={}", super::NODE);
        let driver = Daemon::start(&s.directory, port, &["chromedriver", &format!("--port={port}"), &allowed]);
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars --ignore-certificate-errors --window-size=1360,900";
        let mut flags = Vec::from_iter(flags.split_whitespace().map(str::to_owned));
        flags.push(format!("--user-data-dir={}/browser", s.directory.display()));
        // Chromium does not start as root otherwise.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let mut browser = Self { address: format!("127.0.0.1:{port}"), session: String::new(), _driver: driver };
        let made = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/{}", made.text("/sessionId"));
        browser
    }

    fn try_call(&self, path: &str, body: Value) -> Result<Value, String> {
        let (request, host) = (format!("POST /session{}{path}", self.session), format!("Host: {}\r\n", self.address));
        match exchange(&self.address, &request, &host, &body.to_string()) {
            (200, _, reply) => Ok(reply.parse::<Value>().unwrap()["value"].take()),
            (_, _, reply) => Err(reply),
        }
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).unwrap()
    }

    pub fn open(&self, dashboard: &Dashboard, path: &str) {
        self.visit(&format!("http://{}{}", dashboard.address, dashboard.with_token(path)));
    }

    pub fn visit(&self, url: &str) {
        self.call("/url", json!({"url": url}));
    }

    /// Fills in the form of the provider that the browser has been sent to.
    #[track_caller]
    pub fn sign_in(&self, login: &str) {
        self.type_into("[name=login]", login);
        self.type_into("[name=password]", &format!("any{}", Self::ENTER));
    }

    fn emulate(&self, what: &str, params: Value) {
        self.call("/goog/cdp/execute", json!({"cmd": format!("Emulation.{what}"), "params": params}));
    }

    pub fn set_time_zone(&self, name: &str) {
        self.emulate("setTimezoneOverride", json!({"timezoneId": name}));
        self.emulate("setLocaleOverride", json!({"locale": "en-GB"}));
    }

    pub fn set_size(&self, (width, height): (u32, u32)) {
        self.emulate(
            "setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        );
    }

    pub fn is_wider_than_its_window(&self) -> bool {
        self.evaluate("document.documentElement.scrollWidth > innerWidth") != false
    }

    /// The value of an expression in the page. Null while another page loads.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.try_call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        let text = || self.evaluate(&format!("document.querySelector({})?.textContent", json!(selector)));
        eventually(&format!("{selector} to say {words:?}"), || text().as_str()?.contains(words).then_some(()));
    }

    #[track_caller]
    fn on_element(&self, selector: &str, verb: &str, body: Value) {
        eventually(&format!("{selector} to take {verb}"), || {
            let found = self.try_call("/element", json!({"using": "css selector", "value": selector})).ok()?;
            self.try_call(&format!("/element/{}/{verb}", found.as_object()?.values().next()?.as_str()?), body.clone())
                .ok()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.on_element(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.on_element(selector, "clear", json!({}));
        self.on_element(selector, "value", json!({"text": text}));
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        self.call("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}));
    }

    pub fn confirm(&self) {
        eventually("a question", || self.try_call("/alert/accept", json!({})).ok());
    }

    /// What its console has called an error, such as something that the page's policy has blocked.
    pub fn errors(&self) -> Vec<String> {
        self.call("/se/log", json!({"type": "browser"}))
            .items("")
            .iter()
            .map(|entry| entry.text("/message").into())
            .collect()
    }

    /// A PNG of the page, at this size, `light` or `dark`.
    pub fn picture(&self, scheme: &str, size: (u32, u32)) -> Vec<u8> {
        self.emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
        self.set_size(size);
        let taken = self.call("/goog/cdp/execute", json!({"cmd": "Page.captureScreenshot", "params": {}}));
        BASE64_STANDARD.decode(taken.text("/data")).unwrap()
    }
}
