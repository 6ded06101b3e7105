#!/bin/sh
# pip, with the builder's index settings and certificates if build.sh put any beside this file.
set -ea
cd "$(dirname "$0")"
[ ! -f index.env ] || . ./index.env
cat /etc/ssl/certs/ca-certificates.crt index.crt >/tmp/index.crt 2>/dev/null || true
PIP_CERT=/tmp/index.crt PIP_CONFIG_FILE=$PWD/index.conf
exec /usr/lib/skygossip/venv/bin/pip --no-cache-dir --disable-pip-version-check --timeout 120 "$@"
