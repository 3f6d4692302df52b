# shellcheck shell=bash
# What the benchmarks' entry scripts share. Source it; do not run it.

# shellcheck source=tools/scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/setup.sh"

# has_option OPTION ARGUMENT...
has_option() {
  local option=$1 argument
  for argument in "${@:2}"; do
    if [[ $argument == "$option" || $argument == "$option="* ]]; then
      return 0
    fi
  done
  return 1
}

# exit_if_help SCRIPT ARGUMENT... answers before anything is installed or built.
exit_if_help() {
  if has_option --help "${@:2}" || has_option -h "${@:2}"; then
    exec python3 "$root/tools/bench/$1" --help
  fi
}

# build_unless_given ARGUMENT...
build_unless_given() {
  if ! has_option --warmgate "$@"; then
    install_missing "${build_needs[@]}"
    build release warmgate
  fi
}
