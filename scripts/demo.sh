#!/usr/bin/env bash
# Runs http_server under httpload, and shows what each worker did. The argument is the folder of the built examples.
set -euo pipefail
examples=$1

exec {banner}< <(exec "$examples/http_server" --listen 127.0.0.1:0)
server=$!
trap 'kill "$server" 2>/dev/null' EXIT
read -r _ _ url <&"$banner"

printf '\nhttp_server is at %s, and httpload opens 256 connections to it.\n\n' "$url"
"$examples/httpload" --connections 256 --duration "${DEMO_TIME:-5s}" "$url"

printf "\nWhat the server's workers did:\n"
port=${url##*:}
exec {socket}<>"/dev/tcp/127.0.0.1/${port%/}"
printf 'GET /stats HTTP/1.0\r\n\r\n' >&"$socket"
sed '1,/^\r$/d' <&"$socket"
