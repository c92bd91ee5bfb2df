//! Mutated properties files and JAAS lines.

use testbed::fuzz::fuzz_text;

use super::{file, jaas};

const SECRET: &str = "s3c!r3t";

const JAAS: [&str; 3] = [
    r#"org.apache.kafka.common.security.plain.PlainLoginModule required username="app" password="s3c!r3t";"#,
    r#"a.ScramLoginModule required username = 'a\'b\101' password=s3c!r3t tokenauth=false ;"#,
    r#"a.OAuthBearerLoginModule required clientId="id" clientSecret='s3c!r3t' scope="a b" extension_pool="p";"#,
];

fn files() -> Vec<String> {
    let java = JAAS.iter().map(|jaas| {
        let jaas = jaas.replace('\\', r"\\").replace("required ", "required \\\r\n    ");
        format!(
            "\u{feff}# note\r\nacks:all\r\nssl.key.password={SECRET}\r\nsecurity.protocol SASL_SSL\r\n\
             sasl.jaas.config={jaas}\r\n! note\r\nclient.id=caf\\u00e9 \\uD83D\\uDE00\r\nmax.poll.records=5"
        )
    });
    let kcat = format!("debug=conf,security\nsasl.password={SECRET}\nsasl.username=a\\b\nlinger.ms = 5\n");
    java.chain([kcat]).collect()
}

/// As `java.util.Properties` stores a value.
fn stored(value: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit).map(char::from) {
        Ok(special @ ('\\' | '=' | ':' | '#' | '!')) => format!("\\{special}"),
        Ok(plain @ '!'..='~') => plain.into(),
        _ => format!("\\u{unit:04X}"),
    };
    value.encode_utf16().map(unit).collect()
}

#[test]
fn fuzz_properties_files() {
    files().iter().for_each(|text| drop(file::parse("f", text, false).unwrap()));
    fuzz_text(&files(), |text| {
        if let Err(error) = file::parse("f", text, text.len() % 2 == 0) {
            let message = error.to_string();
            assert!(
                error.is_config() && message.starts_with("f, line ") && !message.contains(SECRET),
                "{message}"
            );
        }
        assert_eq!(file::java(&format!("a.b={}", stored(text))), Ok(vec![(1, "a.b".into(), text.into())]));
    });
}

#[test]
fn fuzz_jaas_lines() {
    JAAS.iter().for_each(|line| assert!(jaas::parse(line).unwrap().iter().any(|(_, value)| value == SECRET)));
    fuzz_text(&JAAS, |line| {
        assert!(!jaas::parse(line).is_err_and(|error| error.contains(SECRET)));
        let quoted = line.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
        let parsed = jaas::parse(&format!(r#"a.PlainLoginModule required password="{quoted}";"#));
        assert_eq!(parsed, Ok(vec![("sasl.password", line.into())]));
    });
}
