use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use duly::{Consumer, Properties, Record, Token};
use serde_json::json;

use super::{SECURED, Scene, assert_refused};

pub(super) const BEARER: &str =
    "security.protocol=SASL_SSL\nssl.ca.location=ca.pem\nsasl.mechanism=OAUTHBEARER\n";

/// An unsigned JWT for the user `app`, which is what the broker's default validator takes.
pub(super) fn jwt(seconds: i64) -> String {
    let claims = json!({ "sub": "app", "exp": jiff::Timestamp::now().as_second() + seconds });
    [json!({ "alg": "none" }), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
        + "."
}

#[test]
fn a_command_or_a_file_gives_the_token() {
    let scene = Scene::secured();
    let tail = |command: &str| {
        scene.tail(&SECURED.sasl, &format!("{BEARER}sasl.oauthbearer.token.command={command}"))
    };
    scene.write("my token", &(jwt(600) + "\n"));
    assert_eq!(tail("cat 'my token'").success(), "hello\n");
    let file =
        format!("{BEARER}sasl.oauthbearer.token.endpoint.url=file://{}", scene.path("my token").display());
    assert_eq!(scene.tail(&SECURED.sasl, &file).success(), "hello\n");

    assert_refused(tail("yes"), 1, &["over the limit of 1 MiB"]);
    assert_refused(tail("false"), 1, &["token command ended"]);
    assert_refused(tail("no-such-program"), 1, &["cannot run the token command no-such-program"]);
    assert_refused(tail("echo opaque"), 1, &["refused the credentials", "token"]);
    scene.write("old", &jwt(-60));
    assert_refused(tail("cat old"), 1, &["unexpired token"]);
    assert_refused(scene.tail(&SECURED.sasl, BEARER), 2, &["sasl.oauthbearer.token.command"]);
}

#[tokio::test]
async fn the_library_reads_a_file_and_takes_tokens_from_a_callback() {
    let scene = Scene::secured();
    scene.write("c.properties", &BEARER.replace("ca.pem", scene.path("ca.pem").to_str().unwrap()));
    let properties = Properties::read(scene.path("c.properties")).unwrap();
    let run = |properties: Properties| {
        let consumer = Consumer::new(&SECURED.sasl, &scene.group).topic(&scene.topic).properties(&properties);
        consumer.stop_at_end().run(|_: Record| async { Ok(()) })
    };
    let failing = properties.clone().token(|| Err("the vault is sealed".into()));
    assert!(run(failing).await.unwrap_err().to_string().contains("the vault is sealed"));
    let expires = SystemTime::now() + Duration::from_secs(600);
    let working = properties.token(move || Ok(Token { value: jwt(600), expires, extensions: Vec::new() }));
    assert!(!format!("{working:?}").contains("ca.pem"));
    assert_eq!(run(working).await.unwrap().finished, 1);
}
