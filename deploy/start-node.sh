#!/usr/bin/env bash
# Starts one node of a Ray cluster, and stays in the foreground until it is ended.
#
#   start-node.sh head                     on loopback alone
#   start-node.sh head THIS_ADDRESS        [options for ray start]
#   start-node.sh worker THIS_ADDRESS HEAD [options for ray start]
#
# Every node needs the same secret in RAY_AUTH_TOKEN.
set -euo pipefail
: "${RAY_AUTH_TOKEN:?give every node the same secret, made with: openssl rand -hex 32}"
role=${1:?say head or worker} address=${2:-127.0.0.1}
shift $(($# < 2 ? $# : 2))

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=none
export RAY_worker_niceness=0 # or any other process on the node would hold up every round
if [[ $address == 127.0.0.1 ]]; then
  export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # or Ray swaps in an outward address
fi

case $role in
head)
  # The head probes cloud metadata addresses unless it finds this file. There is no switch.
  [[ -e ~/ray_bootstrap_config.yaml ]] || echo '{}' >~/ray_bootstrap_config.yaml
  exec ray start --block --head --node-ip-address "$address" --port 6379 \
    --dashboard-host 127.0.0.1 --disable-usage-stats "$@"
  ;;
worker)
  head=${1:?give the address of the head}
  shift
  [[ $head != *:* || $head == \[* ]] || head="[$head]" # an IPv6 address takes brackets before a port
  exec ray start --block --address "$head:6379" --node-ip-address "$address" --disable-usage-stats "$@"
  ;;
*)
  echo "say head or worker, not $role" >&2
  exit 2
  ;;
esac
