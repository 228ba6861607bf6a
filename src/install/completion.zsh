#compdef memlog memlog-report

local -a shared=(
  '(-o --output)'{-o+,--output=}'[write the report to a file]:file:_files'
  '--format=[format of the report]:format:(text json csv html svg markdown junit chrome pprof folded massif nit memplot heapsnapshot packed)'
  '--color=[when to use colour]:when:(auto always never)'
  '--view=[what to show]:view:(heap mapped pools leaks spans cpu holders resident churn)'
  '--by=[what a row is]:key:(tag function line type module thread process size own)'
  '--sort=[order of the rows]:key:(peak at-peak allocated count live growth temporary churn)'
  '--top=[rows shown; 0 shows all]:count: '
  '--stacks[list the heaviest stacks of each row]'
  '*--rules=[file of tagging rules]:file:_files'
  '*--rule=[one tagging rule]:rule: '
  '*--suppressions=[file of leak suppressions]:file:_files'
  '--sysroot=[where the files of the traced machine are]:folder:_files -/'
  '--from=[start of the window]:time or mark: '
  '--to=[end of the window]:time or mark: '
  '--since=[only the blocks allocated from here on]:time or mark: '
  '--at=[the snapshot shown]:name or time: '
  '*--tag=[only these tags]:glob: '
  '*--process=[only these processes]:pid or glob: '
  '*--thread=[only these threads]:id or glob: '
  '--baseline=[compare with a log or JSON report]:file:_files'
  '--max-growth=[fail above this growth since the baseline]:percentage: '
  '--noise-bytes=[growth in size that is noise]:size: '
  '--noise-count=[growth in count that is noise]:count: '
  '--max-peak=[fail above this peak]:size: '
  '--max-leaked=[fail if more was never freed]:size: '
  '--max-unreachable=[fail if more is lost]:size: '
  '--strict[judge budgets only on a run that was measured whole]'
  '(- *)'{-h,--help}'[print help]'
  '(- *)--help-all[print every option]'
  '(- *)--version[print the version]'
)

if [[ $service == memlog-report ]]; then
  _arguments -S $shared \
    '--interval=[step of the timeline]:time: ' \
    '--follow[redraw the report until the run ends]' \
    '*:log:_files'
else
  _arguments -S $shared \
    '--pid=[attach to a running process]:pid:_pids' \
    '--duration=[detach after this long]:time: ' \
    '--keep=[keep the log within this size]:size: ' \
    '--scripts=[record the frames of scripts]:switch:(0 1)' \
    '--file=[the log]:file:_files' \
    '--interval=[time between time marks]:time: ' \
    '--depth=[most frames kept per stack]:count: ' \
    '--fold=[fold recursion in stacks]:when:(auto 0 1)' \
    '--max-size=[stop recording at this size of the log]:size: ' \
    '--children=[trace child processes too]:switch:(0 1)' \
    '--no-children[trace the first process only]' \
    '--paused[start paused]' \
    '--signal=[pause and resume on this signal]:signal:_signals' \
    '--spans=[time the scopes that match]:globs: ' \
    '--snapshot=[log who points at whom]:when:(exit now manual off USR1 USR2 30s)' \
    '--cpu-hz=[CPU samples per second]:rate: ' \
    '--instructions[count instructions in spans]' \
    '--sample=[record one allocation per this many bytes]:size: ' \
    '--allocator=[run on this allocator]:allocator: _alternative "names\:name\:(glibc jemalloc tcmalloc mimalloc)" "files\:library\:_files"' \
    '--no-report[only record]' \
    '(-)1:command:_command_names -e' \
    '*::arguments:_normal'
fi
