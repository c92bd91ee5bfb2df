//! One real broker with a listener for each way to secure it.

mod certificates;
#[cfg(feature = "http")]
mod oidc;
mod sasl;
mod tls;
mod tokens;

use std::process::Command;
use std::sync::LazyLock;

use testbed::{Kafka, free_port, java, unique};

use self::certificates::{Identity, continued};
use super::{Scene, assert_says};
use crate::support::{Exit, Run, duly};

/// The password of the SCRAM user `app`, and that as a JAAS string in a Java properties file.
const PASSWORD: &str = r#"s3cr3t "=;\ pass"#;
const PASSWORD_IN_JAAS: &str = r#""s3cr3t \\"=;\\\\ pass""#;

/// What docs/security.md says that a pipeline needs, by the prefixes of names.
const ACLS: [&str; 5] = [
    "READ:TOPIC:orders",
    "READ:GROUP:billing",
    "WRITE:TOPIC:out",
    "WRITE:TRANSACTIONAL_ID:duly-billing-tx",
    "DESCRIBE:TOPIC:seen",
];

struct Secured {
    /// Its own listener is plain, and may do anything.
    kafka: Kafka,
    tls: String,
    mutual: String,
    sasl: String,
    authority: Identity,
    client: Identity,
}

static SECURED: LazyLock<Secured> = LazyLock::new(|| {
    let authority = Identity::new("authority", None).unwrap();
    let [broker, client] = ["broker", "client"].map(|name| Identity::new(name, Some(&authority)).unwrap());
    let [tls, mutual, sasl] = [(); 3].map(|()| free_port());
    let login = |module: &str, options: &str| {
        format!("org.apache.kafka.common.security.{module} required {options};")
    };
    let settings = [
        ("ssl.keystore.type", "PEM".into()),
        ("ssl.keystore.key", continued(&broker.key())),
        ("ssl.keystore.certificate.chain", continued(&broker.certificate())),
        ("ssl.truststore.type", "PEM".into()),
        ("ssl.truststore.certificates", continued(&authority.certificate())),
        ("listener.name.mutual.ssl.client.auth", "required".into()),
        ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER".into()),
        (
            "listener.name.sasl.plain.sasl.jaas.config",
            login("plain.PlainLoginModule", r#"user_admin="adm1n-secret""#),
        ),
        ("listener.name.sasl.scram-sha-256.sasl.jaas.config", login("scram.ScramLoginModule", "")),
        ("listener.name.sasl.scram-sha-512.sasl.jaas.config", login("scram.ScramLoginModule", "")),
        (
            "listener.name.sasl.oauthbearer.sasl.jaas.config",
            login("oauthbearer.OAuthBearerLoginModule", r#"unsecuredLoginStringClaim_sub="broker""#),
        ),
        ("listener.name.sasl.oauthbearer.connections.max.reauth.ms", "3600000".into()),
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer".into()),
        ("super.users", "User:ANONYMOUS;User:admin;User:CN=client".into()),
    ];
    let builder = Kafka::builder()
        .never_restarted()
        .listener("TLS", "SSL", tls)
        .listener("MUTUAL", "SSL", mutual)
        .listener("SASL", "SASL_SSL", sasl);
    let kafka =
        settings.iter().fold(builder, |builder, (key, value)| builder.set(key, value)).start().unwrap();
    assert!(java("Access").args([&kafka.brokers(), "app", PASSWORD]).args(ACLS).status().unwrap().success());
    let [tls, mutual, sasl] = [tls, mutual, sasl].map(|port| format!("127.0.0.1:{port}"));
    Secured { kafka, tls, mutual, sasl, authority, client }
});

impl Scene {
    /// On the secured broker, with one record in its topic and the authority in `ca.pem`.
    fn secured() -> Self {
        let scene = Self { brokers: SECURED.kafka.brokers(), ..Self::bare() };
        scene.duly("produce $T --create").run_with("hello").success();
        scene.write("ca.pem", &SECURED.authority.certificate());
        scene
    }

    /// A command that has nothing but this properties file to connect with.
    fn with_file(&self, brokers: &str, properties: &str, words: &str) -> Command {
        let name = unique("client") + ".properties";
        self.write(&name, properties);
        let mut command = duly(brokers, &self.fill_in(&format!("-F {name} {words}")));
        command.current_dir(self.directory.path()).env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
        command
    }

    /// Reads its one record, with all that the client can log.
    fn tail(&self, brokers: &str, properties: &str) -> Exit {
        let exit = self.with_file(brokers, properties, "tail $T -e -v -X debug=conf,security").run();
        for secret in ["s3cr3t", "adm1n-secret", "PRIVATE KEY", "eyJhbGci"] {
            assert!(!exit.stderr.contains(secret), "{secret} is in: {}", exit.stderr);
        }
        exit
    }
}

/// Asserts that its error has these phrases.
#[track_caller]
fn assert_refused(exit: Exit, code: i32, phrases: &[&str]) {
    assert_says(exit.failure(code).lines().find(|line| line.starts_with("duly: error:")).unwrap(), phrases);
}

/// A Java client's file for the user `app`.
fn scram(bits: u32) -> String {
    format!(
        "# From the platform team\nsecurity.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-{bits}\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\n    \
         username=\"app\" \\\n    password={PASSWORD_IN_JAAS};\n\
         ssl.truststore.type=PEM\nssl.truststore.location=ca.pem\nssl.enabled.protocols=TLSv1.2,TLSv1.3\n\
         key.deserializer=org.apache.kafka.common.serialization.StringDeserializer\nauto.offset.reset=earliest\nacks=all\n"
    )
}
