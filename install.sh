#!/bin/sh
# Builds the C libraries and the command, and installs them with the header, the Fortran module, a
# CMake package and a pkg-config file. The installed folder can be moved. ROCPROF_BUILD_PROFILE=dev
# makes a debug build, and arguments after the prefix go to `cargo build`.
set -eu

case ${1-} in
'' | -*)
    echo "usage: $0 PREFIX [CARGO_ARGUMENT...]" >&2
    exit 2
    ;;
esac
prefix=${DESTDIR-}$1
shift
source=$(dirname "$0")
install -d "$prefix/bin" "$prefix/include" "$prefix/lib/cmake/rocprof" "$prefix/lib/pkgconfig"

target=${CARGO_TARGET_DIR:-$source/target}
profile=${ROCPROF_BUILD_PROFILE:-release}
cargo build --locked --profile "$profile" --manifest-path "$source/Cargo.toml" --target-dir "$target" "$@"
[ "$profile" = dev ] && built=$target/debug || built=$target/$profile
version=$("$built/rocprof-rs" --version | cut -d ' ' -f 2)

install -m 755 "$built/rocprof-rs" "$prefix/bin"
install -m 755 "$built/librocprof.so" "$prefix/lib/librocprof.so.0"
ln -sf librocprof.so.0 "$prefix/lib/librocprof.so"
install -m 644 "$built/librocprof.a" "$prefix/lib"
install -m 644 "$source"/rocprof-capi/include/* "$prefix/include"
for file in cmake/rocprof/rocprof-config.cmake cmake/rocprof/rocprof-config-version.cmake pkgconfig/rocprof.pc; do
    sed "s/@VERSION@/$version/" "$source/rocprof-capi/package/${file##*/}" >"$prefix/lib/$file"
    chmod 644 "$prefix/lib/$file"
done
echo "installed rocprof $version in $prefix"
