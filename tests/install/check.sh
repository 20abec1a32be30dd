#!/bin/bash
# Installs the last commit as a new user would, outside the checkout, and runs the README's jobs with it.
# Usage: [URL=repository] check.sh [example] [library] [program] [packages] [features]
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
url=${URL:-file://$root}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The commands are the README's, without the time that optimising takes.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target/install} CARGO_PROFILE_RELEASE_OPT_LEVEL=0
git clone --quiet "$url" "$work/clone"

mkdir "$work/tools"
for tool in cargo rustc cc as ar ld; do ln -s "$(command -v $tool)" "$work/tools"; done

fail() { echo "error: $*" >&2; exit 1; }

# Cargo on a machine that has a C compiler and none of the system packages.
bare_cargo() { PATH=$work/tools cargo --quiet "$@"; }

links_only_libc() {
    if ldd "$1" | grep -Ev 'linux-vdso|ld-linux|lib(c|m|dl|rt|pthread|gcc_s)\.so'; then fail "$1 needs those libraries"; fi
}

# Enters a new crate that holds the README's example.
new_crate() {
    mkdir -p "$work/$1/src" && cd "$work/$1"
    printf '[workspace]\n[package]\nname = "%s"\nedition = "2024"\n' "$1" >Cargo.toml
    awk '/^```/ { inside = /rust/; next } inside' ../clone/README.md >example
    sed '/\/\/ EXAMPLE/r example' ../clone/tests/install/user.rs >src/main.rs
}

example() {
    bare_cargo run --release --example plasma
    links_only_libc "$CARGO_TARGET_DIR/release/examples/plasma"
}

library() {
    new_crate from-git
    bare_cargo add --git "$url" openpmd --no-default-features
    bare_cargo run --release
}

program() {
    bare_cargo install --locked --git "$url" openpmd --root "$work"
    local openpmd=$work/bin/openpmd series=tests/interop/recorded/refined/three_levels.bp5
    links_only_libc "$openpmd"
    "$openpmd" ls $series | grep E_lvl1
    "$openpmd" convert $series "$work/copy.json"
    "$openpmd" dump $series meshes/E/y >"$work/values"
    "$openpmd" dump "$work/copy.json" meshes/E/y | cmp - "$work/values"
}

packages() {
    bare_cargo package --locked --no-verify --workspace --exclude openpmd-c --exclude openpmd-python --target-dir "$work"
    new_crate from-packages
    printf '[dependencies]\nopenpmd = "*"\n[patch.crates-io]\n' >>Cargo.toml
    for archive in ../package/*.crate; do
        tar -xf "$archive" -C ../package
        local crate=${archive%.crate} name=${archive##*/}
        for licence in LICENSE-APACHE LICENSE-MIT; do cmp "$crate/$licence" ../clone/$licence; done
        if [[ -e $crate/tests || -e $crate/benches || $(stat -c %s "$archive") -gt 1000000 ]]; then fail "$name holds too much"; fi
        echo "${name%-*} = { path = '$crate' }" >>Cargo.toml
    done
    bare_cargo run --release
}

without_warnings() {
    echo "cargo check $*"
    if ! cargo check --quiet --locked --release "$@" 2>"$work/log" || [[ -s $work/log ]]; then fail "$(<"$work/log")"; fi
}

# This needs what `make test` installs, and CMake 3.26 on the PATH or named by CMAKE.
features() {
    for features in {cli,}\ {,mpi}\ {,hdf5,hdf5-static}; do without_warnings --no-default-features --features "$features"; done
    for binding in openpmd-c openpmd-python; do without_warnings --package $binding; done
}

[[ $# -gt 0 ]] || set -- example library program packages features
for step; do
    echo "== $step"
    cd "$work/clone"
    "$step"
done
