#!/bin/sh
# Saves each leased range as a file in FOLDER, then acknowledges it. A range
# that comes again replaces its own file, so a crash loses and doubles nothing.
out=${1:?usage: loader.sh FOLDER} worker=${WORKER:-$(hostname)} ack=
: "${FOOTFALL_TOKEN:?set it to a token that may read}"
mkdir -p "$out" && part=$out/.$worker.part || exit 1
while :; do
	reply=$(printf 'Authorization: Bearer %s' "$FOOTFALL_TOKEN" | curl -fsS -X POST -H @- -o "$part" \
		-w '%header{footfall-receipt} %header{footfall-range}' \
		"${FOOTFALL_SERVER:-http://127.0.0.1:8081}/v1/groups/${GROUP:-loader}/poll?wait=30s&worker=$worker&ack=$ack") || { ack= && sleep 1 && continue; }
	ack=${reply% *}
	[ -z "$ack" ] || { sync "$part" && mv "$part" "$out/$(echo "${reply#* }" | tr /: __).ndjson" && sync "$out"; } || exit 1
done
