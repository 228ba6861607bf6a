#!/usr/bin/env bash
# Runs test suites on every core and ends with a count: run_tests.sh RESULTS_FOLDER quick|slow|all SUITE...
# A suite is a GoogleTest program, or a make target whose name starts with "test-".
set -uo pipefail
export results=$1 kind=$2
shift 2
(($#)) || { echo "No test suite matches." >&2 && exit 1; }
rm -rf "$results"
mkdir -p "$results"

# Prints "PASSED FAILED SKIPPED" for the output of GoogleTest or of Node's test runner.
count_in() {
  awk '/^\[       OK \] .* \([0-9]+ ms\)$/ { passed++ }
       /^\[  FAILED  \] .* \([0-9]+ ms\)$/ { failed++ }
       /^\[  SKIPPED \] .* \([0-9]+ ms\)$/ { skipped++ }
       /^(#|ℹ) pass [0-9]+$/ { passed += $3 }
       /^(#|ℹ) (fail|cancelled) [0-9]+$/ { failed += $3 }
       /^(#|ℹ) skipped [0-9]+$/ { skipped += $3 }
       END { print passed + 0, failed + 0, skipped + 0 }' "$1"
}

filter_for() {
  case $kind:$1 in
    all:* | slow:*/tests/slow/*) echo '*' ;;
    slow:*) echo '*SLOW*' ;;
    quick:*) echo '-*SLOW*' ;;
  esac
}

# rerun_hint SUITE LOG. A program that died names only the test that it began.
rerun_hint() {
  if [[ $1 == test-* ]]; then echo "Run again with: make $1" && return; fi
  local tests
  tests=$(awk '/^\[ RUN      \] / { open[$4] } /^\[(       OK |  SKIPPED )\] / { delete open[$4] }
               END { for (name in open) print name }' "$2" | sort | paste -sd:)
  echo "Run again with: ${REPORT_UNDER_TEST:+REPORT_UNDER_TEST=$REPORT_UNDER_TEST }$1${tests:+ --gtest_filter='$tests'}"
}

run_suite() {
  local name=${1#*/tests/} command=("$1" --gtest_color=no --gtest_filter="$(filter_for "$1")") passed failed skipped
  local log=$results/${name//\//-}.log
  if [[ $1 == test-* ]]; then command=("${MAKE:-make}" --no-print-directory "$1"); fi
  SECONDS=0
  # In the foreground, so that Ctrl-C reaches it.
  timeout --foreground --kill-after=10 "${TEST_TIMEOUT:-900}" "${command[@]}" &>"$log" </dev/null
  local status=$?
  read -r passed failed skipped < <(count_in "$log")
  if ((failed == 0 && (status != 0 || passed + skipped == 0))); then
    echo "$1 ended with status $status after $passed passed tests" >>"$log"
    failed=1
  fi
  echo "$passed $failed $skipped" >"${log%.log}.count"
  {
    flock 9
    printf '%-4s %-48s %4d passed, %d failed  %3d s\n' "$( ((failed)) && echo FAIL || echo ok)" "$name" \
      "$passed" "$failed" "$SECONDS"
    if ((failed)); then
      grep -avE '^\[( RUN      |       OK |----------)\]|^$' "$log" | tail -n 200
      rerun_hint "$1" "$log"
    else
      grep -aE '^\[  SKIPPED \] .* ms\)$' "$log" | sed 's/^/     /'
    fi
  } 9>"$results/lock"
  return 0
}
export -f count_in filter_for rerun_hint run_suite

if ((${BUILD_STATUS:-0} != 0)); then
  echo "FAIL the build"
  echo "0 1 0" >"$results/build.count"
fi
unset BUILD_STATUS
printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'run_suite "$1"' run_suite || exit

read -r passed failed skipped < <(awk '{ p += $1; f += $2; s += $3 } END { print p, f, s }' "$results"/*.count)
echo "$passed $failed" >"$results/total"
if ((skipped)); then echo "$skipped skipped"; fi
echo "$passed passed, $failed failed"
((failed == 0))
