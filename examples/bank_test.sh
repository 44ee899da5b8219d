#!/bin/sh
# Usage: DATABASE_URL=... bank_test.sh PROGRAM
set -eu
export PORT="${PORT:-3900}"
"$1" &
trap 'kill $!; wait' EXIT
url="http://127.0.0.1:$PORT"
curl -sf --retry 60 --retry-delay 1 --retry-connrefused -o /dev/null "$url/ready"

open_account() { curl -sf --json "{\"owner\": \"Ada\", \"balance\": $1}" "$url/accounts" | jq .id; }
balance() { curl -sf "$url/accounts/$1" | jq .balance; }
transfer() {
    curl -s -o /dev/null -w '%{http_code}' \
        --json "{\"from\": $1, \"to\": $2, \"amount\": $3}" "$url/transfers"
}

from=$(open_account 100)
to=$(open_account 0)
test "$(transfer "$from" "$to" 30)" = 204
test "$(transfer "$from" "$to" 71)" = 409
test "$(transfer "$from" 999999999 10)" = 404
test "$(balance "$from") $(balance "$to")" = "70 30"
echo passed
