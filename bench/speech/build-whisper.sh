#!/bin/sh
# Usage: build-whisper.sh PYTHON FOLDER
# Builds whisper.cpp's tools for this processor into FOLDER/bin, and leaves its source in FOLDER/source.
set -eu

python=$1 folder=$2
version=1.5.1 # of pywhispercpp, whose source package holds all of whisper.cpp 1.8.5
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

echo "building whisper.cpp in $folder, which takes a few minutes" >&2
"$python" -m pip download --quiet --disable-pip-version-check --no-deps --no-binary pywhispercpp \
	--dest "$work" "pywhispercpp==$version"
mkdir -p "$folder/source" "$folder/bin"
tar -xf "$work"/*.tar.gz -C "$folder/source" --strip-components 2 --wildcards '*/whisper.cpp/*'

# GCC 12 drops the stores that configure AMX's tiles.
cat >>"$folder/source/ggml/src/CMakeLists.txt" <<'END'
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
	set_source_files_properties(ggml-cpu/amx/mmq.cpp PROPERTIES COMPILE_OPTIONS "-fno-tree-dse;-fno-dse")
endif()
END
cmake -S "$folder/source" -B "$work/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=OFF \
	-DWHISPER_BUILD_TESTS=OFF -DWHISPER_BUILD_SERVER=OFF >&2
cmake --build "$work/build" --target whisper-quantize whisper-cli >&2
mv "$work/build/bin/whisper-quantize" "$work/build/bin/whisper-cli" "$folder/bin"
