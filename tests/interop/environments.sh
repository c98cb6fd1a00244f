# shellcheck shell=bash
# Sourced by the scripts that need a real framework.

# Exports CKPTVIEW_<NAME>_PYTHON, making the environment if it is absent or its pins have changed.
provide() {
    local variable=CKPTVIEW_${1^^}_PYTHON
    local venv=${XDG_CACHE_HOME:-$HOME/.cache}/ckptview-dev/$1
    local pins=${BASH_SOURCE[0]%/*}/requirements-$1.txt
    [[ -z ${!variable:-} ]] || return 0
    if ! cmp -s "$pins" "$venv/pins.txt"; then
        echo "Making $venv" >&2
        "${CKPTVIEW_PYTHON:-python3}" -m venv --clear "$venv"
        "$venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check -r "$pins"
        cp "$pins" "$venv/pins.txt"
    fi
    export "$variable=$venv/bin/python"
}
