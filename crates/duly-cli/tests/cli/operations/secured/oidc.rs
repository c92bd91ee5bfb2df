use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use testbed::wait_until;

use super::tokens::{BEARER, jwt};
use super::{SECURED, Scene, assert_refused};
use crate::endpoint::{Endpoint, reply, tls};
use crate::support::Run;

#[test]
fn an_oidc_endpoint_is_asked_again_before_each_token_expires() {
    let scene = Scene::secured();
    let endpoint = Endpoint::closed(|request| {
        match request.headers["authorization"] == format!("Basic {}", BASE64_STANDARD.encode("duly:s3cr3t")) {
            true => reply("200 OK", &json!({ "access_token": jwt(8), "expires_in": 3600 }).to_string()),
            false => {
                reply("401 Unauthorized", r#"{"error":"invalid_client","error_description":"s3cr3t-not"}"#)
            }
        }
    });
    let (acceptor, certificate) = tls("127.0.0.1").unwrap();
    endpoint.listen(Some(acceptor));
    std::fs::write(scene.path("issuer.pem"), certificate).unwrap();
    let untrusting = format!(
        "{BEARER}sasl.oauthbearer.token.endpoint.url=https://127.0.0.1:{}/token\n\
         sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
         clientId='duly' clientSecret='s3cr3t' scope='kafka read' extension_cluster='c1';\n",
        endpoint.port
    );
    assert_refused(scene.tail(&SECURED.sasl, &untrusting), 1, &["token endpoint cannot be reached"]);
    let file = untrusting + "https.ca.location=issuer.pem";
    assert_refused(
        scene.tail(&SECURED.sasl, &file.replace("s3cr3t", "s3cr3t-not")),
        1,
        &["401", "invalid_client"],
    );

    let run = scene.with_file(&SECURED.sasl, &file, "run -t $T -g $G").start();
    wait_until("the first token has expired", || endpoint.requests().len() >= 4);
    scene.produce("k:later");
    wait_until("it still reads", || run.stdout() == "hello\nlater\n");
    assert_eq!(endpoint.bodies()[1], "grant_type=client_credentials&scope=kafka+read");
}
