#!/usr/bin/env bash
# run.sh address|thread [PYTEST ARGUMENT]...: runs the tests on the programs of build-address or build-thread.
# It fails on a report from any process, including the daemons whose exit no test looks at.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

readonly kind=$1 build=$PWD/build-$1
shift
rm -rf "$build/reports"
mkdir "$build/reports"
readonly log=log_path=$build/reports/report

# One test preloads libfaketime, and one asks for more memory than there is.
export ASAN_OPTIONS=$log:verify_asan_link_order=0:allocator_may_return_null=1:detect_stack_use_after_return=1
export LSAN_OPTIONS=suppressions=$PWD/tests/sanitizers/leak.supp:print_suppressions=0
export UBSAN_OPTIONS=$log:print_stacktrace=1
export TSAN_OPTIONS=$log:suppressions=$PWD/tests/sanitizers/thread.supp:allocator_may_return_null=1
export NIGHTJAR_BIN=$build/bin NIGHTJAR_SANITIZER=$kind NIGHTJAR_TEST_TIMEOUT=600

status=0
if (($#)); then
  /usr/bin/python3 -m pytest "$@" || status=1
elif [[ $kind == address ]]; then
  ctest --test-dir "$build" --output-on-failure --no-tests=error || status=1
  /usr/bin/python3 -m pytest || status=1
else
  "$build/bin/server_test" --gtest_brief=1 || status=1
  /usr/bin/python3 -m pytest tests/server tests/e2e tests/cluster tests/page \
    --ignore tests/e2e/test_installed_packages.py || status=1
fi

# The allocation that is meant to fail leaves a warning.
mapfile -t reports < <(grep -rlv 'WARNING: .*Sanitizer failed to allocate' "$build/reports")
((${#reports[@]} == 0)) || { cat "${reports[@]}"; status=1; }
echo "Processes with a sanitizer's report: ${#reports[@]}"
exit $status
