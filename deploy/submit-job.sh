#!/usr/bin/env bash
# Runs a scenario as a Ray Job. The scenario's whole folder is uploaded; the results stay on the head.
#
#   submit-job.sh SCENARIO [options for netemu run]
#
# Run it on the head, or through a tunnel: ssh -L 8265:127.0.0.1:8265 HEAD
set -euo pipefail
: "${RAY_AUTH_TOKEN:?set it to the secret that the cluster was started with}"
scenario=${1:?give a scenario file}
shift

RAY_AUTH_MODE=token exec ray job submit --address "${NETEMU_JOBS_URL:-http://127.0.0.1:8265}" \
  --working-dir "$(dirname "$scenario")" -- netemu run "$(basename "$scenario")" "$@"
