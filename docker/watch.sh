#!/usr/bin/env bash
# watch.sh WORK OUT: runs WORK/compose.yaml until the run ends, a container is lost, WORK/stop
# appears or run.sh is gone. It then removes the containers, their network and the keys.
set -u
work=$1 out=$2 project=skygossip-$$-$RANDOM
# The sides notice a silent peer sooner. This is for one that is lost before they have met.
PATIENCE_S=15

compose=(docker compose)
"${compose[@]}" version >/dev/null 2>&1 || compose=(docker-compose)
compose+=(--project-name "$project" --file "$work/compose.yaml")
clean_up() {
  "${compose[@]}" down --volumes --timeout 0 >"$work/log" 2>&1 || cat "$work/log" >&2
  kill -0 $PPID 2>/dev/null || rm -rf "$work" # Otherwise run.sh does.
}
trap clean_up EXIT
trap '' PIPE

containers() {
  docker ps --all --filter "label=com.docker.compose.project=$project" \
    --format '{{.Label "com.docker.compose.service"}} {{.ID}} {{.Networks}}, {{.Status}}'
}

"${compose[@]}" up --detach >"$work/log" 2>&1 || { cat "$work/log" >&2 && exit 1; }
ids=() names=()
while read -r name id _; do
  ids+=("$id") names+=("$name")
  if [ "$name" = network ]; then
    network=$id
    docker logs --follow "$id" &
  else
    docker logs --follow "$id" 2>&1 | while IFS= read -r line; do echo "$name: $line" >&2; done &
  fi
done < <(containers)
echo "Running in ${#ids[@]} containers as $project, into $out" >&2

# What was done to a container is a cause. That others then fail is a consequence.
status=1 since='' failed='' lost=''
while :; do
  if [ -e "$work/stop" ] || ! kill -0 $PPID 2>/dev/null; then
    status=130
    break
  fi
  states=$'\n'$(containers) lost='' failing='' is_over=''
  for name in "${names[@]}"; do
    state=${states#*$'\n'"$name "}
    [ "$state" != "$states" ] || state=Removal
    state=${state%%$'\n'*}
    [[ $state == *_swarm,* ]] || state="Unplugged $state"
    case $state in
      *'Exited (0)'*) [ "$name" != network ] || { status=0 && break 2; } ;;
      *Removal*) lost+=", $name was removed" ;;
      Unplugged*) lost+=", $name was disconnected" ;;
      *'Exited (2)'*) failing+=", $name refused the input" status=2 is_over=1 ;;
      *'Exited (1)'*) failing+=", $name failed" ;;
      *'Exited (130)'* | *'Exited (143)'*) lost+=", $name was stopped" ;;
      *'Exited (137)'*) lost+=", $name was killed (by hand, or for want of memory)" ;;
      *Exited* | *Dead*) lost+=", $name crashed" ;;
      *Paused*) lost+=", $name was paused" ;;
    esac
    # Only the network has anything to save.
    [[ $name != network || $state == *', Up '* ]] || is_over=1
  done
  failed=${failed:-$failing}
  [[ $lost != *', network '* || -z $failed ]] || is_over=1
  if [ -z "$lost$failed" ]; then since=; else since=${since:-$SECONDS}; fi
  [[ -z $is_over ]] && ((SECONDS - ${since:-$SECONDS} < PATIENCE_S)) || break
  sleep 1
done

[[ $lost == *', network was paused'* ]] ||
  docker stop -t $((status == 130 ? 60 : 4)) "$network" >/dev/null 2>&1
docker kill "${ids[@]}" >/dev/null 2>&1
wait
if [ $status = 1 ] || [ $status = 2 ]; then
  cause=${lost:-$failed}
  echo "Error: container ${cause#, }." >&2
fi
if [[ $status != 0 && $status != 2 && -e $out/scenario.toml ]]; then
  # Other hosts or another device would round otherwise, and other images be built anew.
  again=$(printf 'OUT=%q' "$out")
  for name in HOSTS GPU MOUNT BASE_IMAGE; do
    [ -z "${!name:-}" ] || again+=$(printf ' %s=%q' $name "${!name}")
  done
  # An index's address can hold a password.
  [ -z "${TORCH_INDEX+set}" ] || again+=" TORCH_INDEX=${TORCH_INDEX:+AS_BEFORE}"
  echo "Finish the run with: make docker-resume $again" >&2
fi
exit $status
