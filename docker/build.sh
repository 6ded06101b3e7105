#!/usr/bin/env bash
# docker/build.sh IMAGE...: builds skygossip-IMAGE, for network, agents or agents-cuda.
# It reads BASE_IMAGE, TORCH_INDEX and pip's settings from the environment.
set -euo pipefail

# A copy, so that the index settings never lie in the checkout.
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
cp -R "$(dirname "$0")"/../{.dockerignore,LICENSE,README.md,pyproject.toml} \
  "$(dirname "$0")"/../{bridge,docker,gl_agent,ns3_scenarios,skygossip,traces} "$context"

first_file() {
  for file; do [ ! -f "$file" ] || exec cat "$file"; done
}

for name in PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_PROXY; do
  [ -z "${!name:-}" ] || printf "%s='%s'\n" "$name" "$(sed "s/'/'\\\\''/g" <<<"${!name}")"
done >"$context/docker/index.env"
(first_file "${PIP_CONFIG_FILE:-}" "${XDG_CONFIG_HOME:-$HOME/.config}/pip/pip.conf" \
  "$HOME/Library/Application Support/pip/pip.conf" "$HOME/.pip/pip.conf" /etc/pip.conf) \
  >"$context/docker/index.conf"
configured=$(sed -n 's/^cert *[=:] *//p' "$context/docker/index.conf" | tail -n 1)
(first_file "${PIP_CERT:-}" "$configured" "${REQUESTS_CA_BUNDLE:-}" "${SSL_CERT_FILE:-}" \
  /etc/ssl/certs/ca-certificates.crt) >"$context/docker/index.crt"
chmod -R u=rwX,go=rX "$context"/* # Any user must be able to read the images, whatever our umask.

for image; do
  case $image in
    network) options=(--target network --platform linux/amd64) ;; # ns3 has no other wheel.
    agents) options=(--target agents --build-arg TORCH_INDEX) ;;
    agents-cuda) options=(--target agents --build-arg "TORCH_INDEX=${TORCH_INDEX:-}") ;;
    *) echo "Error: $image is not one of network, agents, agents-cuda." >&2 && exit 2 ;;
  esac
  # Docker keeps the proxy variables out of an image's history.
  for name in BASE_IMAGE {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY; do
    [ -z "${!name:-}" ] || options+=(--build-arg "$name")
  done
  docker build --force-rm --file "$context/docker/Dockerfile" --tag "skygossip-$image" \
    "${options[@]}" "$context"
done
