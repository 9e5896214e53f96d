#!/bin/bash
# run.sh [SECONDS [TARGET...]]: builds the libFuzzer programs and runs each in turn. See README.md.
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=${1:-600}
all=(section distortion recipe header fits containers assembly trailer stars detectors judgement)
targets=("${@:2}")
((${#targets[@]})) || targets=("${all[@]}")
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: ./run fuzz [SECONDS [TARGET...]]" >&2
  exit 2
fi
for target in "${targets[@]}"; do
  if [[ " ${all[*]} " != *" $target "* ]]; then
    echo "'$target' is no fuzz target; there are: ${all[*]}" >&2
    exit 2
  fi
done

# NDEBUG is as in a release. libstdc++'s assertions catch a read past a span that stays within its buffer.
flags="-O1 -gline-tables-only -fno-omit-frame-pointer -DNDEBUG -D_GLIBCXX_ASSERTIONS"
flags+=" -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow -fno-sanitize-recover=all"
build="build-fuzz"
if [[ ! -f $build/build.ninja ]]; then
  cmake -S . -B $build -G Ninja -DCMAKE_BUILD_TYPE=Fuzz -DNIGHTJAR_FUZZ=ON -DNIGHTJAR_CUDA=OFF \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_FLAGS="$flags"
fi
ninja -C $build "${targets[@]/#/fuzz_}"

# Keywords are looked up by hash, which hides them from the fuzzer. So it is given the words in the string
# literals of these files, each alone and as the start of a line.
dictionary() {
  grep -hv '^#include' "$@" | grep -o '"[^"\\]*"' | tr -d '"' | tr '|' '\n' | sed 'p; s/ /\n/g' |
    grep -E '^[][A-Za-z0-9_. -]{2,24}$' | sort -u | sed 's/.*/"&"\n"\\x0a& = "/'
}

export UBSAN_OPTIONS=print_stacktrace=1
# Recording where each block was allocated halves the speed. A finding's file, run alone, gives those stacks.
export ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=32:handle_abort=1
failed=()
for target in "${targets[@]}"; do
  case $target in
    section) length=512 words=(pipeline/instrument/amplifiers.cc) ;;
    distortion) length=2048 words=(pipeline/recipe/distortion.cc) ;;
    recipe) length=2048 words=(pipeline/recipe/{options.def,layers.cc} pipeline/instrument/{fields.def,profile.cc}) ;;
    header) length=2048 words=(pipeline/instrument/{*.def,*.cc} pipeline/fits/{card.cc,header.cc,values/*.cc}) ;;
    fits) length=9000 words=(pipeline/fits/{file.cc,tiles/*.cc} pipeline/instrument/{detectors,amplifiers,planes,time_table}.cc) ;;
    containers) length=2048 words=(pipeline/formats/*.cc) ;;
    assembly) length=4096 words=(pipeline/instrument/fields.def) ;;
    trailer) length=2048 words=(server/storage/{trailer.cc,stored_names.h}) ;;
    judgement) length=2048 words=(server/storage/stored_names.h) ;;
    stars) length=2048 words=(pipeline/catalog/tables/*.cc) ;;
    detectors) length=2048 words=(server/web/detector_list.cc) ;;
  esac
  work=$build/fuzz/$target
  mkdir -p "$work/corpus"
  dictionary "${words[@]}" > "$work/dictionary"
  echo "$target: $seconds s, with the log in $work/log"
  if "$build/bin/fuzz_$target" -max_total_time="$seconds" -max_len="$length" -dict="$work/dictionary" \
    -timeout=10 -malloc_limit_mb=8 -entropic_scale_per_exec_time=1 -print_final_stats=1 \
    -artifact_prefix="$work/" "$work/corpus" "tests/fuzz/corpus/$target" > "$work/log" 2>&1; then
    grep -a '^#[0-9]*.DONE' "$work/log"
  else
    tail -n 60 "$work/log"
    failed+=("$target")
  fi
done
if ((${#failed[@]})); then
  echo "Findings in: ${failed[*]}" >&2
  exit 1
fi
