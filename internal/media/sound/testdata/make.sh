#!/bin/sh
# Makes the files in this folder: half a second of 440 Hz, at half of full scale.
set -eu
tone() { ffmpeg -v error -y -f lavfi -i "aevalsrc=0.5*sin(2*PI*440*t):d=0.5:s=$1" -fflags +bitexact -c:a "$2" "$3" "$4" "$5"; }
tone 8000 flac -sample_fmt s16 tone.flac
tone 22050 libmp3lame -b:a 32k tone.mp3
tone 8000 libvorbis -q:a 4 tone.ogg
tone 48000 libopus -b:a 64k tone.opus
