#!/usr/bin/env bash
# Cross-builds Cupola for aarch64 into build/aarch64, with Debian's arm64 Python. build/aarch64/python then runs it
# under qemu-user. Needs Debian with cmake, gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user, but not root.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/build/aarch64
for program in apt-get cmake aarch64-linux-gnu-gcc qemu-aarch64; do
    command -v "$program" >/dev/null || { echo "$0 needs $program; see docs/ci.md" >&2; exit 1; }
done

mkdir -p "$out"/{apt/lists/partial,apt/archives/partial,root}
cat >"$out/python" <<'END'
#!/bin/sh
out=$(dirname "$(realpath "$0")")
PYTHONPATH=$out/site:$out/../..:$out/../../tests exec qemu-aarch64 -L "$out/root" "$out/root/usr/bin/python3" "$@"
END
chmod +x "$out/python"

if [ ! -e "$out/fetched" ]; then
    # With a state of its own, apt only downloads, and the machine's packages stay as they are.
    touch "$out/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$out/apt"
        -o "Dir::State::lists=$out/apt/lists" -o "Dir::State::status=$out/apt/status")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$out"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$out/root"; done
    [ -e "$out/root/lib" ] || ln -s usr/lib "$out/root/lib"
    version=$("$out/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
    .venv/bin/python -m pip install --quiet --no-compile --upgrade --target "$out/site" --only-binary=:all: \
        --python-version "$version" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 numpy
    touch "$out/fetched"
fi

includes=("$out"/root/usr/include/python3*)
cmake -S . -B "$out/cmake" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCUPOLA_WERROR=ON \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_C_FLAGS="-idirafter '$out/root/usr/include'" \
    -DPython_EXECUTABLE="$out/python" -DPython_INCLUDE_DIR="${includes[0]}"
cmake --build "$out/cmake" --parallel "$(nproc)"
rm -rf "$out/site/cupola"
cp -r src/cupola "$out/site"
cmake --install "$out/cmake" --prefix "$out/site" >/dev/null
