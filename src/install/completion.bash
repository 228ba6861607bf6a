# Bash completion for memlog and memlog-report. Where it offers nothing, Bash completes file names.

_memlog_shared_flags='-o --output --format --color --view --by --sort --top --stacks --rules --rule
  --suppressions --sysroot --from --to --tag --process --thread --baseline --interval --max-growth
  --noise-bytes --noise-count --max-peak --max-leaked --max-unreachable --at --since
  --strict -h --help --help-all --version'

_memlog_takes_value() {
  case $1 in
    -h | --help* | --version | --stacks | --follow | --strict | --paused | --instructions | --no-*) false ;;
    *) [[ $1 == --?* || $1 == -o ]] ;;
  esac
}

# Completes a flag among $1, or the value of one.
_memlog_complete_flag() {
  local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} choices=
  # Bash splits --flag=value into three words.
  if [[ $word == = ]]; then word=; elif [[ $flag == = ]]; then flag=${COMP_WORDS[COMP_CWORD - 2]}; fi
  case $flag in
    --format) choices='text json csv html svg markdown junit chrome pprof folded massif nit memplot heapsnapshot packed' ;;
    --view) choices='heap mapped pools leaks spans cpu holders resident churn' ;;
    --by) choices='tag function line type module thread process size own' ;;
    --sort) choices='peak at-peak allocated count live growth temporary churn' ;;
    --color) choices='auto always never' ;;
    --allocator) choices='glibc jemalloc tcmalloc mimalloc' ;;
    --fold) choices='auto 0 1' ;;
    --children | --scripts) choices='0 1' ;;
    --snapshot) choices='exit now manual off USR1 USR2 30s' ;;
    --signal) choices='USR1 USR2' ;;
    *) if [[ $word == -* ]]; then choices="$1 $_memlog_shared_flags"; fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

_memlog_report() {
  _memlog_complete_flag '--follow'
}

_memlog() {
  # Finds where the traced command starts; the rest of the line is its own.
  local start=1
  while ((start <= COMP_CWORD)) && [[ ${COMP_WORDS[start]} == -* ]]; do
    if [[ ${COMP_WORDS[start]} == -- ]] && ((start < COMP_CWORD)); then
      ((++start))
      break
    elif [[ ${COMP_WORDS[start + 1]-} == = ]]; then
      ((start += 3))
    elif _memlog_takes_value "${COMP_WORDS[start]}"; then
      ((start += 2))
    else
      ((++start))
    fi
  done
  if ((start > COMP_CWORD)); then
    _memlog_complete_flag '--file --depth --fold --max-size --children --no-children --paused --signal --spans
      --cpu-hz --instructions --sample --snapshot --allocator --no-report --scripts --pid --duration --keep'
  elif declare -F _command_offset >/dev/null; then
    _command_offset "$start"
  elif ((start == COMP_CWORD)); then
    mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[start]}")
  fi
}

complete -o default -F _memlog memlog
complete -o default -F _memlog_report memlog-report
