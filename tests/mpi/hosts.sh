#!/bin/sh
# Runs a command under mpirun on hosts that are network namespaces of this machine, one rank on
# each, so that all that they exchange goes by TCP. It needs root, and exits with 77 without that.
#
#     hosts.sh COUNT COMMAND...
#
# RATE, such as 1gbit, limits what each host may send.
set -eu

# As mpirun's stand-in for ssh: hosts.sh ADDRESS COMMAND...
if [ -n "${HOSTS_PREFIX:-}" ]; then
    host=$HOSTS_PREFIX-${1##*.}
    shift
    exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
fi

count=$1
shift
export HOSTS_PREFIX="ferrule-$$"
hub=$HOSTS_PREFIX-hub
ip netns add "$hub" || exit 77
made=$hub
trap 'echo "$made" | xargs -n 1 ip netns delete' EXIT
trap 'exit 1' INT TERM
ip -n "$hub" link add switch type bridge || exit 77
ip -n "$hub" link set switch up

addresses=
for number in $(seq "$count"); do
    host=$HOSTS_PREFIX-$number
    ip netns add "$host"
    made="$made $host"
    ip -n "$hub" link add "port$number" type veth peer name wire netns "$host" || exit 77
    ip -n "$hub" link set "port$number" master switch up
    ip -n "$host" address add "10.0.0.$number/24" dev wire
    ip -n "$host" link set wire up
    ip -n "$host" link set lo up
    [ -z "${RATE:-}" ] || tc -n "$host" qdisc add dev wire root tbf rate "$RATE" burst 64k latency 1s
    addresses=$addresses${addresses:+,}10.0.0.$number
done

ip netns exec "$HOSTS_PREFIX-1" mpirun --host "$addresses" --bind-to none -x PATH \
    --mca plm_rsh_agent "$(realpath "$0")" --mca plm_rsh_no_tree_spawn 1 \
    --mca pml ob1 --mca btl tcp,self "$@"
