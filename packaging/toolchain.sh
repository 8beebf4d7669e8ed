# shellcheck shell=bash
# The targets, and the tools that build for them. Sourced from the top of the repository.
# Whatever is not a Debian package is installed under target/tools.

source packaging/checks.sh

tools=$PWD/target/tools
export PATH=$tools/bin:$tools/python/bin:$PATH:/usr/sbin

declare -A triples=(
    [arm64]=aarch64-unknown-linux-musl
    # Not musl, whose 32-bit clock panics after 2038.
    [armhf]=arm-unknown-linux-gnueabihf
    [amd64]=x86_64-unknown-linux-gnu
)
oldest_glibc=2.31
# shellcheck disable=SC2034 # The builds use it.
version=$(grep -m 1 -oP '^version = "\K[^"]+' Cargo.toml)
# With this for every date, the same files give the same archive.
epoch=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y Cargo.toml)}
# shellcheck disable=SC2034 # The tests use it.
declare -A emulators=(
    [arm64]='qemu-aarch64 -cpu cortex-a53'
    # Debian's armhf libc needs ARMv7, so packaging/test-binaries has a test of its own for ARMv6.
    [armhf]='qemu-arm -cpu cortex-a7 -L /usr/arm-linux-gnueabihf'
)

# Sets `architectures` to the arguments, or to all if there are none.
choose_architectures() {
    local name
    (($#)) || set -- arm64 armhf amd64
    architectures=("$@")
    for name in "${architectures[@]}"; do
        [[ -v triples[$name] ]] || fail "$name is not arm64, armhf or amd64"
    done
}

install_debian_packages() {
    local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --no-remove --no-install-recommends "${missing[@]}"
}

install_emulators() {
    install_debian_packages qemu-user libc6-armhf-cross tzdata
}

# Zig compiles the C and links. Debian's armhf gcc makes ARMv7 code whatever its flags, which crashes a Pi Zero.
install_zig() {
    [[ -x $tools/python/bin/cargo-zigbuild ]] && return
    python3 -c 'import ensurepip' 2>/dev/null || install_debian_packages python3-venv
    python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install -q ziglang==0.15.2 cargo-zigbuild==0.24.1
}

has_standard_library() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1" >/dev/null 2>&1
}

# Prints the folder of a copy of the Rust toolchain that has the source of its standard library.
toolchain_with_source() {
    local version copy sysroot
    version=$(rustc -V | cut -d' ' -f2)
    copy=$tools/rust-$version
    if [[ ! -d $copy/lib/rustlib/src ]]; then
        command -v micromamba >/dev/null || fail "rustup cannot add the target, so micromamba is needed for rust-src"
        micromamba create -qy -p "$copy-source" -c conda-forge --no-deps "rust-src=$version" >&2 || return
        sysroot=$(rustc --print sysroot)
        mkdir -p "$copy"
        cp -a "$sysroot/bin" "$sysroot/lib" "$copy/" && cp -a "$copy-source/lib/rustlib/src" "$copy/lib/rustlib/" || return
    fi
    echo "$copy"
}

# cargo_for ARCH zigbuild|test [ARGUMENT...]
cargo_for() (
    local triple=${triples[$1]} command=$2 flags=(--locked) toolchain
    shift 2
    install_zig
    # For this, Cargo.toml leaves out a slow dev-dependency, and build.rs the tables for unwinding.
    export RUSTFLAGS='--cfg packaging'
    if ! has_standard_library "$triple"; then
        toolchain=$(toolchain_with_source) || exit
        export PATH=$toolchain/bin:$PATH RUSTC_BOOTSTRAP=1
        flags+=('-Zbuild-std=std,panic_abort')
        # musl's start-up files come with the target that is missing. Zig has its own.
        [[ $triple != *musl ]] || RUSTFLAGS+=' -C link-self-contained=no'
    fi
    [[ $triple == *musl ]] || triple+=.$oldest_glibc
    cargo-zigbuild "$command" "${flags[@]}" --target "$triple" "$@"
)

binary_for() {
    echo "$PWD/target/${triples[$1]}/release/windrow"
}

pack() {
    tar --format=ustar --sort=name --mtime="@$epoch" --numeric-owner --owner=0 --group=0 "$@"
}
