//! `${NAME}` in a pipeline file's strings. No message quotes more than a variable's name.

/// How the stand-in for a variable that is not set begins.
pub(crate) const UNSET: &str = "unset.variable.";

/// A variable of the environment. If it is `lenient`, one that is not set gets a stand-in.
pub(super) fn environment(name: &str, default: Option<&str>, lenient: bool) -> Result<String, String> {
    match (std::env::var(name).ok(), default) {
        (value, Some(default)) => Ok(value.filter(|value| !value.is_empty()).unwrap_or(default.into())),
        (Some(value), None) => Ok(value),
        (None, None) if lenient => {
            tracing::warn!("the variable {name} is not set, so what it gives is not checked");
            Ok(format!("{UNSET}{name}"))
        }
        (None, None) => Err(format!(
            "the variable {name} is not set; set it, or give a default as in ${{{name}:-default}}"
        )),
    }
}

/// Gives the value for a variable's name and default.
pub(super) type Lookup<'a> = &'a dyn Fn(&str, Option<&str>) -> Result<String, String>;

/// Replaces `${NAME}` and `${NAME:-default}`. `$${` is a plain `${`.
pub(super) fn expand(mut text: &str, lookup: Lookup<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = after;
            continue;
        }
        let malformed = "a variable is ${NAME} or ${NAME:-default}; write $${ for the characters themselves";
        let (inside, rest) = after.split_once('}').ok_or(malformed)?;
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, text)| (name, Some(text)));
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
            return Err(malformed.into());
        } else if default.is_some_and(|default| default.contains("${")) {
            return Err(format!("the default of {name} has a variable in it, and defaults do not nest"));
        }
        expanded.extend([before, &lookup(name, default)?]);
        text = rest;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> Result<String, String> {
        expand(text, &|name, default| match name {
            "A" => Ok("${B}".into()),
            _ => environment(&format!("DULY_UNSET_{name}"), default, false),
        })
    }

    #[test]
    fn variables_expand_once_and_take_defaults() {
        assert_eq!(expanded("x${A}-${B:-d:9}-$${A}-$5").unwrap(), "x${B}-d:9-${A}-$5");
        assert!(expanded("${B}").unwrap_err().contains("B is not set"));
        assert!(expanded("${B:spring}").unwrap_err().contains("${NAME:-default}"));
        assert!(expanded("${B:-${A}}").unwrap_err().contains("do not nest"));
    }

    #[test]
    fn fuzz_variables() {
        let texts = ["${A}:${URL:-postgres://me:s3c!r3t@host/db}", "é $${A} $5 ${A}${B:-} s3c!r3t {}"];
        testbed::fuzz::fuzz_text(&texts, |text| {
            assert!(!expanded(text).is_err_and(|error| error.contains("s3c!r3t")));
            assert_eq!(expanded(&text.replace("${", "$${")).as_deref(), Ok(text));
        });
    }
}
