# shellcheck shell=bash
# How the scripts here check, wait and fail.

fail() {
    echo "$0: $*" >&2
    exit 1
}

# expect CLAIM EXPECTED ACTUAL
expect() {
    [[ $2 == "$3" ]] || fail "it is not so that $1"$'\n'"expected: $2"$'\n'"got:      $3"
    echo "ok: $1"
}

# Runs a command until it succeeds. It counts tries, because some tests step the clock.
wait_for() {
    local try
    for ((try = 0; try < 600; try++)); do
        "$@" && return
        sleep 0.2
    done
    fail "gave up waiting for: $*"
}
