#!/usr/bin/env bash
# Makes the sample of the current format: tests/formats/make.sh PROGRAM FORMAT, from the project's root.
# A sample is made once, when its format is new, and never again.
set -euo pipefail
export MMA_MEMORY=tests/formats/$2.db
test ! -e "$MMA_MEMORY"
program=$1
mma() { "$program" "$@" >/dev/null; }

mma load theories/domains/speaks.mma theories/domains/routing.mma
head -25 episodes/tickets.csv | mma run queue - --answer queue
mma teach speaks episodes/speakers.jsonl --answer speaks
mma ask speaks '{"nationality": "switzerland", "mother": {"nationality": "germany"}}'
mma ask queue "subject=my parcel is late" channel=chat amount=35 --max-error 0.2
mma feedback last shipping --audit
mma ask queue "subject=unknown charge" channel=email amount=900 --strategy '[lid, analogy]'
mma answers queue --rename billing payments
mma teach play episodes/weather.csv --answer play --no-learn
mma retract weather.csv
mma ask speaks name=gone nationality=italy
mma forget last
# These are enough to fill a segment.
seq 1100 | awk 'BEGIN { print "n,odd" } { print $1 % 50 "," $1 % 2 }' | mma teach odd - --answer odd --no-learn
mma ask odd n=7
"$program" export >"tests/formats/$2.jsonl"
