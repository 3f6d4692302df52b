# shellcheck shell=bash
_warmgate() {
  local program=${1/#\~/$HOME}
  mapfile -t COMPREPLY < <("$program" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _warmgate warmgate
