#!/usr/bin/env bash
# Completion for gpuleak. The words come from its own --help, and anything else completes as a file.
_gpuleak() {
  local word=${COMP_WORDS[COMP_CWORD]} words=
  if [ "$COMP_CWORD" -eq 1 ]; then
    words=$("$1" --help | sed -n '/^S[Uu][Bb]/,$s/^  \([a-z]\+\) .*/\1/p')
  elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
    words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '--[a-z-]+' | sort -u)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _gpuleak gpuleak
