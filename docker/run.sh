#!/usr/bin/env bash
# `make docker-run`, or with --resume `make docker-resume`. Settings come from the environment:
# OUT, SCENARIO, SET, HOSTS, GPU, MOUNT, and those of build.sh. It exits as `skygossip run` does.
# macOS has bash 3.2.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd -P)
cd -P .

refuse() {
  echo "Error: $1" >&2
  exit 2
}

# As typed, with ~ expanded, since not every shell does so after OUT=.
absolute() {
  case $1 in
    \~/*) printf '%s\n' "$home/${1#??}" ;;
    /*) printf '%s\n' "$1" ;;
    *) printf '%s\n' "$PWD/$1" ;;
  esac
}

# Shows the planner this folder, or the nearest one above, unless that would hide its own system.
show() {
  local path=$1 quoted
  seen+=$path$'\n'
  while [ ! -d "$path" ]; do path=$(dirname "$path"); done
  case $path in / | /bin | /dev | /etc | /lib | /usr | /usr/bin | /usr/lib) path=$1 ;; esac
  [[ -e $path && $'\n'$mounted != *$'\n'"$path"$'\n'* ]] || return 0
  seen+=$path$'\n' mounted+=$path$'\n' quoted=${path//\"/\"\"}
  mounts+=(--mount "type=bind,\"source=$quoted\",\"target=$quoted\"${2-,readonly}")
}

if ! security=$(docker info --format '{{.SecurityOptions}}') || [ -z "$security" ]; then
  echo "Error: Docker's engine does not answer. Install or start it." >&2
  exit 1
fi

# Under sudo, the results and the cache are still the user's.
uid=$(id -u) gid=$(id -g) groups=$(id -G) home=$HOME mkdir=(mkdir -p)
if [[ $uid = 0 && -n ${SUDO_UID:-} ]]; then
  uid=$SUDO_UID gid=$SUDO_GID groups=$(id -G "$uid") mkdir=(sudo -u "#$uid" mkdir -p)
  home=$(sudo -H -u "#$uid" printenv HOME)
fi
user=("--user=$uid:$gid")
for group in $groups; do user+=("--group-add=$group"); done
[[ $security != *rootless* ]] || user=(--user=0:0) # There, root is the calling user.

arguments=("--hosts=${HOSTS:-1}")
agents=agents
[ "${GPU:-0}" = 0 ] || { agents=agents-cuda && arguments+=(--gpu); }
source=${SCENARIO:-quickstart}
out=$(absolute "${OUT:-runs/$(date +%Y%m%d-%H%M%S)-$(printf %04x $RANDOM)}")
if [ "${1:-}" = --resume ]; then
  source=$out/scenario.toml
  [[ -n ${OUT:-} && -f $source ]] || refuse "give the folder of a run as OUT=DIR."
  [ -z "${SCENARIO:-}" ] || refuse "a resumed run keeps its scenario. Leave SCENARIO out."
  arguments+=(--resume)
elif [ -d "$out" ] && [ -n "$(ls -A "$out")" ]; then
  refuse "$out: this folder is not empty. Choose another, or use make docker-resume."
fi
read -r -d '' -a changes <<<"${SET:-}" || true
for change in ${changes[@]+"${changes[@]}"}; do arguments+=("--set=$change"); done

seen='' mounted='' mounts=()
if [[ $source == *[./]* || -f $source && ! -f $root/skygossip/presets/$source.toml ]]; then
  source=$(absolute "$source")
  [ -f "$source" ] || refuse "$source: there is no such file"
  source=$(cd -P "$(dirname "$source")" && pwd)/${source##*/}
  show "$source"
fi
if [ -n "${MOUNT:-}" ]; then
  arguments+=("--mount=$(absolute "$MOUNT")")
  show "$(absolute "$MOUNT")"
fi

work=$(mktemp -d)
made=
trap 'rm -rf "$work"; [ -z "$made" ] || rmdir "$made" 2>/dev/null || true' EXIT
trap 'exit 130' INT TERM HUP
[ -d "$out" ] || { "${mkdir[@]}" "$out" && made=$out; } || refuse "$out can't be the run's folder."
out=$(cd -P "$out" && pwd)

"$root/docker/build.sh" network $agents >&2 || exit 1
# By id, since another checkout's build may move the names.
{ read -r network_image && read -r agents_image; } < <(
  docker image inspect --format '{{.Id}}' skygossip-network skygossip-$agents
)

cache=${XDG_CACHE_HOME:-$home/.cache}
[ "$(uname)" != Darwin ] || cache=$home/Library/Caches
cache=$(absolute "${SKYGOSSIP_CACHE:-$cache/skygossip}")
"${mkdir[@]}" "$cache"
show "$cache" ''
show "$out"
show "$root" # The planner is the checkout's, so that a preset's files have the host's paths.

until docker run --rm --init --network none "${user[@]}" "${mounts[@]}" --workdir "$PWD" \
  --env "SEEN=$seen" --env "PYTHONPATH=$root" --env "SKYGOSSIP_CACHE=$cache" --env "HOME=$home" \
  --entrypoint python "$agents_image" "$root/docker/plan.py" compose "$source" "--out=$out" \
  "--network-image=$network_image" "--agents-image=$agents_image" "${arguments[@]}" \
  >"$work/compose.yaml"; do
  status=$?
  [ $status = 3 ] || exit $((status == 2 ? 2 : 1))
  while IFS= read -r path; do show "$path"; done <"$work/compose.yaml"
done

# In a process group of its own, so that no Ctrl-C cuts short its saving and cleaning up.
trap 'touch "$work/stop"' INT TERM HUP
set -m
"$root/docker/watch.sh" "$work" "$out" </dev/null &
set +m
while wait $! && status=0 || status=$?; kill -0 $! 2>/dev/null; do :; done
exit $status
