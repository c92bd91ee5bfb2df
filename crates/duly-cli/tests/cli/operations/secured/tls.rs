use std::fs::File;

use testbed::java;

use super::certificates::continued;
use super::{SECURED, Scene, assert_refused};
use crate::support::Run;

const TRUSTING: &str = "security.protocol=SSL\nssl.ca.location=ca.pem\n";

#[test]
fn the_authority_and_the_host_name_are_checked() {
    let (scene, tls) = (Scene::secured(), &SECURED.tls);
    assert_eq!(scene.tail(tls, TRUSTING).success(), "hello\n");
    assert_refused(scene.tail(tls, "security.protocol=SSL"), 1, &["not trusted", "ssl.ca.location"]);
    let mut system = scene.with_file(tls, "security.protocol=SSL", "tail $T -e");
    assert_eq!(system.env("SSL_CERT_FILE", scene.path("ca.pem")).run().success(), "hello\n");
    assert_refused(scene.tail(tls, ""), 1, &["security"]);

    let (by_name, properties) =
        (tls.replace("127.0.0.1", "localhost"), format!("{TRUSTING}broker.address.family=v4\n"));
    assert_refused(scene.tail(&by_name, &properties), 1, &["another host name"]);
    let unchecked = scene.tail(&by_name, &format!("{properties}ssl.endpoint.identification.algorithm="));
    assert!(unchecked.stderr.contains("are not checked"));
    assert_eq!(unchecked.success(), "hello\n");
}

#[test]
fn a_client_certificate_is_taken_in_every_form() {
    let (scene, client) = (Scene::secured(), &SECURED.client);
    scene.write("client.pem", &(client.key() + &client.certificate()));
    std::fs::write(scene.path("client.p12"), client.pkcs12("s3cr3t")).unwrap();
    let [key, chain] = [client.key(), client.certificate()].map(|pem| continued(&pem));
    let authority = continued(&SECURED.authority.certificate());
    let forms = [
        format!("{TRUSTING}ssl.certificate.location=client.pem\nssl.key.location=client.pem"),
        format!("{TRUSTING}ssl.keystore.type=PEM\nssl.keystore.location=client.pem"),
        format!(
            "{TRUSTING}ssl.keystore.location=client.p12\nssl.keystore.password=s3cr3t\nssl.key.password=s3cr3t"
        ),
        format!(
            "security.protocol=SSL\nssl.truststore.certificates={authority}\nssl.keystore.key={key}\n\
             ssl.keystore.certificate.chain={chain}"
        ),
    ];
    for form in &forms {
        assert_eq!(scene.tail(&SECURED.mutual, form).success(), "hello\n", "{form}");
    }
    assert_refused(scene.tail(&SECURED.mutual, TRUSTING), 1, &["client certificate"]);
    let wrong = forms[2].replace("password=s3cr3t", "password=other");
    assert_refused(scene.tail(&SECURED.mutual, &wrong), 2, &["ssl.keystore.password is wrong"]);
}

#[test]
fn a_jks_store_is_refused_with_a_command_that_converts_it() {
    let scene = Scene::secured();
    let keytool = |words: &str, output: &str| {
        let mut keytool = java("sun.security.tools.keytool.Main");
        keytool.args(words.split(' ')).args(["-storepass", "s3cr3t"]).current_dir(scene.directory.path());
        assert!(keytool.stdout(File::create(scene.path(output)).unwrap()).output().unwrap().status.success());
    };
    let properties = |kind| {
        keytool(
            &format!("-importcert -noprompt -file ca.pem -keystore trust.{kind} -storetype {kind}"),
            "out",
        );
        format!(
            "security.protocol=SSL\nssl.truststore.location=trust.{kind}\nssl.truststore.password=s3cr3t\n"
        )
    };
    assert_eq!(scene.tail(&SECURED.tls, &properties("pkcs12")).success(), "hello\n");

    let jks = properties("jks");
    let error = scene.tail(&SECURED.tls, &jks).failure(2);
    let (words, output) =
        error.split('`').nth(1).unwrap().strip_prefix("keytool ").unwrap().split_once(" > ").unwrap();
    keytool(words, output);
    assert_eq!(scene.tail(&SECURED.tls, &format!("{jks}ssl.ca.location={output}")).success(), "hello\n");
}
