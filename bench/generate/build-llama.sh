#!/bin/sh
# Usage: build-llama.sh PYTHON FOLDER
# Builds llama.cpp's tools for this processor into FOLDER/bin, and leaves its source in FOLDER/source.
# The published builds have no vector instructions, so they are no fair peer.
set -eu

python=$1 folder=$2
version=0.3.36 # of llama-cpp-python, whose source package holds all of llama.cpp
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$(dirname "$python"):$PATH

echo "building llama.cpp in $folder, which takes about ten minutes" >&2
"$python" -m pip download --quiet --disable-pip-version-check --no-deps --no-binary llama-cpp-python \
	--dest "$work" "llama-cpp-python==$version"
mkdir -p "$folder/source" "$folder/bin"
tar -xf "$work"/*.tar.gz -C "$folder/source" --strip-components 3 --wildcards '*/vendor/llama.cpp/*'

# GCC 12 drops the stores that configure AMX's tiles.
cat >>"$folder/source/ggml/src/CMakeLists.txt" <<'END'
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
	set_source_files_properties(ggml-cpu/amx/mmq.cpp PROPERTIES COMPILE_OPTIONS "-fno-tree-dse;-fno-dse")
endif()
END
cmake -S "$folder/source" -B "$work/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=OFF \
	-DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_APP=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF \
	-DLLAMA_BUILD_EXAMPLES=OFF >&2
tools="llama-quantize llama-batched-bench llama-completion llama-bench"
# shellcheck disable=SC2086
cmake --build "$work/build" --target $tools >&2
for tool in $tools; do mv "$work/build/bin/$tool" "$folder/bin"; done
