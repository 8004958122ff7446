#!/usr/bin/env bash
# Start a private one-node Slurm on loopback, and check `gliometry submit` on it.
#
#     sudo scripts/check_slurm.sh BIDS_DIR     # with two or more subjects
#
# Needs Debian's slurm-wlm, munge and iproute2, and `gliometry` on the PATH.
set -euo pipefail
if [ -z "${ISOLATED:-}" ]; then
    ISOLATED=1 exec unshare --net --pid --fork --mount-proc "$0" "$@"
fi
bids=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
ip link set lo up
# Slurm resolves names only if an interface has an address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

export SLURM_CONF=$work/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=check
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
mkdir "$work/state" "$work/spool"
mungekey --create --keyfile "$work/munge.key"
munged --force --key-file "$work/munge.key" --socket "$work/munge.socket" --pid-file "$work/munge.pid" \
    --log-file "$work/munge.log" --seed-file "$work/munge.seed"
slurmctld
slurmd

out="$work/out put"
submit() { gliometry submit "$bids" "$out" 2>&1 | tee /dev/stderr | grep -c "$1" >/dev/null; }
finish() { timeout 900 bash -c 'while [ -n "$(squeue --noheader)" ]; do sleep 2; done'; }
subjects=("$bids"/sub-*/)
first=$(basename "${subjects[0]}")

submit " ${#subjects[@]} to submit"
submit " 0 to submit"
finish
test -s "$out/group.html"
test "$(cut -f 1 "$out/group/burden.tsv" | sort -u | grep -c ^sub-)" = ${#subjects[@]}
rm -r "${out:?}/$first"
submit " 1 to submit, 0 already"
finish
submit " 0 to submit, 0 already"
finish
echo "submit ran the cohort, and then only what was missing"
