#!/usr/bin/env bash
# Runs a scenario as a Ray Job. The scenario's folder is uploaded; the results stay on the head.
#
#   submit-job.sh SCENARIO [options for netemu run]
#
# Run it on the head, or through a tunnel: ssh -L 8265:127.0.0.1:8265 HEAD
set -euo pipefail
: "${RAY_AUTH_TOKEN:?set it to the secret that the cluster was started with}"
scenario=${1:?give a scenario file}
folder=$(dirname "$scenario")
shift

# Data is often kept out of git, and the job needs it all the same.
export RAY_AUTH_MODE=token RAY_RUNTIME_ENV_IGNORE_GITIGNORE=1
# Earlier results stay behind. Ray would give a stopped job only 3 s to save its own.
settings='{
  "excludes": ["**/results/*-[0-9][0-9][0-9]/", ".env"],
  "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": "120"}
}'

errors=$(mktemp)
trap 'rm -f "$errors"' EXIT
status=0
# Ray puts the folder on the job's PYTHONPATH, where a file could take the place of a library.
ray job submit --address "${NETEMU_JOBS_URL:-http://127.0.0.1:8265}" --working-dir "$folder" \
  --runtime-env-json "$settings" -- env -u PYTHONPATH netemu run "$(basename "$scenario")" "$@" \
  2>"$errors" || status=$?
if grep -q 'status code 413' "$errors"; then
  echo "error: $folder holds more than the 100 MiB that a Ray Job can upload. List what the run does not need in" \
    "$folder/.rayignore, or put large data on the head and give its absolute path in the scenario" >&2
  exit 2
fi
cat "$errors" >&2
exit $status
