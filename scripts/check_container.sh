#!/usr/bin/env bash
# Build the image without a Docker engine or a registry, and run an exam in it under buildah and Apptainer.
#
#     sudo scripts/check_container.sh BIDS_DIR SUBJECT [more arguments for `buildah build`]
#
# Needs debootstrap, buildah, apptainer and curl. Pass a package mirror's settings as further build arguments.
set -euo pipefail
bids=$(realpath "$1") subject=$2
shift 2
project=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'buildah rm gliometry-check >/dev/null 2>&1; rm -rf "$work"' EXIT
chmod 755 "$work"
user=1234

if ! buildah inspect --type image gliometry-base >/dev/null 2>&1; then
    debootstrap --variant=minbase bookworm "$work/root" ${DEBIAN_MIRROR:-} >/dev/null
    base=$(buildah from scratch)
    buildah add "$base" "$work/root" /
    buildah config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$base"
    buildah commit --rm "$base" gliometry-base
fi
buildah build --isolation chroot --build-arg BASE=gliometry-base --tag gliometry "$@" "$project"

install -d -o $user "$work/buildah" "$work/apptainer" "$work/home"
buildah from --name gliometry-check gliometry
for level in participant group; do
    # A network namespace of its own, so the run is offline.
    unshare --net buildah run --isolation chroot --user $user --volume "$bids:/bids:ro" --volume "$work/buildah:/out" \
        gliometry-check -- gliometry /bids /out $level --participant-label "$subject"
done

unshare --net buildah run --isolation chroot --user $user --volume "$bids:/bids:ro" gliometry-check -- \
    gliometry import "/bids/sub-${subject#sub-}" /tmp/imported

buildah push gliometry "docker-archive:$work/image.tar"
apptainer build --mksquashfs-args "-noD -noF" "$work/image.sif" "docker-archive://$work/image.tar"
rm "$work/image.tar"
# Apptainer needs a named, unprivileged user.
id $user >/dev/null 2>&1 || useradd --uid $user --no-create-home gliometry-check
apptainer=(setpriv --reuid $user --regid $user --clear-groups env HOME="$work/home" "$(command -v apptainer)" run
    --unsquash --containall --no-home --bind "$bids:/bids:ro" --bind "$work/apptainer:/out" "$work/image.sif")
for level in participant group; do
    unshare --net "${apptainer[@]}" /bids /out $level --participant-label "$subject"
done

"${apptainer[@]}" review /bids /out --no-browser --port 0 >"$work/address" &
until address=$(grep -o 'http://.*' "$work/address"); do kill -0 $! && sleep 1 || exit 1; done
for part in "" niivue.js static/visit.js api/sessions; do curl --fail --silent --output /dev/null "$address$part"; done
kill $!
echo "the review server answered"

cmp "$work/buildah/group/burden.tsv" "$work/apptainer/group/burden.tsv"
cut -f 1-8 "$work/apptainer/group/burden.tsv"
echo "buildah and Apptainer gave the same table"
