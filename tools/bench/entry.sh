# shellcheck shell=bash
# What the benchmarks' entry scripts share. Source it; do not run it.

# shellcheck source=tools/scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/setup.sh"

export PYTHONPATH=$root/tools/bench PYTHONSAFEPATH=1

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

# exit_if_help MODULE ARGUMENT... answers before anything is installed or built.
exit_if_help() {
  if has_option --help "${@:2}" || has_option -h "${@:2}"; then
    exec python3 -m "$1" --help
  fi
}

# build_unless_given ARGUMENT...
build_unless_given() {
  if ! has_option --warmgate "$@"; then
    install_missing "${build_needs[@]}"
    build release warmgate
  fi
}

# install_peer NAME VERSION [EXTRAS [FOLDER]], in a virtual environment of its own.
install_peer() {
  local folder=$cache/${4:-$1}
  if ! compgen -G "$folder/lib/*/site-packages/${1//-/_}-$2.dist-info" >/dev/null; then
    install_missing "python3-venv module ensurepip"
    say "Installing $1 $2 in $folder"
    python3 -m venv "$folder" >&2
    "$folder/bin/pip" install --quiet "$1${3:+[$3]}==$2" >&2
  fi
}

install_routers() {
  install_peer smg 1.13.0
  # From 0.1.17, cache_aware needs the engine to tokenize each prompt for it, and ignores the cache
  # if the engine cannot, as those of the benchmarks cannot. This release matches the text.
  install_peer vllm-router 0.1.16
}

install_litellm() {
  install_peer litellm 1.108.22 proxy
}

install_dynamo() {
  local folder=$cache/dynamo
  if [[ -f $folder/tokenizer/tokenizer.json ]]; then
    return
  fi
  install_missing "python3-venv module ensurepip" "util-linux program unshare"
  say "Installing Dynamo in $folder"
  python3 -m venv "$folder" >&2
  # The aisimulate that Dynamo pins is a stub, whose build downloads from elsewhere.
  "$folder/bin/pip" install --quiet --no-deps --only-binary :all: \
    --requirement "$root/tools/scripts/dynamo-requirements.txt" >&2
  # The mocker needs a tokenizer, and no weights.
  "$folder/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct config.json generation_config.json \
    tokenizer.json tokenizer_config.json --local-dir "$folder/tokenizer" >&2
}
