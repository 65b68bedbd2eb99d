#!/usr/bin/env bash
# Builds the CPU image with buildah, runs it on loopback, and checks that it predicts and is not root.
# It needs no container engine and no registry: without BASE, debootstrap makes the base image.
# Run it as root. Arguments go to `buildah build`: behind a package mirror with its own certificate,
# give --volume /etc/ssl/certs:/etc/ssl/certs:ro.
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
port=${PORT:-8099}
work=$(mktemp -d)
container=

clean_up() {
  if [ -s "$work/pid" ]; then kill "$(cat "$work/pid")" && wait || true; fi
  if [ -n "$container" ]; then buildah rm "$container" >/dev/null; fi
  rm -rf --one-file-system "$work"
}
trap clean_up EXIT

if [ -z "${BASE:-}" ]; then
  BASE=localhost/sepnet-base
  if ! buildah inspect --type image "$BASE" >/dev/null 2>&1; then
    debootstrap --variant=minbase --include=python3-venv,ca-certificates bookworm "$work/root"
    rm -rf "$work"/root/var/cache/apt/archives/*.deb "$work"/root/var/lib/apt/lists/*
    scratch=$(buildah from scratch)
    buildah add --quiet "$scratch" "$work/root" /
    buildah commit --quiet --rm "$scratch" "$BASE"
  fi
fi

buildah build --build-arg BASE="$BASE" --target cpu --tag localhost/sepnet "$@" .
container=$(buildah from localhost/sepnet)
user=$(buildah run "$container" id -u)
[ "$user" != 0 ]
buildah run "$container" python -c "from importlib.util import find_spec; assert not find_spec('torch')"

# The server is stopped by its own process id, because stopping buildah would leave it running.
buildah run --volume "$PWD/exported_models/adult:/models/adult:ro" "$container" \
  sh -c 'timeout 120 sepnet serve --host 127.0.0.1 --port "$0" & echo $!; wait' "$port" >"$work/pid" &
ask() { curl --silent --fail --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused "$@"; }
example=$(ask "127.0.0.1:$port/models/adult" | python3 -c 'import json, sys; print(json.dumps(json.load(sys.stdin)["example"]))')
ask "127.0.0.1:$port/predict?ray=0.3,0.7" --data "$example" | grep predictions
ask "127.0.0.1:$port/front" --output "$work/front.png"
echo "It answered as user $user."
buildah images --format '{{.Name}} {{.Size}}'
