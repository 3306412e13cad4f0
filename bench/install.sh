# Sourced with $root set. Leaves the packages of requirements.txt in $venv.

venv=${SKIFF_VENV:-$root/.cache/venv}
requirements=$root/bench/requirements.txt
installed=$venv/skiff-requirements.txt

# Without its cache of bytecode, Python takes half a minute to import PyTorch.
unset PYTHONDONTWRITEBYTECODE

if ! cmp -s "$requirements" "$installed"; then
	if [ ! -x "$venv/bin/python" ]; then
		python3 -c 'import sys; sys.exit("bench: needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
		python3 -m venv "$venv"
	fi
	echo "installing the peers in $venv" >&2
	[ -x "$venv/bin/uv" ] || "$venv/bin/python" -m pip install --quiet uv >&2
	"$venv/bin/uv" pip install --quiet --python "$venv/bin/python" -r "$requirements" >&2
	cp "$requirements" "$installed"
fi
