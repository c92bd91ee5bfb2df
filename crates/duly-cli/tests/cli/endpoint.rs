//! An HTTP server on loopback whose replies a test scripts.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use openssl::asn1::Asn1Time;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::ssl::{SslAcceptor, SslMethod};
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509Name};
use parking_lot::Mutex;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// Such as `POST /path HTTP/1.1`.
    pub(crate) line: String,
    /// By name in lower case.
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: String,
    /// How many requests had the same body before.
    pub(crate) repeats: usize,
    pub(crate) connection: usize,
    pub(crate) at: Instant,
}

pub(crate) enum Reply {
    Bytes(String),
    /// These bytes, and then letters until the client leaves.
    Endless(&'static str),
    Close,
    /// Says nothing, and keeps the connection.
    Silence,
}

/// `head` is a status, and may go on with header lines.
pub(crate) fn reply(head: &str, body: &str) -> Reply {
    Reply::Bytes(format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
}

type Script = dyn Fn(&Request) -> Reply + Send + Sync;

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) port: u16,
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Endpoint {
    /// It refuses connections until `listen`.
    pub(crate) fn closed(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { port: testbed::free_port(), script: Arc::new(script), requests: Arc::default() }
    }

    pub(crate) fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let endpoint = Self::closed(script);
        endpoint.listen(None);
        endpoint
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub(crate) fn bodies(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.body).collect()
    }

    pub(crate) fn listen(&self, tls: Option<SslAcceptor>) {
        let (listener, this) = (TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).unwrap(), self.clone());
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let (this, tls) = (this.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => this.serve(connection, tls.accept(stream).ok()?),
                    None => this.serve(connection, stream),
                });
            }
        });
    }

    fn serve(&self, connection: usize, stream: impl Read + Write) -> Option<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let mut head = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let line = head.next()?;
            let pair = |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
            let headers: HashMap<_, _> = head.filter_map(pair).collect();
            let mut body = String::new();
            // Like many servers, it takes no POST without a length.
            let length =
                if line.starts_with("GET") { 0 } else { headers.get("content-length")?.parse().ok()? };
            (&mut stream).take(length).read_to_string(&mut body).ok()?;
            let repeats = self.requests.lock().iter().filter(|known| known.body == body).count();
            let request = Request { line, headers, body, repeats, connection, at: Instant::now() };
            self.requests.lock().push(request.clone());
            match (self.script)(&request) {
                Reply::Bytes(bytes) => stream.get_mut().write_all(bytes.as_bytes()).ok()?,
                Reply::Endless(start) => {
                    std::io::copy(&mut start.as_bytes().chain(std::io::repeat(b'x')), stream.get_mut())
                        .ok()?;
                }
                Reply::Close => return None,
                Reply::Silence => {}
            }
        }
    }
}

/// A server's side of TLS with a self-signed certificate for this address, and that certificate as PEM.
pub(crate) fn tls(address: &str) -> Result<(SslAcceptor, Vec<u8>), openssl::error::ErrorStack> {
    let (key, mut name) = (PKey::from_rsa(openssl::rsa::Rsa::generate(2048)?)?, X509Name::builder()?);
    name.append_entry_by_text("CN", "duly test")?;
    let (name, mut certificate) = (name.build(), X509::builder()?);
    certificate.set_version(2)?;
    certificate.set_subject_name(&name)?;
    certificate.set_issuer_name(&name)?;
    certificate.set_pubkey(&key)?;
    certificate.set_not_before(&*Asn1Time::from_unix(0)?)?;
    certificate.set_not_after(&*Asn1Time::days_from_now(1)?)?;
    let names = SubjectAlternativeName::new().ip(address).build(&certificate.x509v3_context(None, None))?;
    certificate.append_extension(names)?;
    certificate.sign(&key, MessageDigest::sha256())?;
    let (certificate, mut acceptor) =
        (certificate.build(), SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?);
    acceptor.set_private_key(&key)?;
    acceptor.set_certificate(&certificate)?;
    Ok((acceptor.build(), certificate.to_pem()?))
}
