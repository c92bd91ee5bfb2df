#!/bin/bash
# The programs that the manual's shell blocks call, bound to the test's own servers.
set -eo pipefail

duly() {
    if [ -z "$PARSE_ONLY" ]; then
        "$DULY" -b "$BROKERS" "$@"
        return
    fi
    # duly parses its arguments, and then stops at a --set with no value before it connects anywhere.
    local flags=() errors
    while [ $# -gt 0 ] && [ "$1" != -- ]; do
        flags+=("$1")
        shift
    done
    # That error is JSON, as is one about a missing file. The parser's are not.
    errors=$("$DULY" -b "$BROKERS" --log json "${flags[@]}" --set stop "$@" 2>&1 >/dev/null </dev/null) ||
        [[ $? = 2 && $errors = '{'* ]] ||
        { echo "$errors" >&2; return 1; }
}

psql() {
    # With no URL, it must not find a server of the machine's.
    PGHOST=/nonexistent "$PSQL" -X "$@"
}

# `cargo run -- ARGS` is duly. Building and testing are left to the test's own run and `cargo xtask package`.
cargo() {
    if [[ $1 = run && " $* " = *" -- "* ]]; then
        while [ "$1" != -- ]; do shift; done
        duly "${@:2}"
    fi
}

if [ -n "$PARSE_ONLY" ]; then
    mkdir() { :; }
    # Any other program is unchecked, and so must fail.
    # shellcheck disable=SC2123
    PATH=/nonexistent
fi
